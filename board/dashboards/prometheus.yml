# Scrapes doorsill for grafana.json. Add this job to your own prometheus.yml, once for each device.
scrape_configs:
  - job_name: doorsill
    scrape_interval: 30s
    scheme: https
    static_configs:
      - targets: ["doorsill.local:443"]
    authorization:
      # The read-only token, from Settings on the page or `doorsill password --token`.
      credentials_file: doorsill.token
    tls_config:
      # The device's certificate: openssl s_client -connect doorsill.local:443 </dev/null | openssl x509 >doorsill.crt
      ca_file: doorsill.crt
