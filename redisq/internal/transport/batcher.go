package transport

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/laneq/laneq/redisq/internal/timing"
)

const (
	maxBatchOps   = 128
	maxBatchBytes = 1 << 20
)

// A Batcher sends ops to one shard, one call at a time. A lone op goes at once,
// and whatever arrives meanwhile forms the next batch.
//
// Calls are numbered and Redis keeps the reply to the last, so a batch takes
// effect once however often it has to be sent.
type Batcher struct {
	// Execute sends a call once.
	Execute func(context.Context, *Call) ([]Answer, error)
	// Trailer, if set, may add ops to a batch as it leaves, also to an empty one after a kick.
	Trailer func(*Call)

	timeout  time.Duration
	wake     chan struct{}
	stall    atomic.Pointer[stall]
	sequence int64
	// words is the size of the last call, which the next is likely to have too.
	words int

	mu      sync.Mutex
	queue   []Op
	trouble error // the last failure of the call in flight
	stopped bool
}

// A stall ends the waits that began before it.
type stall struct {
	began chan struct{}
	err   error
}

// NewBatcher returns a batcher whose ops wait for Redis for the given time or, with zero, until it stops.
func NewBatcher(timeout time.Duration, execute func(context.Context, *Call) ([]Answer, error)) *Batcher {
	b := &Batcher{Execute: execute, timeout: timeout, wake: make(chan struct{}, 1)}
	b.stall.Store(&stall{began: make(chan struct{})})
	return b
}

// Kick has the trailer called soon.
func (b *Batcher) Kick() { timing.Poke(b.wake) }

// Submit queues an op without waiting. Ops run in the order of submission. Once the batcher has stopped, they are dropped.
func (b *Batcher) Submit(o Op) {
	b.mu.Lock()
	if !b.stopped {
		b.queue = append(b.queue, o)
	}
	b.mu.Unlock()
	b.Kick()
}

// A Waiter waits for an op. It gives up when its context ends or the batcher stalls, even if a call is still blocked.
type Waiter struct {
	ctx   context.Context
	stall *stall
}

// Waiter returns a waiter for an op that is about to be submitted.
func (b *Batcher) Waiter(ctx context.Context) Waiter { return Waiter{ctx, b.stall.Load()} }

// Gone reports whether the waiter has given up, so that its op need not be sent. The zero value never does.
func (w Waiter) Gone() bool {
	if w.stall == nil {
		return false
	}
	select {
	case <-w.stall.began:
		return true
	default:
		return w.ctx.Err() != nil
	}
}

// Wait returns the op's error, or why it gave up.
func (w Waiter) Wait(done <-chan error) error {
	select {
	case err := <-done:
		return err
	case <-w.stall.began:
		return w.stall.err
	case <-w.ctx.Done():
		return w.ctx.Err()
	}
}

// Start submits an op, and returns a function that waits for its answer.
func (b *Batcher) Start(ctx context.Context, s *Script) func() Answer {
	var answer Answer
	done := make(chan error, 1)
	s.waiter, s.Then = b.Waiter(ctx), func(a Answer) {
		answer = a
		done <- a.Err
	}
	b.Submit(s)
	return func() Answer {
		if err := s.waiter.Wait(done); err != nil {
			return Answer{Err: err}
		}
		return answer
	}
}

// Do runs an op and waits for its answer.
func (b *Batcher) Do(ctx context.Context, s *Script) Answer { return b.Start(ctx, s)() }

// Run serves the batcher until ctx ends or Redis fences its caller, and returns why.
func (b *Batcher) Run(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { b.stop(context.Cause(ctx)) })()
	for ctx.Err() == nil {
		runtime.Gosched() // lets the goroutines that the last answers woke join this batch
		if call := b.Next(); call == nil {
			select {
			case <-ctx.Done():
			case <-b.wake:
			}
		} else if err := b.Send(ctx, call); errors.Is(err, ErrFenced) {
			b.stop(err)
			return err
		}
	}
	b.stop(context.Cause(ctx))
	return context.Cause(ctx)
}

func (b *Batcher) stop(cause error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.stopped {
		b.stopped, b.queue = true, nil
		b.stall.Load().begin(cause)
	}
}

func (s *stall) begin(err error) {
	s.err = err
	close(s.began)
}

// Next forms the next call, or returns nil if there is nothing to send.
func (b *Batcher) Next() *Call {
	select {
	case <-b.wake: // what it announced is seen below
	default:
	}
	call := &Call{Sequence: b.sequence + 1}
	for len(call.ops) < maxBatchOps && call.bytes < maxBatchBytes {
		b.mu.Lock()
		waiting := b.queue[:min(len(b.queue), maxBatchOps-len(call.ops))]
		b.mu.Unlock()
		if len(waiting) == 0 {
			break
		}
		call.Words = slices.Grow(call.Words, b.words)
		taken := 0
		for ; taken < len(waiting) && call.bytes < maxBatchBytes; taken++ {
			call.Include(waiting[taken])
		}
		b.mu.Lock()
		b.queue = slices.Delete(b.queue, 0, min(taken, len(b.queue)))
		b.mu.Unlock()
	}
	if b.Trailer != nil {
		b.Trailer(call)
	}
	if len(call.ops) == 0 {
		return nil
	}
	b.sequence, b.words = call.Sequence, len(call.Words)
	return call
}

// Send repeats a call until Redis answers it, refuses it, or the time is up, and then answers its ops.
func (b *Batcher) Send(ctx context.Context, call *Call) error {
	answers, err := b.insist(ctx, call)
	for i, o := range call.ops {
		if err != nil {
			o.Done(Answer{Err: err})
		} else {
			o.Done(answers[i])
		}
	}
	return err
}

func (b *Batcher) insist(ctx context.Context, call *Call) ([]Answer, error) {
	first := b.stall.Load()
	if b.timeout > 0 {
		// go-redis may block past a deadline, so a timer ends the waits.
		defer timing.Every(b.timeout, b.giveUp)()
	}
	defer b.noteTrouble(nil)
	for failures := 0; ; failures++ {
		answers, err := b.Execute(ctx, call)
		if failures > 0 && errors.Is(err, ErrNoMemory) {
			return nil, fmt.Errorf("%w: %s", ErrUnavailable, err.Error()) // an earlier try may have been stored
		}
		if err == nil || isRefusal(err) {
			return answers, err
		}
		b.noteTrouble(err)
		select {
		case <-time.After(timing.Backoff(10*time.Millisecond, 200*time.Millisecond, failures)):
		case <-first.began:
			return nil, first.err
		}
	}
}

func (b *Batcher) noteTrouble(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.trouble = err
}

func (b *Batcher) giveUp() {
	b.mu.Lock()
	defer b.mu.Unlock()
	err := fmt.Errorf("%w: no answer within %v", ErrUnavailable, b.timeout)
	if b.trouble != nil {
		// Not wrapped: a client's timeout must not pass for the end of the caller's context.
		err = fmt.Errorf("%w: %s", ErrUnavailable, b.trouble.Error())
	}
	if !b.stopped {
		b.stall.Swap(&stall{began: make(chan struct{})}).begin(err)
	}
}
