package redisq

import (
	"cmp"
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/store"
)

// stepAll applies an input to each of a shard's sessions. One that cannot be read is passed over.
func (q *Queue) stepAll[T any](ctx context.Context, shard *store.Shard, keys []string, input func(*session.Session) T) ([]T, error) {
	waits, results := make([]func() (T, error), len(keys)), make([]T, len(keys))
	for i, key := range keys {
		waits[i] = shard.Controls.Begin(ctx, key, nil, input)
	}
	var failure error
	for i, wait := range waits {
		var err error
		if results[i], err = wait(); errors.Is(err, store.ErrDamaged) {
			q.config.Logger.Error("a session is passed over until it is deleted", "session", keys[i], "error", err)
		} else if failure == nil {
			failure = err
		}
	}
	return results, failure
}

// fireTimers ticks a page of the sessions whose timers are due.
func (sw *shardWorker) fireTimers(ctx context.Context) (more bool, err error) {
	keys, next, err := sw.shard.Due(ctx, store.Timers)
	if next > 0 {
		sw.nextTimer.Within(next)
	}
	type chores struct {
		news      []*schema.Outgoing
		unsettled bool
	}
	ticks, tickErr := sw.queue.stepAll(ctx, sw.shard, keys, func(s *session.Session) chores { return chores{s.Tick(), s.Unsettled()} })
	for i, left := range ticks {
		if left.unsettled {
			go func() { sw.logFailure(keys[i], sw.queue.settle(ctx, keys[i])) }()
		}
		if len(left.news) > 0 {
			go func() { sw.logFailure(keys[i], sw.queue.relay(ctx, keys[i], left.news)) }()
		}
	}
	return false, cmp.Or(err, tickErr)
}

// relay takes a session's news to the sessions that it is for, and then has the session forget it.
func (q *Queue) relay(ctx context.Context, from string, outgoing []*schema.Outgoing) error {
	var hearers errgroup.Group
	for _, news := range outgoing {
		hearers.Go(func() error {
			_, err := q.change(ctx, news.Session, store.ForRecord(news.Id), func(s *session.Session) bool {
				s.Hear(from, news)
				return true
			})
			if errors.Is(err, store.ErrDamaged) {
				return nil // it has nothing left to stop
			}
			return err
		})
	}
	if err := hearers.Wait(); err != nil {
		return err
	}
	_, err := q.change(ctx, from, nil, func(s *session.Session) bool {
		s.Told(outgoing)
		return true
	})
	return err
}

// expire removes what has outlived its retention from a page of sessions.
func (sw *shardWorker) expire(ctx context.Context) (more bool, err error) {
	rescanning, err := sw.shard.Rescan(ctx)
	if err != nil {
		return false, err
	}
	keys, _, err := sw.shard.Due(ctx, store.Expiry)
	_, expiryErr := sw.queue.stepAll(ctx, sw.shard, keys, func(s *session.Session) bool {
		s.Expire()
		return true
	})
	return rescanning || len(keys) > 0, cmp.Or(err, expiryErr)
}
