"""Health probes, service health, and the gauges that Prometheus scrapes."""
