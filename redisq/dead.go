package redisq

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/laneq/laneq/modes"
)

// A DeadLetter is a failed message, kept whole until it is sent again or purged.
type DeadLetter struct {
	Message       Message
	RunID, Reason string
	Attempt       int
	Failed        time.Time
}

func noDeadLetter(id string) error { return fmt.Errorf("dead letter %q: %w", id, ErrNotFound) }

func decodeDeadLetter(session string, a answer) (DeadLetter, bool) {
	if len(a.attached) == 0 {
		return DeadLetter{}, false
	}
	t := a.line
	return DeadLetter{
		Message: decodeMessages(session, a.attached)[0],
		Failed:  t.time(), RunID: t.next(), Attempt: t.int(), Reason: t.text(),
	}, true
}

// DeadLetters lists the dead letters of one session, or of all if it is empty, oldest first within a shard.
func (q *Queue) DeadLetters(ctx context.Context, session string, req PageRequest) (Page[DeadLetter], error) {
	return listing[DeadLetter]{
		shards: q.shardsFor(session), sources: []source{members("dead", false)},
		read: func(name string) *op {
			token, id, _ := strings.Cut(name, " ")
			if !matches(session, unescape(token)) {
				return nil
			}
			return sessionOp("dead.read", token, id)
		},
		decode: func(_ *shard, name string, a answer) (DeadLetter, bool) {
			token, _, _ := strings.Cut(name, " ")
			return decodeDeadLetter(unescape(token), a)
		},
	}.page(ctx, req)
}

// ResendDeadLetter sends a dead letter again under its id. It is a followup that
// the cap does not apply to, so it displaces nothing. It returns [ErrNotFound] if there is no such letter.
func (q *Queue) ResendDeadLetter(ctx context.Context, session, id string) (Receipt, error) {
	if err := checkID(session, id); err != nil {
		return Receipt{}, err
	}
	o := sessionOp("dead.read", escape(session), escape(id))
	a := q.shardOf(o.session).reads.do(ctx, o)
	if a.err != nil {
		return Receipt{}, a.err
	}
	letter, found := decodeDeadLetter(session, a)
	if !found {
		return Receipt{}, noDeadLetter(id)
	}
	m := letter.Message
	m.Queue.Mode, m.Queue.Cap = modes.Followup, q.config.Limits.SessionMessages
	return q.enqueue(ctx, "dead.resend", &m, "")
}

// PurgeDeadLetter erases a dead letter's content. Its state expires like any
// other's. It returns [ErrNotFound] if there is no such letter.
func (q *Queue) PurgeDeadLetter(ctx context.Context, session, id string) error {
	if err := checkID(session, id); err != nil {
		return err
	}
	o := sessionOp("dead.purge", escape(session), escape(id))
	a := q.shardOf(o.session).controls.do(ctx, o)
	if a.line == "missing" {
		return noDeadLetter(id)
	}
	return a.err
}
