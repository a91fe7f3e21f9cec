# Scrapes the three nodes of "More prefixes" in docs/operations.md.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  # One job for each cluster, with a name that starts with "shortring".
  - job_name: shortring
    static_configs:
      # The --metrics-listen of every node: shards know their fill, routers the states.
      - targets:
          - 127.0.0.1:9180
          - 127.0.0.1:9181
          - 127.0.0.1:9182
