# VERSION and PLATFORMS narrow a build: make dist VERSION=v1.0.0 PLATFORMS=linux/amd64
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

.PHONY: dist

dist: ## Build static release archives for Linux and macOS in dist/
	rm -rf dist
	@set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; name="laneq_$(VERSION)_$${os}_$${arch}"; \
		echo "dist/$$name.tar.gz"; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build -trimpath -o "dist/$$name/" \
			-ldflags "-s -w -X github.com/laneq/laneq/internal/app.version=$(VERSION)" ./cmd/...; \
		cp LICENSE README.md "dist/$$name/"; \
		tar -C dist -czf "dist/$$name.tar.gz" "$$name"; \
		rm -r "dist/$$name"; \
	done
	cd dist && shasum -a 256 *.tar.gz > SHA256SUMS
