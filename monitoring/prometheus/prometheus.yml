global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  # Each API server reports the whole installation. Name one address, however many are behind it.
  - job_name: windvane
    authorization:
      credentials_file: /run/secrets/metrics-token
    static_configs:
      - targets: ["api-server:8080"]

  # Airflow's names, and what tasks send through Stats.
  - job_name: statsd
    static_configs:
      - targets: ["statsd-exporter:9102"]
