package redisq

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"strconv"
	"strings"
	"time"
)

const (
	// longWait is the wait past which a run's start is logged.
	longWait        = 2 * time.Second
	maxRetryBackoff = 5 * time.Minute
)

// A start is the line with which lua/turns.lua hands over an attempt.
type start struct {
	run          *Run
	previewEvery time.Duration
	inTurn       int
	hasWaiting   bool
	age          time.Duration
	entries      []string
	// depth is how many other turns were ready in the lane.
	depth int
}

// begin launches the runs that a claim started, and asks for those that it
// reserved. It returns how many it launched.
func (l *link) begin(lane *laneClaims, depth int, reserved []string, a answer) (started int) {
	for ; a.line != ""; started++ {
		s := l.decodeStart(lane, a.line.section())
		s.depth = depth
		own := answer{repeated: a.repeated}
		if !a.repeated {
			own.attached, a.attached = a.attached[:len(s.entries)], a.attached[len(s.entries):]
		}
		l.launch(s, own)
	}
	for _, session := range reserved {
		l.pipe.submit(sessionOp("claim.start", session).then(func(a answer) {
			l.worker.logFailure(a.err)
			if l.begin(lane, depth, nil, a) == 0 {
				l.worker.claims.release(lane, 1)
			}
		}))
	}
	return started
}

func (l *link) decodeStart(lane *laneClaims, t tokens) start {
	r := &Run{worker: l.worker, link: l, lane: lane, Lane: unescape(lane.token), token: t.next(), ID: t.next()}
	s := start{run: r, entries: splitList(t.next())}
	r.Waited, s.hasWaiting = t.duration(), t.flag()
	r.Kind, s.inTurn, s.previewEvery = cmp.Or(TurnKind(t.next()), TurnMessage), cmp.Or(t.int(), 1), t.duration()
	// A run's id ends in the fence of its first attempt.
	_, firstFence, _ := strings.Cut(r.ID, "-")
	r.Attempt, r.failures, r.fence, s.age = cmp.Or(t.int(), 1), t.int(), cmp.Or(t.next(), firstFence), t.duration()
	r.Session, r.Fence = unescape(r.token), number(r.fence)
	return s
}

// launch lists the run before the pipe moves on, so that no later signal can miss it.
func (l *link) launch(s start, a answer) {
	w, r := l.worker, s.run
	r.ctx, r.cancel = context.WithCancelCause(w.ctx)
	r.steering.offered = make(chan struct{}, 1)
	r.output.init(r, s.previewEvery)
	if s.hasWaiting {
		poke(r.steering.offered)
	}
	w.mu.Lock()
	deleted := w.runs[r.token]
	w.runs[r.token] = r
	w.mu.Unlock()
	if deleted != nil {
		deleted.stop(ErrFenced)
	}
	go r.attempt(s, a)
}

var errNotBegun = errors.New("the attempt ended before its handler began")

func (r *Run) attempt(s start, a answer) {
	w := r.worker
	messages, entries, err := r.attached(s.entries, a)
	if err != nil || len(messages) < s.inTurn || w.handingBack.Load() {
		r.end(Reply{}, Postpone(errNotBegun, 0))
		return
	}
	r.Messages = messages[:s.inTurn:s.inTurn]
	if len(messages) > s.inTurn {
		r.Steers = messages[s.inTurn:]
		r.steering.note(r.Steers, entries[s.inTurn:])
	}
	r.output.open(messages)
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
	defer time.AfterFunc(timeLeft, func() { r.stop(ErrTimedOut) }).Stop()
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
	payload, overflow := r.output.close(reply, err != nil || r.ctx.Err() != nil)
	o := r.outcome(handedBack, payload, cmp.Or(overflow, err))
	r.cancel(nil)

	w := r.worker
	if w.claims.single() {
		o.frees = r.lane
	}
	r.link.pipe.submit(o.then(func(a answer) {
		w.logFailure(a.err)
		w.mu.Lock()
		if w.runs[r.token] == r {
			delete(w.runs, r.token)
		}
		w.mu.Unlock()
		r.closeHolds()
		if o.frees == nil {
			w.claims.release(r.lane, 0)
		}
	}))
}

// outcome chooses the op of lua/ops/finish.lua. An abort needs no case: Redis knows of it, and lets it overrule.
func (r *Run) outcome(handedBack, reply string, err error) *op {
	config := &r.worker.config
	finish := func(state State, reason string) *op {
		if state == Completed && handedBack == "" {
			return r.op("finish.completed", reply)
		}
		return r.op("finish.run", handedBack, reason, reply, string(state))
	}
	again := func(reason string, delay time.Duration, maxFailures int, cut bool) *op {
		if delay > 0 { // the next attempt ends a run that has timed out; it comes just late enough, after rounding
			delay = min(delay, max(time.Until(r.deadline), 0)+2*time.Millisecond)
		}
		return r.op("finish.attempt", handedBack, reason, reply, millis(delay), strconv.Itoa(maxFailures), flag(cut))
	}
	switch cause, verdict := context.Cause(r.ctx), verdictOf(err); {
	case errors.Is(cause, ErrTimedOut):
		return finish(TimedOut, "timeout")
	case err == nil:
		return finish(Completed, "")
	case verdict.kind == postpone:
		return again(reasonToken(err), max(verdict.after, time.Millisecond), 0, false)
	case errors.Is(cause, ErrShutdown) || errors.Is(cause, ErrFenced):
		return again("shutdown", 0, 0, true)
	case errors.Is(err, ErrStalled):
		return finish(TimedOut, "stalled")
	case verdict.kind == retry:
		return again(reasonToken(err), backoff(config.RetryBackoff, maxRetryBackoff, r.failures), config.MaxFailures, false)
	}
	return finish(Failed, reasonToken(err))
}
