package session_test

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/session"
)

// start is the time at which every scenario begins.
const start = 1_000_000

var retention = &schema.Retention{
	Messages: (24 * time.Hour).Milliseconds(), Events: time.Hour.Milliseconds(), Deltas: time.Minute.Milliseconds(), EventBytes: 1 << 20,
}

// A memory keeps one session as a store would.
type memory struct {
	now      int64
	snapshot *schema.Snapshot
	unseen   int
	entries  map[uint64]*session.Entry
	records  map[string]*schema.Record
	chunks   map[uint64]*schema.Chunk
	outbox   []session.Parcel
}

func newMemory() *memory {
	return &memory{
		now: start, snapshot: &schema.Snapshot{},
		entries: map[uint64]*session.Entry{}, records: map[string]*schema.Record{}, chunks: map[uint64]*schema.Chunk{},
	}
}

// append stores a plain arrival without running any rule, and reports whether the arrival allows that.
func (m *memory) append(a session.Arrival) bool {
	if int(m.snapshot.Unfinished)+m.unseen >= a.Plain() {
		return false
	}
	m.unseen++
	e := &session.Entry{
		Message: a.Message, Seq: m.snapshot.LastSeq + uint64(m.unseen), At: m.now, Chunk: m.snapshot.Log.GetNext(), Size: proto.Size(a.Message),
	}
	record := session.WaitingRecord(a.Message)
	record.Seq, record.Accepted, record.Chunk = e.Seq, e.At, e.Chunk
	m.entries[e.Seq], m.records[e.Id] = e, record
	return true
}

// step opens the session and applies an input, until it lacks nothing. The input gets only what it has asked for.
func (m *memory) step(claim *session.Claim, input func(*session.Session)) *session.Session {
	loaded := &session.Loaded{
		Entries: map[uint64]*session.Entry{}, Records: map[string]*schema.Record{},
		Chunks: map[uint64]*schema.Chunk{}, Scans: map[uint64]*session.Scan{},
	}
	for range 1000 {
		s := session.Open(session.Stored{Snapshot: proto.CloneOf(m.snapshot), Unseen: m.unseen, Claim: claim}, loaded, retention)
		if s.Advance(m.now); s.Needs().None() {
			input(s)
		}
		if s.Needs().None() {
			return s
		}
		m.load(s.Needs(), loaded)
	}
	panic("the input needs what a scenario cannot give it")
}

func (m *memory) load(needs *session.Needs, loaded *session.Loaded) {
	for _, seq := range needs.Entries {
		loaded.Entries[seq] = m.entries[seq]
	}
	for _, id := range needs.Records {
		loaded.Records[id] = m.records[id]
	}
	for _, number := range needs.Chunks {
		loaded.Chunks[number] = m.chunks[number]
	}
	for _, cursor := range needs.Scans {
		loaded.Scans[cursor] = &session.Scan{Records: m.records}
	}
	if needs.Outbox {
		loaded.Outbox = &m.outbox
	}
}

func (m *memory) commit(s *session.Session) session.Effects {
	e := s.Commit()
	m.snapshot, m.unseen = s.Snapshot, 0
	for _, entry := range e.Appended {
		m.entries[entry.Seq] = entry
	}
	for _, seq := range e.Removed {
		delete(m.entries, seq)
	}
	for _, w := range e.Records {
		if m.records[w.Key] = w.Value; w.Value == nil {
			delete(m.records, w.Key)
		}
	}
	for i, chunk := range e.Chunks {
		m.chunks[s.Log.Next-uint64(len(e.Chunks)-i)] = chunk
	}
	for _, w := range e.Rewritten {
		m.chunks[w.Key] = w.Value
	}
	maps.DeleteFunc(m.chunks, func(number uint64, _ *schema.Chunk) bool { return number < s.Log.First })
	m.outbox = append(slices.DeleteFunc(m.outbox, func(p session.Parcel) bool { return slices.Contains(e.Purged, p) }), e.Deliveries...)
	if e.Forget {
		m.snapshot = &schema.Snapshot{}
	}
	return *e
}
