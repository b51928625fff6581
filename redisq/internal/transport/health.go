package transport

import (
	"context"
	"sync"
	"time"
)

const (
	// A reading older than healthFresh is renewed in the background, and one older than healthUsable before use.
	healthFresh  = time.Second
	healthUsable = 3 * time.Second
	// replicaGrace is how long a master must have been without its replicas before it
	// counts as alone. In a manual failover, clients need that long to find the new master.
	replicaGrace = 5 * time.Second
	// opOverhead is a generous guess at the memory that an operation takes beyond its arguments.
	opOverhead = 8 << 10
)

type reading struct {
	Server
	// replicated says that a call counts only once a replica has it.
	replicated bool
	taken      time.Time
	aloneSince time.Time
}

// health keeps a recent reading of a shard's master, for the calls that depend on one.
type health struct {
	read func(context.Context) (Server, error)

	mu       sync.Mutex
	last     reading
	renewing bool
	written  int64 // bytes, since the last reading
}

func (h *health) current(ctx context.Context) (reading, error) {
	h.mu.Lock()
	last, age := h.last, time.Since(h.last.taken)
	usable := age < healthUsable && (last.MaxMemory == 0 || h.written < last.MaxMemory/50)
	if usable && age > healthFresh && !h.renewing {
		h.renewing = true
		go h.renew(ctx) //nolint:errcheck // the next call finds the reading old, and asks again
	}
	h.mu.Unlock()
	if usable {
		return last, nil
	}
	return h.renew(ctx)
}

func (h *health) renew(ctx context.Context) (reading, error) {
	server, err := h.read(ctx)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.renewing = false
	if err != nil {
		return reading{}, err
	}
	next := reading{Server: server, replicated: server.Replicas > 0, taken: time.Now()}
	if !next.replicated && h.last.replicated && server.runID == h.last.runID {
		if next.aloneSince = h.last.aloneSince; next.aloneSince.IsZero() {
			next.aloneSince = next.taken
		}
		next.replicated = time.Since(next.aloneSince) < replicaGrace
	}
	h.last, h.written = next, 0
	return next, nil
}

func (h *health) forget() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.last.taken = time.Time{}
}

// wrote brings the next reading forward, so that memory cannot fill up unseen between two.
func (h *health) wrote(ops, bytes int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.written += int64(bytes + ops*opOverhead)
}

func (r reading) usesOver(percent int64) bool {
	return r.MaxMemory > 0 && r.UsedMemory > r.MaxMemory/100*percent
}
