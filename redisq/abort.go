package redisq

import (
	"cmp"
	"context"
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

// Abort cancels waiting messages and stops the run, in one atomic step. It does
// not wait for the handler to return. It returns [ErrForbidden] if there is work
// to cancel and the requester may cancel none of it.
func (q *Queue) Abort(ctx context.Context, req AbortRequest) (AbortResult, error) {
	if err := cmp.Or(checkRequired("session", req.Session), checkName("id", req.ID), checkName("requester", req.Requester)); err != nil {
		return AbortResult{}, err
	}
	o := sessionOp("abort.request", escape(req.Session), escape(req.ID), escape(req.Requester), flag(req.Admin))
	a := q.shardOf(o.session).controls.do(ctx, o)
	if a.line.next() == "forbidden" {
		return AbortResult{}, ErrForbidden
	}
	result := AbortResult{RunID: a.line.next(), IDs: append(unescapeList(a.line.next()), unescapeList(a.line.next())...)}
	result.Aborted = len(result.IDs) > 0
	return result, a.err
}

// DeleteSession fences the session's run and erases its messages, events,
// override, store, dead letters and outbox entries. The bare ids stay until
// they expire, so that a message sent again does not bring its text back.
func (q *Queue) DeleteSession(ctx context.Context, session string) error {
	if err := checkRequired("session", session); err != nil {
		return err
	}
	token := escape(session)
	s := q.shardOf(token)
	return s.controls.do(ctx, sessionOp("erase.session", token).withKey(s.keys.store(token))).err
}
