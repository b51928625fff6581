.PHONY: bench
bench: bench/peers/node_modules ## Measure laneq beside BullMQ, GroupMQ and asynq; BENCH=-help lists the flags
	@command -v redis-server >/dev/null || { echo "make bench needs redis-server on the PATH" >&2; exit 1; }
	cd bench && go build -mod=mod -o out/bench . && out/bench $(BENCH)

bench/peers/node_modules: bench/peers/package-lock.json
	@command -v npm >/dev/null || { echo "make bench needs Node.js 20 or newer, with npm" >&2; exit 1; }
	cd bench/peers && npm ci --ignore-scripts
	@touch $@
