.PHONY: bench
bench: bench/peers/node_modules ## Measure laneq beside BullMQ, GroupMQ, asynq and an earlier commit; BENCH=-help lists the flags
	$(call need,redis-server,redis-server)
	cd bench && go build -mod=mod -o out/bench . && out/bench $(BENCH)

bench/peers/node_modules: bench/peers/package-lock.json
	$(call need,npm,npm)
	cd bench/peers && npm ci --ignore-scripts
	@touch $@
