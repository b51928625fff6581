# AGENTS_PACKAGES and AGENTS_FLAGS narrow a run:
#   make test-agents AGENTS_PACKAGES=./runtimes/pi AGENTS_FLAGS='-run Steer -v'
AGENTS_PACKAGES ?= $(sort $(dir $(shell grep -rlE --include='*_test.go' --exclude-dir=.tools '^//go:build (.* )?agents' .)))
AGENTS_FLAGS ?=

.PHONY: test-agents install-agents

test-agents: install-agents ## Test with the real Codex, Pi and OpenClaw client, cut off from the network
	$(call need,redis-server,redis-server)
	@make/agents/loopback-only.sh true
	go mod download
	PATH="$(CURDIR)/.tools/agents/node_modules/.bin:$$PATH" LANEQ_TEST_REDIS=real \
		go test -count=1 -p 1 -timeout 20m -tags agents,realredis -exec "'$(CURDIR)/make/agents/loopback-only.sh'" $(AGENTS_FLAGS) $(AGENTS_PACKAGES)

install-agents: .tools/agents/node_modules/.package-lock.json ## Install the pinned agents under .tools

.tools/agents/node_modules/.package-lock.json: make/agents/package.json make/agents/package-lock.json
	@command -v npm >/dev/null || { echo "npm is missing: install Node.js 26" >&2; exit 1; }
	mkdir -p .tools/agents
	cp $^ .tools/agents
	cd .tools/agents && npm ci --engine-strict --ignore-scripts --no-audit --no-fund
