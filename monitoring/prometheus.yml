# An example for Prometheus. Check your copy with: promtool check config prometheus.yml
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

# A job for each station, as each has its own read-only token, from `sorter password`.
scrape_configs:
  - job_name: sorter-line1
    authorization: {credentials: THE-TOKEN-OF-LINE-1}
    static_configs:
      - targets: ["line1.local:8080"]

  - job_name: sorter-line2
    authorization: {credentials: THE-TOKEN-OF-LINE-2}
    scheme: https
    # tls_config: {ca_file: plant-ca.pem}
    static_configs:
      - targets: ["line2.local:8080"]
