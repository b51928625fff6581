# SEED picks the messages and the faults. The counts are for each of the three topologies.
SEED ?= $(shell date +%s)
CHAOS = go test -count=1 -v -tags chaos ./internal/chaos -seed $(SEED)
CHAOS_TESTS = -run 'PromisesHold|CheckerCatches'

.PHONY: chaos chaos-ci chaos-long capacity

chaos: ## Check the promises under faults on one Redis, Sentinel and Cluster
	$(call need,redis-server,redis-server)
	$(CHAOS) $(CHAOS_TESTS) -messages 25000 -faults 30
	LANEQ_TEST_REDIS=real go test -count=1 ./redisq -run OneOffSessions -one-off-sessions 50000
	go test -count=1 -v -tags realredis ./redisq -run 'ManyReaders|LargeSession|NewTurnsWait|SlotMigration' -full-size

chaos-ci: ## The same in about a minute
	$(call need,redis-server,redis-server)
	$(CHAOS) $(CHAOS_TESTS) -messages 3000 -faults 10

chaos-long: ## The same with a million messages and 210 faults
	$(call need,redis-server,redis-server)
	$(CHAOS) $(CHAOS_TESTS) -messages 334000 -faults 70 -timeout 2h

capacity: ## Measure each Cluster master's share of CPU time, the cost of a lane limit, and Redis memory
	$(call need,redis-server,redis-server)
	$(CHAOS) -run 'Capacity'
