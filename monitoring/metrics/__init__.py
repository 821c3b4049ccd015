"""Counters, histograms and gauges, for Prometheus and StatsD."""
