package delivery

import (
	"context"
	"fmt"
	"sync"

	"github.com/laneq/laneq/internal/api"
	"github.com/laneq/laneq/redisq"
)

// RefuseUnknown returns the queue's Send, except that it refuses a destination that is not
// configured and has never had a consumer. Its outcomes would wait in the outbox for ever.
func RefuseUnknown(q *redisq.Queue, configured []string) api.SendFunc {
	var known sync.Map // the queue bounds the destinations, and forgets none
	for _, name := range configured {
		known.Store(name, nil)
	}
	check := func(ctx context.Context, name string) error {
		if _, ok := known.Load(name); ok {
			return nil
		}
		switch consumed, err := q.HasConsumer(ctx, name); {
		case err != nil:
			return err
		case !consumed:
			return fmt.Errorf("%w deliver %.100q: it is not in this ingress's laneq.destinations, and no Go consumer has run for it",
				redisq.ErrInvalid, name)
		}
		known.Store(name, nil)
		return nil
	}
	return func(ctx context.Context, m redisq.Message) (redisq.Receipt, error) {
		if m.Deliver != "" {
			if err := check(ctx, m.Deliver); err != nil {
				return redisq.Receipt{}, err
			}
		}
		return q.Send(ctx, m)
	}
}
