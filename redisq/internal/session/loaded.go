package session

import (
	"cmp"

	"github.com/laneq/laneq/redisq/internal/schema"
)

// An Entry is a message in the inbox. Entries never change, so they stay valid from commit to commit.
type Entry struct {
	*schema.Message
	Seq uint64
	// At is when it arrived, and Chunk where the log has its "queued" event.
	At    int64
	Chunk uint64
	Size  int
	// Lost says that something has deleted or damaged it. The message is then blank.
	Lost bool
}

// Loaded is what has been read of a session beside its snapshot.
// All but the entries must have been read together with that snapshot.
type Loaded struct {
	Entries map[uint64]*Entry
	// WholeInbox says that no entry is missing from Entries.
	WholeInbox bool
	// Records has nil for an unknown id, and Letters for one that is no dead letter.
	Records map[string]*schema.Record
	Letters map[string]*schema.Message
	// Chunks has nil for one that is gone.
	Chunks map[uint64]*schema.Chunk
	// Values has the store's, by name.
	Values   map[string]string
	Scans    map[uint64]*Scan
	Outbox   *[]Parcel
	HasStore *bool
	Indexes  *Indexes
	// Err is why records or values could not be read.
	Err error
}

// A Scan is a page of a session's records. A record that could not be read is nil.
type Scan struct {
	Records map[string]*schema.Record
	Next    uint64
	// Damaged says that the key holds no records at all.
	Damaged bool
}

// Indexes is what the shard's indexes say of a session.
type Indexes struct {
	Holder                      string
	HolderListed, Queued, Timed bool
}

// Needs names what to load, after the fields of [Loaded].
type Needs struct {
	Entries                               []uint64
	Records, Letters, Values              []string
	Chunks, Scans                         []uint64
	WholeInbox, Outbox, HasStore, Indexes bool
}

// None reports whether nothing is needed.
func (n *Needs) None() bool {
	return len(n.Entries)+len(n.Records)+len(n.Letters)+len(n.Values)+len(n.Chunks)+len(n.Scans) == 0 &&
		!n.WholeInbox && !n.Outbox && !n.HasStore && !n.Indexes
}

// Needs returns what the inputs lacked. Unless that is nothing, their results are void.
func (s *Session) Needs() *Needs { return &s.needs }

// Fault returns and forgets the error of an input that met a damaged key. That input has changed nothing.
func (s *Session) Fault() error {
	fault := s.fault
	s.fault = nil
	return fault
}

var blank = &schema.Message{}

func (s *Session) entry(seq uint64) *Entry {
	for _, e := range s.effects.Appended {
		if e.Seq == seq {
			return e
		}
	}
	e := s.loaded.Entries[seq]
	switch {
	case e == nil:
		s.needs.Entries = append(s.needs.Entries, seq)
		return &Entry{Message: blank, Seq: seq}
	case e.Lost && s.Run != nil && seq == s.Run.Turn[0]:
		return &Entry{Message: s.Run.Lead, Seq: seq, Lost: true}
	}
	return e
}

func (s *Session) entries(seqs []uint64) []*Entry {
	entries := make([]*Entry, len(seqs))
	for i, seq := range seqs {
		entries[i] = s.entry(seq)
	}
	return entries
}

// lookUp returns a loaded value, or notes that it is needed.
func lookUp[K comparable, V any](loaded map[K]V, key K, needed *[]K) (V, bool) {
	value, found := loaded[key]
	if !found {
		*needed = append(*needed, key)
	}
	return value, found
}

// record returns an id's record as it stands after the inputs so far.
func (s *Session) record(id string) *schema.Record {
	if r, written := s.effects.record(id); written {
		return r
	}
	r, _ := lookUp(s.loaded.Records, id, &s.needs.Records)
	if r == nil {
		s.fault = cmp.Or(s.fault, s.loaded.Err)
	}
	return r
}

// scan calls visit for each record of a page, and returns the cursor of the next.
func (s *Session) scan(cursor uint64, visit func(id string, r *schema.Record)) (next uint64) {
	scan, found := lookUp(s.loaded.Scans, cursor, &s.needs.Scans)
	if !found {
		return 0
	}
	s.effects.DropRecords = s.effects.DropRecords || scan.Damaged
	for _, id := range sortedKeys(scan.Records) {
		r, written := s.effects.record(id)
		switch {
		case written && r != nil:
			visit(id, r)
		case written:
		case scan.Records[id] == nil:
			s.putRecord(id, nil)
		default:
			visit(id, scan.Records[id])
		}
	}
	return scan.Next
}
