package redisq

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/store"
)

// A DeadLetter is a failed message, kept whole until it is sent again or purged.
type DeadLetter struct {
	Message       Message
	RunID, Reason string
	Attempt       int
	Failed        time.Time
}

func noDeadLetter(id string) error { return fmt.Errorf("dead letter %q: %w", id, ErrNotFound) }

// beginDeadLetter returns a function that waits for a dead letter, which is nil if there is none.
func (q *Queue) beginDeadLetter(ctx context.Context, key, id string) func() (*DeadLetter, error) {
	read := &store.Change{Needs: &session.Needs{Records: []string{id}, Letters: []string{id}}}
	return q.store.ShardOf(key).Reads.Begin(ctx, key, read, func(s *session.Session) *DeadLetter {
		m, r := s.DeadLetter(id)
		if m == nil {
			return nil
		}
		return &DeadLetter{Message: messageOf(key, m), RunID: q.runID(key, r.Run), Reason: r.Reason, Attempt: int(r.Attempt), Failed: timeOf(r.Finished)}
	})
}

// DeadLetters lists the dead letters of one session, or of all if it is empty, oldest first within a shard.
func (q *Queue) DeadLetters(ctx context.Context, session string, req PageRequest) (Page[DeadLetter], error) {
	return listing[DeadLetter]{
		shards: q.shardsFor(session), indexes: []store.Index{store.DeadLetters},
		size: func(d *DeadLetter) int { return len(d.Message.Text) + len(d.Message.Data) },
		begin: func(_ *store.Shard, ref store.Ref) func() (*DeadLetter, error) {
			if !matches(session, ref.Session) {
				return nil
			}
			return q.beginDeadLetter(ctx, ref.Session, ref.ID)
		},
	}.page(ctx, req)
}

// ResendDeadLetter sends a dead letter again under its id. It is a followup that
// the cap does not apply to, so it displaces nothing. It returns [ErrNotFound] if there is no such letter.
func (q *Queue) ResendDeadLetter(ctx context.Context, key, id string) (Receipt, error) {
	if err := checkID(key, id); err != nil {
		return Receipt{}, err
	}
	letter, err := q.beginDeadLetter(ctx, key, id)()
	if letter == nil {
		return Receipt{}, cmp.Or(err, noDeadLetter(id))
	}
	m, shard := &letter.Message, q.store.ShardOf(key)
	m.Queue.Mode, m.Queue.Cap = modes.Followup, q.config.Limits.SessionMessages
	arrival := q.arrival(m)
	receipt, err := shard.Sends.Step(ctx, key, store.ForRecord(id), func(s *session.Session) session.Receipt {
		shard.AddNotices(arrival.Message)
		return s.Resend(*arrival)
	})
	return q.receipt(ctx, m, receipt, err)
}

// PurgeDeadLetter erases a dead letter's content. Its state expires like any
// other's. It returns [ErrNotFound] if there is no such letter.
func (q *Queue) PurgeDeadLetter(ctx context.Context, key, id string) error {
	if err := checkID(key, id); err != nil {
		return err
	}
	found, err := q.change(ctx, key, store.ForRecord(id), func(s *session.Session) bool { return s.Purge(id) })
	if !found {
		return cmp.Or(err, noDeadLetter(id))
	}
	return nil
}
