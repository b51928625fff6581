package redisq

import (
	"time"

	"github.com/laneq/laneq/redisq/internal/session"
)

// A pacer sends a run's output at once if it can, and otherwise no sooner than
// its interval after the last time and after Redis has answered that. Whatever
// gathers meanwhile goes together. Its fields are guarded by the output's lock.
type pacer struct {
	every time.Duration
	// input returns what there is to send, or nil.
	input func(*output) func(*session.Session)

	last   time.Time
	wanted bool
	// busy says that an answer or a timer is awaited.
	busy bool
}

func (p *pacer) request(o *output) {
	p.wanted = true
	if p.busy {
		return
	}
	if wait := p.every - time.Since(p.last); wait > 0 {
		p.busy = true
		time.AfterFunc(wait, func() { p.resume(o) })
		return
	}
	p.wanted = false
	if input := p.input(o); input != nil {
		p.busy, p.last = true, time.Now()
		o.run.apply(input, func() { p.resume(o) })
	}
}

func (p *pacer) resume(o *output) {
	o.mu.Lock()
	defer o.mu.Unlock()
	p.busy = false
	if p.wanted && !o.closed {
		p.request(o)
	}
}
