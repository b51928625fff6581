package redisq

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	maxBatchOps   = 128
	maxBatchBytes = 1 << 20
)

// A pipe sends ops to one shard in batches, one call at a time. A lone op goes
// at once, and whatever arrives meanwhile forms the next batch.
//
// Calls are numbered and Redis keeps the reply to the last, so a batch takes
// effect once however often it has to be sent.
type pipe struct {
	caller *caller
	// timeout is how long ops wait for Redis. With zero they wait until the pipe stops.
	timeout time.Duration
	// trailer, if set, adds ops to a batch as it leaves, also to an empty one after a kick.
	trailer func(batch []*op) []*op
	wake    chan struct{}

	mu       sync.Mutex
	queue    []*op
	inFlight []*op
	trouble  error // the last failure of the batch in flight
	stopped  error
}

func newPipe(c *caller, timeout time.Duration) *pipe {
	return &pipe{caller: c, timeout: timeout, wake: make(chan struct{}, 1)}
}

func (p *pipe) kick() { poke(p.wake) }

// submit queues ops without waiting. They run in the order of submission.
func (p *pipe) submit(ops ...*op) {
	p.mu.Lock()
	stopped := p.stopped
	if stopped == nil {
		p.queue = append(p.queue, ops...)
	}
	p.mu.Unlock()
	if stopped != nil {
		go failAll(ops, stopped) // the submitter may hold a lock that done takes
	}
	p.kick()
}

// do runs an op and waits for its answer.
func (p *pipe) do(ctx context.Context, o *op) answer {
	answered := make(chan answer, 1)
	o.ctx, o.done = ctx, func(a answer) { answered <- a }
	p.submit(o)
	select {
	case a := <-answered:
		return a
	case <-ctx.Done():
		return answer{err: ctx.Err()}
	}
}

// doAll runs ops and waits for their answers. The error is the first of theirs.
func (p *pipe) doAll(ctx context.Context, ops []*op) ([]answer, error) {
	answered := make([]chan answer, len(ops))
	for i, o := range ops {
		answered[i] = make(chan answer, 1)
		o.ctx, o.done = ctx, func(a answer) { answered[i] <- a }
	}
	p.submit(ops...)
	answers := make([]answer, len(ops))
	for i := range ops {
		select {
		case answers[i] = <-answered[i]:
			if answers[i].err != nil {
				return nil, answers[i].err
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return answers, nil
}

// run serves the pipe until ctx ends or Redis fences its caller, and returns why.
// When ctx ends, waiting ops fail at once, even if a call is still blocked.
func (p *pipe) run(ctx context.Context) error {
	context.AfterFunc(ctx, func() { p.stop(context.Cause(ctx)) })
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-p.wake:
		}
		for batch := p.nextBatch(); len(batch) > 0 && ctx.Err() == nil; batch = p.nextBatch() {
			if err := p.send(ctx, batch); errors.Is(err, ErrFenced) {
				p.stop(err)
				return err
			}
		}
	}
}

func (p *pipe) stop(cause error) {
	p.mu.Lock()
	p.stopped = cause
	p.mu.Unlock()
	p.failWaiting(cause)
}

func (p *pipe) failWaiting(err error) {
	p.mu.Lock()
	waiting := slices.Concat(p.inFlight, p.queue)
	p.queue = nil
	p.mu.Unlock()
	failAll(waiting, err)
}

func (p *pipe) nextBatch() []*op {
	runtime.Gosched() // lets the goroutines that the last answers woke join this batch
	p.mu.Lock()
	batch := make([]*op, 0, min(len(p.queue), maxBatchOps))
	taken, bytes := 0, 0
	for ; taken < len(p.queue) && len(batch) < maxBatchOps && bytes < maxBatchBytes; taken++ {
		if o := p.queue[taken]; o.ctx == nil || o.ctx.Err() == nil {
			batch, bytes = append(batch, o), bytes+o.size()
		}
	}
	p.queue = slices.Delete(p.queue, 0, taken)
	p.inFlight, p.trouble = batch, nil
	p.mu.Unlock()
	if p.trailer != nil {
		return p.trailer(batch)
	}
	return batch
}

// send repeats a call until Redis answers it, refuses it, or the time is up.
func (p *pipe) send(ctx context.Context, batch []*op) error {
	if p.timeout > 0 {
		// go-redis may block past a deadline, so a timer answers the waiting ops.
		defer every(p.timeout, func() { p.failWaiting(p.unavailable()) })()
	}
	call := p.caller.newCall(batch)
	for failures := 0; ; failures++ {
		answers, err := call.execute(ctx)
		if err == nil {
			for i, o := range batch {
				o.settle(answers[i])
			}
			return nil
		}
		if failures > 0 && errors.Is(err, ErrNoMemory) {
			err = p.unavailable() // an earlier try may have been stored
			failAll(batch, err)
			return err
		}
		if isRefusal(err) {
			failAll(batch, err)
			return err
		}
		p.mu.Lock()
		p.trouble = err
		p.mu.Unlock()
		if !sleep(ctx, backoff(10*time.Millisecond, 200*time.Millisecond, failures)) {
			failAll(batch, context.Cause(ctx))
		}
		if !slices.ContainsFunc(batch, func(o *op) bool { return !o.settled.Load() }) {
			return err
		}
	}
}

func (p *pipe) unavailable() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.trouble != nil {
		// Not wrapped: a client's timeout must not pass for the end of the caller's context.
		return fmt.Errorf("%w: %s", ErrUnavailable, p.trouble.Error())
	}
	return fmt.Errorf("%w: no answer within %v", ErrUnavailable, p.timeout)
}
