# This example scrapes the three nodes of the section "More prefixes" in docs/operations.md.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  # Use one job for each cluster, with a name that starts with "shortring".
  - job_name: shortring
    static_configs:
      # List the --metrics-listen address of every node. The alerts need both kinds of node: shards report their fill
      # ratios, and routers report the states of the prefixes.
      - targets:
          - 127.0.0.1:9180
          - 127.0.0.1:9181
          - 127.0.0.1:9182
