package redisq

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/slots"
	"github.com/laneq/laneq/redisq/internal/store"
	"github.com/laneq/laneq/redisq/internal/timing"
)

const (
	// longWait is the wait past which a run's start is logged.
	longWait        = 2 * time.Second
	maxRetryBackoff = 5 * time.Minute
	// startCommittedIn is how long a run's start may go uncommitted. Only then is its destination told.
	startCommittedIn = 20 * time.Millisecond
)

// A start is what a claimed session says of its attempt.
type start struct {
	run          *Run
	turn, steers []*session.Entry
	stop         string
	hasOffers    bool
	// age is how long ago the first attempt began.
	age   time.Duration
	depth int
}

// begin works out the turn of a session that the worker has just claimed, and launches it.
// depth is how many other turns were ready in the lane.
func (w *worker) begin(caller *store.Caller, slot *slots.Lane, key string, depth int) {
	var s start
	caller.Peek(key, &store.Change{
		Step: func(claimed *session.Session) {
			run := claimed.Run
			if s = (start{}); run.GetHolder() != w.lease.Token() || claimed.Lane != slot.Name {
				claimed.Touch() // there is no turn after all, and the commit unlocks the session
				return
			}
			s = start{stop: run.Stop, hasOffers: claimed.MayHaveOffers(), age: durationOf(claimed.Since - run.Started), run: &Run{
				ID: w.queue.runID(key, run.Id), Session: key, Lane: slot.Name, Attempt: int(run.Attempt), Fence: run.Fence,
				Kind: cmp.Or(TurnKind(run.Kind), TurnMessage), Waited: durationOf(run.Waited),
				worker: w, caller: caller, slot: slot, failures: int(run.Failures),
			}}
			entries, inTurn := claimed.Inputs()
			s.turn, s.steers = entries[:inTurn], entries[inTurn:]
		},
		Done: func(err error) {
			if w.logFailure(key, err); err != nil || s.run == nil || !w.launch(s, depth) {
				caller.Unpin(key)
				w.slots.Release(slot, true)
			}
		},
	})
}

// launch lists the run before the caller moves on, so that no later signal can miss it.
// It reports false if two claims have both found this attempt, and the other has launched it.
func (w *worker) launch(s start, depth int) bool {
	r := s.run
	earlier := w.run(r.Session)
	if earlier != nil && earlier.Fence == r.Fence {
		return false
	}
	r.ctx, r.cancel = context.WithCancelCause(w.ctx)
	r.steering.offered = make(chan struct{}, 1)
	r.output.init(r, durationOf(s.turn[0].Notices.GetPreviewEvery()))
	w.mu.Lock()
	w.runs[r.Session] = r
	w.mu.Unlock()
	if earlier != nil {
		earlier.stop(ErrFenced) // its session was deleted
	}
	r.heed(s.stop, s.hasOffers)
	s.depth = depth
	select {
	case w.spare <- s:
	default:
		go w.runAttempts(s)
	}
	return true
}

// maxSpare is how many goroutines wait for another attempt. A new one would have to grow its stack first.
const maxSpare = 64

func (w *worker) runAttempts(s start) {
	for s.run != nil {
		s.run.attempt(s)
		if s = (start{}); w.spares.Add(1) <= maxSpare {
			select {
			case s = <-w.spare:
			case <-w.ctx.Done():
			}
		}
		w.spares.Add(-1)
	}
}

var stopCauses = map[string]error{session.ReasonInterrupted: ErrInterrupted, session.ReasonStalled: ErrStalled}

// heed acts on what others have done to the run's session.
func (r *Run) heed(stop string, hasOffers bool) {
	if stop != "" {
		r.stop(cmp.Or(stopCauses[stop], ErrAborted))
	} else if hasOffers {
		timing.Poke(r.steering.offered)
	}
}

var errNotBegun = errors.New("the attempt ended before its handler began")

func (r *Run) attempt(s start) {
	w := r.worker
	if w.handingBack.Load() {
		r.end(Reply{}, Postpone(errNotBegun, 0))
		return
	}
	r.Messages, r.Steers = messagesOf(r.Session, s.turn), messagesOf(r.Session, s.steers)
	if len(r.Steers) > 0 {
		r.steering.note(r.Steers, s.steers)
	}
	r.output.open(r.Messages, r.Steers)
	if r.Waited > longWait {
		w.queue.config.Logger.Info(fmt.Sprintf("queued for %dms", r.Waited.Milliseconds()),
			"lane", r.Lane, "depth", s.depth, "session", r.Session, "run", r.ID)
	}

	timeLeft := cmp.Or(r.Messages[0].Timeout, w.queue.config.RunTimeout, defaultRunTimeout) - s.age
	if timeLeft <= 0 {
		r.cancel(ErrTimedOut)
		r.end(Reply{}, ErrTimedOut)
		return
	}
	r.deadline = time.Now().Add(timeLeft)
	// One timer serves a short run. It sets the next for a run that lasts.
	defer time.AfterFunc(min(startCommittedIn, timeLeft), func() {
		r.apply((*session.Session).Flush, nil)
		timeout := time.AfterFunc(time.Until(r.deadline), func() { r.stop(ErrTimedOut) })
		context.AfterFunc(r.ctx, func() { timeout.Stop() })
	}).Stop()
	r.callHandler()
}

var errGoexit = errors.New("the handler exited without returning")

func (r *Run) callHandler() {
	reply, err := Reply{}, errGoexit
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
			r.worker.queue.config.Logger.Error("handler panicked",
				"session", r.Session, "run", r.ID, "panic", p, "stack", string(debug.Stack()))
		}
		r.end(reply, err)
	}()
	reply, err = r.worker.handler(r.ctx, r)
}

// stop cancels the handler's context, and ends the attempt without the handler if that takes too long.
func (r *Run) stop(cause error) {
	if r.ended.Load() || r.stopping.Swap(true) {
		return
	}
	r.cancel(cause)
	grace := time.AfterFunc(r.worker.config.AbortGrace, func() { r.end(Reply{}, cause) })
	r.output.onClose(func() { grace.Stop() })
}

// end records the attempt's outcome. Only the first call counts.
func (r *Run) end(reply Reply, err error) {
	if r.ended.Swap(true) {
		return
	}
	handedBack := r.steering.close()
	if len(reply.Data) > 0 && !json.Valid(reply.Data) {
		reply.Data, err = nil, invalid("reply data: it is not JSON")
	}
	if nestsTooDeep(reply.Data) {
		reply.Data, err = nil, invalid("reply data: it is nested more than %d deep", maxDataDepth)
	}
	stored, overflow := r.output.close(reply, err != nil || r.ctx.Err() != nil)
	outcome := r.outcome(cmp.Or(overflow, err))
	outcome.HandedBack, outcome.Reply = handedBack, stored
	r.cancel(nil)

	w, unsettled := r.worker, false
	finish := &store.Change{Refill: r.slot.Refill(), Step: func(s *session.Session) {
		if r.holdsFence(s) {
			s.Finish(outcome)
		}
		s.Flush() // a claim whose message has since been lost replays to no run, and only a commit unlocks it
		unsettled = s.Unsettled()
	}}
	finish.Done = func(err error) {
		w.logFailure(r.Session, err)
		w.mu.Lock()
		if w.runs[r.Session] == r {
			delete(w.runs, r.Session)
		}
		w.mu.Unlock()
		r.caller.Unpin(r.Session)
		r.closeHolds()
		if !finish.Refilled {
			w.slots.Release(r.slot, false)
		}
		if unsettled {
			go func() { w.logFailure(r.Session, w.queue.settle(w.ctx, r.Session)) }()
		}
	}
	r.caller.Apply(r.Session, finish)
}

// outcome says how the attempt ended. An abort needs no case: the session knows of it, and lets it overrule.
func (r *Run) outcome(err error) session.Outcome {
	config := &r.worker.config
	again := func(delay time.Duration, maxFailures int) session.Outcome {
		// The next attempt ends a run that has timed out. It comes just late enough, after rounding.
		delay = min(delay, max(time.Until(r.deadline), 0)+2*time.Millisecond)
		return session.Outcome{Reason: reasonOf(err), Delay: session.Millis(max(delay, 1)), MaxFailures: maxFailures}
	}
	switch cause, verdict := context.Cause(r.ctx), verdictOf(err); {
	case errors.Is(cause, ErrTimedOut):
		return session.Outcome{State: session.TimedOut, Reason: "timeout"}
	case err == nil:
		return session.Outcome{State: session.Completed}
	case verdict.kind == postpone:
		return again(verdict.after, 0)
	case errors.Is(cause, ErrShutdown) || errors.Is(cause, ErrFenced):
		return session.Outcome{Reason: "shutdown", Cut: true}
	case errors.Is(err, ErrStalled):
		return session.Outcome{State: session.TimedOut, Reason: session.ReasonStalled}
	case verdict.kind == retry:
		return again(timing.Backoff(config.RetryBackoff, maxRetryBackoff, r.failures), config.MaxFailures)
	}
	return session.Outcome{State: session.Failed, Reason: reasonOf(err)}
}
