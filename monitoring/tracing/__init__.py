"""OpenTelemetry: a trace for each run, and the metrics, over OTLP."""
