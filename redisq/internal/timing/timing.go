// Package timing has the queue's small tools for waiting.
package timing

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

// Poke leaves a signal in a channel with room for one, unless one is waiting.
func Poke(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// Every calls f once per period until stop is called.
func Every(period time.Duration, f func()) (stop func()) {
	var mu sync.Mutex
	var timer *time.Timer
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(period, func() {
		mu.Lock()
		defer mu.Unlock()
		if timer != nil {
			f()
			timer.Reset(period)
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		timer.Stop()
		timer = nil
	}
}

// Sleep reports whether the time passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Backoff doubles with each failure up to a ceiling, and takes up to half off at random.
func Backoff(first, ceiling time.Duration, failures int) time.Duration {
	d := first
	for ; failures > 0 && d < ceiling; failures-- {
		d *= 2
	}
	d = min(d, max(first, ceiling))
	return d - rand.N(d/2+1)
}

// WaitUpTo calls f and returns when it does or when the time is up.
func WaitUpTo(limit time.Duration, f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	select {
	case <-done:
	case <-time.After(limit):
	}
}

// An Alarm rings once, at the earliest time that it was set to.
type Alarm struct {
	Ring func()

	mu    sync.Mutex
	timer *time.Timer
	due   time.Time
}

// Within sets the alarm, unless it is set to ring sooner.
func (a *Alarm) Within(d time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	if a.due.After(now) && a.due.Before(now.Add(d)) {
		return
	}
	// A time that has passed may not have rung yet, so its timer is left to fire.
	if a.due.After(now) {
		a.timer.Stop()
	}
	a.due, a.timer = now.Add(d), time.AfterFunc(d, a.Ring)
}
