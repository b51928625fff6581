package redisq

import "time"

// A pacer sends a run's output at once if it can, and otherwise no sooner than
// its interval after the last time and after Redis has answered that. Whatever
// gathers meanwhile goes together. Its fields are guarded by the output's lock.
type pacer struct {
	every time.Duration
	ops   func(*output) []*op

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
	if ops := p.ops(o); len(ops) > 0 {
		p.busy, p.last = true, time.Now()
		ops[len(ops)-1].done = func(a answer) {
			if a.line == "fenced" {
				o.run.stop(ErrFenced)
			}
			p.resume(o)
		}
		o.run.link.pipe.submit(ops...)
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
