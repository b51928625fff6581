package redisq

import (
	"context"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/redisq/internal/format1"
	"github.com/laneq/laneq/redisq/internal/store"
)

// NeedsMigration reports whether [Open] would migrate the queue in cfg's namespace from an earlier format.
func NeedsMigration(ctx context.Context, rdb redis.UniversalClient, cfg Config) (bool, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return false, err
	}
	shards, err := format1.Pending(ctx, rdb, store.NewKeys(cfg.Namespace, 0, 1).Ledger)
	return shards > 0, err
}
