package redisq

import (
	"cmp"
	"context"
	"time"

	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/store"
)

// recoverOverdue recovers the overdue workers whose leases have really run out.
func (sw *shardWorker) recoverOverdue(ctx context.Context) (more bool, err error) {
	maxFailures := sw.config.MaxFailures
	if time.Now().Before(sw.forgivesUntil) {
		maxFailures = 0
	}
	for _, token := range *sw.overdue.Load() {
		hasRunOut, err := sw.shard.HasRunOut(ctx, token)
		if hasRunOut {
			sw.queue.config.Logger.Info("recovering a worker whose lease ran out", "lease", token)
			err = sw.queue.recoverWorker(ctx, token, maxFailures)
		}
		if err != nil {
			return false, err
		}
	}
	sw.heartbeat() // to learn of the new deadlines, and of the recovered runs
	return false, nil
}

// recoverWorker frees all that a worker held. It is fenced off every shard
// before any slot is freed, so a lane's limit holds; and its runs are ready
// again by then, so they get those slots. It stays listed until the last step.
func (q *Queue) recoverWorker(ctx context.Context, token string, maxFailures int) error {
	for _, step := range []func(*store.Shard) error{
		func(s *store.Shard) error { return s.Revoke(ctx, token) },
		func(s *store.Shard) error { return q.recoverSessions(ctx, s, token, maxFailures) },
		func(s *store.Shard) error { return s.Retire(ctx, token) },
	} {
		for _, s := range q.store.Shards {
			if err := step(s); err != nil {
				return err
			}
		}
	}
	return nil
}

func (q *Queue) recoverSessions(ctx context.Context, shard *store.Shard, token string, maxFailures int) error {
	for cursor := uint64(0); ; {
		keys, next, err := shard.LockedBy(ctx, token, cursor)
		_, stepErr := q.stepAll(ctx, shard, keys, func(s *session.Session) bool {
			s.Recover(token, maxFailures)
			return true
		})
		if cursor, err = next, cmp.Or(err, stepErr); cursor == 0 || err != nil {
			return err
		}
	}
}
