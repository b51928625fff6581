package store

import (
	"sync"
	"time"

	"github.com/laneq/laneq/redisq/internal/session"
)

const (
	// backlogBytes bounds what a worker remembers for all shards, and entryOverhead is what an entry takes beyond its size.
	backlogBytes  = 48 << 20
	entryOverhead = 400
	// backlogLife is how long it may remember anything, since another worker may have taken the session.
	backlogLife = 10 * time.Second
)

// backlogs remembers the waiting messages of sessions whose turns a worker has ended, so that
// it need not read them again if the next turn is also its own.
type backlogs struct {
	budget int

	mu        sync.Mutex
	bySession map[string]backlog
	bytes     int
}

type backlog struct {
	// version is that of the commit which left exactly these entries.
	version [frontEnd - atVersion]byte
	entries map[uint64]*session.Entry
	bytes   int
}

// keep takes over a handle's entries, if they are all that its session has and there is room.
func (b *backlogs) keep(h *handle) {
	s := h.state
	if b == nil || s.Run != nil || s.Unfinished == 0 || int64(len(h.loaded.Entries)) != s.Unfinished {
		return
	}
	kept := backlog{entries: h.loaded.Entries, bytes: int(s.Bytes + s.Unfinished*entryOverhead)}
	copy(kept.version[:], h.head[atVersion:])
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.bytes+kept.bytes > b.budget {
		return
	}
	if b.bySession == nil {
		b.bySession = map[string]backlog{}
		time.AfterFunc(backlogLife, b.clear)
	}
	b.bytes += kept.bytes - b.bySession[h.token].bytes
	b.bySession[h.token], h.loaded.Entries = kept, nil
}

// take returns a session's entries, or nil if they are not known or anyone has committed since.
func (b *backlogs) take(token string, claimed head) map[uint64]*session.Entry {
	b.mu.Lock()
	defer b.mu.Unlock()
	kept, found := b.bySession[token]
	if !found {
		return nil
	}
	delete(b.bySession, token)
	if b.bytes -= kept.bytes; len(claimed) < frontEnd || string(kept.version[:]) != string(claimed[atVersion:frontEnd]) {
		return nil
	}
	return kept.entries
}

func (b *backlogs) clear() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.bySession, b.bytes = nil, 0
}
