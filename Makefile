.PHONY: build
build: ## Build ./berth
	go build -o berth ./cmd/berth
