GOLANGCI_LINT_VERSION := v2.16.0
GOLANGCI_LINT := $(CURDIR)/.tools/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
TAGS := realredis,agents,browser,chaos

# $(call need,PROGRAM,DEBIAN_PACKAGE) fails with advice if a program is missing.
need = @command -v $(1) >/dev/null || { echo "$(1) is missing: install it (on Debian: apt-get install $(2))" >&2; exit 1; }

.PHONY: help build lint test test-redis

help: ## List the targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | sort | expand -t 16

build: ## Build laneq, ingress and worker into bin/
	go build -o bin/ ./cmd/...

$(GOLANGCI_LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

lint: $(GOLANGCI_LINT) ## Run golangci-lint, go vet and luacheck on all code
	$(call need,luacheck,lua-check)
	luacheck --quiet redisq locks
	go vet -tags $(TAGS) ./...
	$(GOLANGCI_LINT) run ./...
	cd bench && go vet ./... && $(GOLANGCI_LINT) run ./...

test: ## Run the tests on an embedded Redis; needs only Go
	go test ./...

test-redis: ## Run the tests with -race on real Redis, Sentinel and Cluster
	$(call need,redis-server,redis-server)
	LANEQ_TEST_REDIS=real go test -race -tags realredis ./...

include make/*.mk
