package store

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/redisq/internal/schema"
)

// Reply reads a reply that is stored apart from its records. It is nil if it has expired.
// A plain command on a connection of its own fetches it, so that no batch waits behind a large one.
func (s *Shard) Reply(ctx context.Context, name string, run int64) (*schema.Reply, error) {
	encoded, err := s.store.rdb.HGet(ctx, s.Prefix+"payloads:"+escape(name), replyField(run)).Result()
	if errors.Is(err, redis.Nil) || isWrongType(err) {
		return nil, nil
	}
	if err != nil {
		return nil, Unavailable(ctx, err)
	}
	reply := &schema.Reply{}
	return reply, decode(encoded, reply)
}
