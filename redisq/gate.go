package redisq

import (
	"sync"
	"sync/atomic"
)

// A Gate holds a worker back while something that its handler needs is down. While the gate
// is closed the worker claims nothing, and its runs go on. The zero value is open.
type Gate struct {
	closed  atomic.Bool
	workers sync.Map // *worker -> nil
}

// Close stops the claiming of turns. A claim that is already on its way may still start some.
func (g *Gate) Close() { g.closed.Store(true) }

// Open lets the worker claim again.
func (g *Gate) Open() {
	if g.closed.Swap(false) {
		for w := range g.workers.Range {
			w.(*worker).heartbeat()
		}
	}
}

// IsOpen reports whether the worker may claim turns.
func (g *Gate) IsOpen() bool { return !g.closed.Load() }

// wakes has a worker look for turns whenever the gate opens, until stop is called.
func (g *Gate) wakes(w *worker) (stop func()) {
	g.workers.Store(w, nil)
	return func() { g.workers.Delete(w) }
}
