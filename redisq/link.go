package redisq

import (
	"encoding/json"
	"errors"
	"sync/atomic"
	"time"
)

// What a worker has to ask a shard in its next call.
const (
	needPulse uint32 = 1 << iota
	needTick
	needSignals
)

// A link is a worker's connection to one shard. All that the worker does there
// goes through one pipe, so it learns of changes in the order in which they happened.
type link struct {
	worker *worker
	shard  *shard
	pipe   *pipe
	needs  atomic.Uint32
	chores chan struct{}
	// tickAlarm rings for the shard's next timer, and pulseAlarm for the next lease that may run out.
	tickAlarm, pulseAlarm alarm
}

func newLink(w *worker, s *shard) *link {
	l := &link{worker: w, shard: s, chores: make(chan struct{}, 1)}
	l.pipe = newPipe(newCaller(s, kindWork, w.lease.Token(), max(10*replyMemory, 3*w.config.Lease)), 0)
	l.pipe.trailer = l.trailer
	l.tickAlarm.ring = func() { l.want(needTick) }
	l.pulseAlarm.ring = func() { l.want(needPulse) }
	// The first call must list the worker, or its death would go unnoticed.
	l.needs.Store(needPulse)
	return l
}

func (l *link) want(needs uint32) {
	l.needs.Or(needs)
	l.pipe.kick()
}

func (l *link) trailer(batch []*op) []*op {
	needs := l.needs.Swap(0)
	if needs&needPulse != 0 {
		batch = append(batch, shardOp("workers.pulse", l.worker.profile()).then(l.worker.logged(l.pulsed)))
	}
	if needs&needTick != 0 {
		batch = append(batch, shardOp("workers.tick").then(l.worker.logged(l.ticked)))
	}
	if needs&needSignals != 0 {
		batch = append(batch, shardOp("workers.signals").then(l.worker.logged(l.signalled)))
	}
	return l.worker.claims.appendClaims(l.shard.index, batch)
}

// logged passes on an answer's line, which is empty after an error.
func (w *worker) logged(f func(tokens)) func(answer) {
	return func(a answer) {
		w.logFailure(a.err)
		f(a.line)
	}
}

func (w *worker) logFailure(err error) {
	if err != nil && w.ctx.Err() == nil && !errors.Is(err, ErrFenced) {
		w.queue.config.Logger.Error("worker operation failed", "worker", w.config.Name, "error", err)
	}
}

func (w *worker) profile() string {
	w.mu.Lock()
	active := len(w.runs)
	w.mu.Unlock()
	profile, _ := json.Marshal(Worker{ // nothing in it can fail to encode
		ID: w.lease.Token(), Name: w.config.Name, Lanes: w.config.Lanes, Concurrency: w.config.Concurrency,
		Active: active, Draining: w.claims.draining.Load(), Started: w.started,
	})
	return string(profile)
}

func (l *link) pulsed(line tokens) {
	head := line.section()
	if deadline := head.duration(); deadline > 0 {
		l.pulseAlarm.within(deadline + time.Millisecond)
	}
	if head.flag() {
		poke(l.chores)
	}
	for line != "" {
		lane := line.section()
		l.worker.claims.noteReady(lane.next(), l.shard.index, lane.int(), nil)
	}
	l.worker.claims.catchUp(l.shard.index)
}

func (l *link) ticked(line tokens) {
	if next := line.duration(); next > 0 {
		l.tickAlarm.within(next)
	}
	for line != "" {
		l.worker.claims.noteReady(line.next(), l.shard.index, line.int(), nil)
	}
}

var stopCauses = map[string]error{
	"aborted": ErrAborted, "parent_aborted": ErrAborted, "interrupted": ErrInterrupted, "stalled": ErrStalled,
}

func (l *link) signalled(line tokens) {
	if head := line.section(); head.flag() {
		l.want(needSignals)
	}
	for line != "" {
		signal := line.section()
		session, fence, stop := signal.next(), signal.next(), signal.next()
		l.worker.mu.Lock()
		r := l.worker.runs[session]
		l.worker.mu.Unlock()
		switch {
		case r == nil:
		case fence != r.fence:
			r.stop(ErrFenced)
		case stop != "":
			r.stop(stopCauses[stop])
		default:
			poke(r.steering.offered)
		}
	}
}
