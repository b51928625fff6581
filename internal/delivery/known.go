package delivery

import (
	"context"
	"fmt"
	"slices"

	"github.com/laneq/laneq/internal/api"
	"github.com/laneq/laneq/redisq"
)

// RefuseUnknown returns the queue's Send, except that it refuses a destination that is not
// configured and has never had a consumer. Its outcomes would wait in the outbox for ever.
func RefuseUnknown(q *redisq.Queue, configured []string) api.SendFunc {
	return func(ctx context.Context, m redisq.Message) (redisq.Receipt, error) {
		if m.Deliver != "" && !slices.Contains(configured, m.Deliver) {
			switch consumed, err := q.HasConsumer(ctx, m.Deliver); {
			case err != nil:
				return redisq.Receipt{}, err
			case !consumed:
				return redisq.Receipt{}, fmt.Errorf("%w deliver %.100q: it is not in this ingress's laneq.destinations, and no Go consumer has run for it",
					redisq.ErrInvalid, m.Deliver)
			}
		}
		return q.Send(ctx, m)
	}
}
