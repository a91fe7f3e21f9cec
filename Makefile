VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)

.PHONY: build dist dist-binaries run cluster test torture fuzz lint bench bench-scale screenshots

# This profile guides the compiler for releases and benchmarks. Compiling with it takes twice as long, so other builds do not.
PROFILE = ops/packaging/cpu.pgo
PGO ?= off
bench bench-scale: PGO = $(PROFILE)

build:
	CGO_ENABLED=0 go build -pgo=$(PGO) -ldflags '-X main.version=$(VERSION)' -o bin/shortring ./cmd/shortring

# Binaries, packages and checksums; see docs/install.md. For one target: make dist TARGETS=linux/amd64
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= dist
NFPM_VERSION = v2.48.0
NFPM ?= bin/nfpm-$(NFPM_VERSION)/nfpm
dist: $(NFPM) dist-binaries
	VERSION='$(VERSION)' NFPM='$(NFPM)' ops/packaging/package.sh '$(DIST)' $(TARGETS)

dist-binaries:
	rm -f '$(DIST)'/shortring-linux-* '$(DIST)'/shortring-darwin-* '$(DIST)'/shortring*.deb '$(DIST)'/shortring*.rpm '$(DIST)/SHA256SUMS'
	for target in $(TARGETS); do \
		os=$${target%/*} arch=$${target#*/}; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build -pgo=$(PROFILE) -trimpath -ldflags '-s -X main.version=$(VERSION)' \
			-o '$(DIST)'/shortring-$$os-$$arch ./cmd/shortring || exit; \
	done

# nfpm is not listed in go.mod, because it would raise the versions of our own dependencies.
$(NFPM):
	GOBIN='$(abspath $(@D))' go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)

# Flags go in ARGS: make run ARGS='--listen 127.0.0.1:9000'
run: build
	@exec bin/shortring serve --sign-in-link $(ARGS)

# Three prefixes and two routers on loopback. To move them: make cluster CLUSTER_PORT=9000 CLUSTER_DIR=DIR
cluster: build
	@exec ops/cluster.sh

# Runs go test, and then lists the tests that were skipped. The timeout is raised because, on a busy machine, a package
# can take longer than Go's default of ten minutes.
test:
	go run ./internal/testkit/runtests -timeout=1h $(TESTFLAGS) ./...

# 1,000 simulated power cuts; as root, 40 on ext4 and a long history. For other cuts: make torture SEED=1000
SEED ?= 1
torture:
	go test -C shard -timeout=1h $(TESTFLAGS) -run PowerCuts -cuts=1000 -seed=$(SEED)
	go test -count=1 -timeout=1h $(TESTFLAGS) -run PowerCutsOnExt4 -v ./cmd/shortring -cuts=40
	HISTORY_ROUNDS=10 HISTORY_SEED=$(SEED) go test -count=1 -timeout=1h $(TESTFLAGS) -run History -v ./cmd/shortring

# Runs each fuzz target in turn. make test runs only their seeds.
FUZZTIME ?= 20s
fuzz:
	@grep -roE --include='*_test.go' '^func Fuzz\w+' . | while IFS=': ' read -r file _ target; do \
		echo "$$target"; \
		go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 2s "$$(dirname "$$file")" || exit; \
	done

lint:
	go vet ./...
	golangci-lint run

# Needs Linux, two cores, nginx, wrk, PostgreSQL, and git for the baseline; see ops/bench/README.md.
bench: build
	go run ./ops/bench --binary bin/shortring $(ARGS)

# Measures nodes of up to ten million links: about half an hour, and 20 GB of free disk.
bench-scale: build
	go run ./ops/bench scale --binary bin/shortring $(ARGS)

# The README's two pictures of the console, from generated demo data. Needs Chromium, and is best with the font Inter.
screenshots:
	go test -count=1 -run Screenshots ./ops/console -screenshots=$(CURDIR)/docs
