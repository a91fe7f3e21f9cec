# This file runs a single node. Before its first start, found the cluster: docker compose run --rm shortring init
name: shortring

services:
  shortring:
    image: shortring
    pull_policy: build
    build:
      context: ../..
      dockerfile: ops/docker/Dockerfile
    environment:
      SHORTRING_BASE_URL: ${SHORTRING_BASE_URL:-}
      SHORTRING_TRUSTED_PROXIES: ${SHORTRING_TRUSTED_PROXIES:-}
    ports:
      - 127.0.0.1:8080:8080
    volumes:
      - data:/data
    tmpfs:
      - /tmp:mode=1777
    restart: unless-stopped
    stop_grace_period: 90s # This gives the node time to finish its requests and take a checkpoint.
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  data:
