global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [rules.yml]

scrape_configs:
  # Use one job per worker group: the rules and dashboards aggregate by job.
  - job_name: driftwake
    # Compose resolves a service name to the addresses of all its replicas.
    dns_sd_configs:
      - { names: [worker], type: A, port: 9650, refresh_interval: 5s }
