SEQUENCES ?= 100000
SEEDS ?= 100000

.PHONY: test-model test-simulation test-shards

test-model: ## Check SEQUENCES random sequences against the model, on real Redis
	$(call need,redis-server,redis-server)
	LANEQ_TEST_REDIS=real go test ./redisq -v -count 1 -timeout 0 -run AgreesWithItsModel -rapid.checks $(SEQUENCES) -rapid.steps 15

test-shards: ## Run the queue's tests with their sessions spread over three shards
	LANEQ_TEST_SHARDS=3 go test -count 1 ./redisq

test-simulation: ## Check SEEDS interleavings of processes and faults against the promises, on real Redis
	$(call need,redis-server,redis-server)
	LANEQ_TEST_REDIS=real go test ./redisq/internal/simulation -v -count 1 -timeout 0 -run 'TestSimulation$$' -seeds $(SEEDS)
