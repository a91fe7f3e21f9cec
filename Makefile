VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)

.PHONY: build run cluster test lint bench bench-scale

build:
	CGO_ENABLED=0 go build -ldflags '-X main.version=$(VERSION)' -o bin/shortring ./cmd/shortring

# Flags go in ARGS: make run ARGS='--listen 127.0.0.1:9000'
run: build
	@exec bin/shortring serve $(ARGS)

# Three prefixes and two routers on loopback. To move them: make cluster CLUSTER_PORT=9000 CLUSTER_DIR=DIR
cluster: build
	@exec ops/cluster.sh

test:
	go test $(TESTFLAGS) ./...

lint:
	go vet ./...
	golangci-lint run

# Needs Linux, two cores, nginx, wrk and PostgreSQL; see docs/performance.md.
bench: build
	go run ./ops/bench --binary bin/shortring $(ARGS)

# Grows one node to ten million links: about ten minutes, and 10 GB of free disk.
bench-scale: build
	go run ./ops/bench scale --binary bin/shortring $(ARGS)
