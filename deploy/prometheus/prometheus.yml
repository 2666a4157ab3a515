# For the Compose file. Add an `alerting` section to send alerts to Alertmanager.
global:
  scrape_interval: 15s
  evaluation_interval: 1m

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: regulars
    static_configs:
      - targets: ["regulars:9464"]
