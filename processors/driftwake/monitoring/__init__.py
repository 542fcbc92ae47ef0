"""The Prometheus rules and Grafana dashboards, as data. `deploy/dashboards` builds the dashboards."""
