# Scrapes a roced that has: rocectl config set metrics-listen 127.0.0.1:9791
rule_files: [alerts.yml]
scrape_configs:
  - job_name: rocetop
    scrape_interval: 30s
    static_configs:
      - targets: ["127.0.0.1:9791"]
