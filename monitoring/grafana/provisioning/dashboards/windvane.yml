apiVersion: 1

providers:
  - name: Windvane
    folder: Windvane
    type: file
    options:
      path: /etc/grafana/dashboards
