package redisq

import (
	"cmp"
	"context"
	"slices"

	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/store"
)

// An AbortRequest names what to cancel and who asks.
type AbortRequest struct {
	Session string
	// ID names one message. Without it, the request covers all in the session that the requester may cancel.
	ID string
	// Requester may cancel the messages that it owns, and ownerless ones.
	Requester string
	// Admin may cancel all.
	Admin bool
}

// AbortResult says what an abort did.
type AbortResult struct {
	// Aborted is false if there was nothing to cancel.
	Aborted bool
	// IDs has the cancelled messages, then those of the stopped run.
	IDs []string
	// RunID names the run that was told to stop, if one was.
	RunID string
}

// Abort cancels waiting messages, and stops the run and the children of earlier runs, in one atomic step. It does
// not wait for any handler to return. It returns [ErrForbidden] if there is work
// to cancel and the requester may cancel none of it.
func (q *Queue) Abort(ctx context.Context, req AbortRequest) (AbortResult, error) {
	if err := cmp.Or(checkRequired("session", req.Session), checkName("id", req.ID), checkName("requester", req.Requester)); err != nil {
		return AbortResult{}, err
	}
	requester := session.Requester{Name: req.Requester, Admin: req.Admin}
	change, abort := (*store.Change)(nil), func(s *session.Session) session.Abort { return s.AbortAll(requester) }
	if req.ID != "" {
		change, abort = store.ForRecord(req.ID), func(s *session.Session) session.Abort { return s.AbortMessage(req.ID, requester) }
	}
	did, err := q.change(ctx, req.Session, change, abort)
	if did.Forbidden {
		return AbortResult{}, ErrForbidden
	}
	ids := slices.Concat(did.Cancelled, did.Stopped)
	return AbortResult{Aborted: len(ids)+did.Children > 0, IDs: ids, RunID: q.runID(req.Session, did.Run)}, err
}

// DeleteSession fences the session's run and erases its messages, events,
// override, store, dead letters and outbox entries. The bare ids stay until
// they expire, so that a message sent again does not bring its text back.
// If the run had a destination, that gets an outcome without a route or a reply.
func (q *Queue) DeleteSession(ctx context.Context, key string) error {
	if err := checkRequired("session", key); err != nil {
		return err
	}
	erasure := &store.Change{Erases: true, Needs: &session.Needs{Scans: []uint64{0}, Outbox: true}}
	unsettled, err := q.store.ShardOf(key).Controls.Step(ctx, key, erasure, func(s *session.Session) bool {
		s.Erase()
		return s.Unsettled()
	})
	if unsettled {
		return q.settle(ctx, key)
	}
	return err
}
