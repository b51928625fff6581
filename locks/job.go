package locks

import (
	"context"
	"errors"
	"time"

	"github.com/bsm/redislock"
	"github.com/redis/go-redis/v9"
)

// TakeTurn reports whether the caller is the first in the fleet to ask for a job's lock in the current period.
func TakeTurn(ctx context.Context, rdb redis.Scripter, key string, period time.Duration) (bool, error) {
	_, err := redislock.Obtain(ctx, despiteFullMemory{rdb}, key, max(period, time.Millisecond), nil)
	if errors.Is(err, redislock.ErrNotObtained) {
		return false, nil
	}
	return err == nil, err
}
