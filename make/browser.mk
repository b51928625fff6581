CHROMIUM ?= $(shell command -v chromium || command -v chromium-browser || command -v google-chrome)

.PHONY: test-browser

test-browser: ## Drive the dashboard in Chromium
	@test -n "$(CHROMIUM)" || { echo "test-browser needs Chromium: install it (Debian: apt-get install chromium) or set CHROMIUM" >&2; exit 1; }
	CHROMIUM="$(CHROMIUM)" go test -count=1 -tags browser ./internal/dashboard
