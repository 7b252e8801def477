# Every target needs Go and nothing else, unless its line says so.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
# kustomize's Go plugins, which berth never loads, would stop the linker from dropping unused code.
TAGS = kustomize_disable_go_plugin_support
GOLANGCI_LINT ?= golangci-lint
# The other packages start no goroutine, so the race detector would only make their random tests ten times slower.
CONCURRENT = ./internal/cli/... ./internal/input/... ./internal/live/... ./internal/sandbox/... ./internal/sim/deployment ./internal/watch
BENCH = go test -run '^$$' -timeout 2h

.PHONY: build
build: ## Build ./berth
	go build -tags $(TAGS) -ldflags '-s -w' -o berth ./cmd/berth

.PHONY: dist
dist: ## Build archives for Linux, macOS and Windows in dist/
	go run ./tools/dist -version $(VERSION)

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "%-18s %s\n", $$1, $$2 }' Makefile

.PHONY: test
test: test-unit test-conformance test-e2e ## Run the tests; the first run installs etcd, Kubernetes and Helm for them

# By default a program with the race detector sleeps for a second as it exits, and the transcripts start hundreds.
.PHONY: test-unit
test-unit: ## Run the tests that need no control plane (the race detector needs a C compiler)
	go test -timeout 30m ./cmd/... ./internal/...
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 go test -race -timeout 30m -skip 'RandomClusters|DoNoHarm' $(CONCURRENT)

.PHONY: test-conformance
test-conformance: ## Compare a few thousand decisions with those of each release's kube-scheduler
	cd conformance && go test -timeout 30m ./...

# One package at a time, since each starts control planes of its own.
.PHONY: test-e2e
test-e2e: ## Run the tests on a real control plane (Linux; the race detector needs a C compiler)
	go test -p 1 -timeout 40m $$(go list ./e2e/... | grep -v /e2e/live$$)
	CGO_ENABLED=1 go test -race -timeout 40m ./e2e/live

.PHONY: test-scenarios
test-scenarios: ## Play every scenario through real kubectl in a sandbox
	go test -count 1 -timeout 2h ./e2e/scenarios -all

.PHONY: test-long
test-long: ## Run the random tests at length, with clusters of thousands of nodes
	cd conformance && go test -count 1 -timeout 3h -v -run SameDecisions -clusters 2000 -large
	cd conformance && go test -count 1 -timeout 3h -v -run 'SameDecisions|SameObjects' -build -clusters 500 -large
	go test -count 1 -timeout 1h ./internal/scheduler/engine -run CachesChangeOnlySpeed -clusters 2000 -large
	go test -count 1 -timeout 1h ./internal/scheduler/queue -run NoPodIsForgotten -clusters 2000
	go test -count 1 -timeout 1h ./internal/sim -run WakingChangesOnlySpeed -seeds 1000
	go test -count 1 -timeout 1h ./internal/cli -run 'RandomClusters|DoNoHarm' -clusters 800 -size-problems 60
	go test -count 1 -timeout 1h ./e2e/whatif -run RandomSteps -seed 1 -steps 30 -clusters 20 -parallel 5
	go test -count 1 -timeout 1h ./e2e/helm -charts 20 -revisions 5
	go test -count 1 -timeout 2h ./e2e/karpenter -v -run 'SameWorkloadsRun$$' -clusters 60 -parallel 4

.PHONY: record-judges
record-judges: ## Build kube-scheduler of each older release, and record its answers for test-conformance
	cd conformance && go test -count 1 -timeout 2h -run 'TestRecord$$' -build -record

.PHONY: record-karpenter
record-karpenter: ## Build Karpenter, and record which workloads run under it for test-e2e
	go test -count 1 -timeout 1h ./e2e/karpenter -run 'SameWorkloadsRun$$' -record -parallel 4

FUZZTIME ?= 1m
.PHONY: fuzz
fuzz: ## Fuzz the readers, the writers and the step parser
	for package in $$(go list ./internal/input/... ./internal/sim/step); do \
		for fuzzer in $$(go test -list '^Fuzz' $$package | grep ^Fuzz); do \
			go test -run '^$$' -fuzz "^$$fuzzer$$" -fuzztime $(FUZZTIME) $$package || exit; \
		done; \
	done

.PHONY: lint
lint: ## Run golangci-lint, which must be installed, on every module
	$(GOLANGCI_LINT) run ./...
	cd conformance && $(GOLANGCI_LINT) run ./...
	cd karpenter && $(GOLANGCI_LINT) run ./...

.PHONY: bench
bench: ## Measure the engine beside the linked kube-scheduler, and how it scales
	cd conformance && $(BENCH) -bench . -benchtime 1x $(ARGS)

.PHONY: chart
chart: ## Measure the engine again, and redraw the README's chart
	rm -f docs/speed.tsv
	cd conformance && $(BENCH) -bench Engine -benchtime 1x -figures ../docs/speed.tsv
	go run ./tools/chart < docs/speed.tsv > docs/speed.svg

.PHONY: bench-plan
bench-plan: ## Measure whole plans, loading, memory, rollouts, explain and survive
	$(BENCH) -p 1 -bench '^Benchmark(Plan|Stuck|Load|Inquiry|Rollout|OneNode)' -benchtime 1x ./internal/cli ./internal/sim

.PHONY: bench-size
bench-size: ## Measure how long berth size takes, and its prices beside the real Karpenter's (Linux)
	$(BENCH) -bench '^BenchmarkSize' -benchtime 1x ./internal/cli
	go test -count 1 -timeout 6h ./e2e/karpenter -v -run Prices -problems 10 -parallel 3 $(ARGS)

.PHONY: bench-live
bench-live: ## Measure berth run beside the stock scheduler, on real control planes
	go run ./e2e/livebench $(ARGS)

.PHONY: bench-watch
bench-watch: ## Measure the live page in Chromium, on a sandbox of 1,000 nodes and 20,000 pods under churn
	$(BENCH) -bench Watch -benchtime 1x ./e2e/webpage $(ARGS)

.PHONY: bench-sandbox
bench-sandbox: ## Measure how fast a sandbox starts, and run 10,000 pods on 1,000 nodes
	$(BENCH) -bench Up -benchtime 5x ./e2e/sandbox
	$(BENCH) -bench LargeCluster -benchtime 1x ./e2e/sandbox $(ARGS)
