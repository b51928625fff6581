package session

import (
	"cmp"
	"maps"
	"slices"

	"github.com/laneq/laneq/redisq/internal/schema"
)

// Effects is all that a commit writes beside the snapshot.
type Effects struct {
	// Appended and Removed change the inbox. With ClearInbox nothing is left in it.
	Appended   []*Entry
	Removed    []uint64
	ClearInbox bool

	// A nil value deletes. Later writes go over earlier ones.
	Records []Write[string, *schema.Record]
	Letters []Write[string, *schema.Message]
	Replies []Write[int64, *schema.Reply]
	Values  []Write[string, string]
	// Tasks has the time of each id to list, or zero.
	Tasks []Write[string, int64]

	// Rewritten chunks keep their places. Chunks are added, and with TrimLog those before the log's first are removed.
	Rewritten []Write[uint64, *schema.Chunk]
	Chunks    []*schema.Chunk
	TrimLog   bool

	// Withdrawn deliveries go unless they have been tried, and Purged ones in any case.
	Deliveries, Withdrawn, Purged []Parcel

	// These come before all other writes.
	DropLog, DropRecords, DropPayloads, DropStore bool
	// Forget says that nothing of the session is left to keep.
	Forget bool

	// Depths changes the lanes' counts of unfinished messages, and Totals the fleet's counters.
	Depths, Totals []Write[string, int]
	// Ended has the ids that reached their final states.
	Ended []string

	// BookTimer and BookExpiry say that the snapshot's scores are new. Sooner says that workers must hear of the timer.
	BookTimer, BookExpiry, Sooner bool
	// Reindex says that the indexes may not have the session where its last commit put it.
	Reindex bool

	rebookTimer, rebookExpiry bool
	chunkBytes, logBytes      int
	settled, letterBytes      int
}

// A Write gives a key a value.
type Write[K, V any] struct {
	Key   K
	Value V
}

func write[K, V any](writes *[]Write[K, V], key K, value V) {
	*writes = append(*writes, Write[K, V]{key, value})
}

func add(counts *[]Write[string, int], name string, amount int) {
	for i := range *counts {
		if (*counts)[i].Key == name {
			(*counts)[i].Value += amount
			return
		}
	}
	write(counts, name, amount)
}

func (e *Effects) record(id string) (r *schema.Record, written bool) {
	for _, w := range slices.Backward(e.Records) {
		if w.Key == id {
			return w.Value, true
		}
	}
	return nil, false
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

// choreBackup is how long unfinished chores wait for a worker, in case whoever began them has died.
const choreBackup = 2000

// Commit ends a series of inputs. The caller must store the snapshot and the effects together
// and call [Session.Committed], or else discard the session.
func (s *Session) Commit() *Effects {
	e := &s.effects
	if s.Run != nil && s.Run.Lead.Mode != "" {
		s.Run.Lead = envelope(s.Run.Lead)
	}
	s.closeLog()
	e.ClearInbox = len(e.Removed) > 0 && s.Unfinished == 0 && len(s.Endings) == 0 || e.ClearInbox

	timer := s.Due
	if len(s.Outgoing) > 0 && !e.rebookTimer {
		timer = earlier(timer, s.Clock)
	} else if len(s.Outgoing) > 0 || s.Unsettled() {
		timer = earlier(timer, s.Clock+choreBackup)
	}
	if timer != s.Timer || e.rebookTimer {
		e.BookTimer, e.Sooner = true, timer != 0 && (s.Timer == 0 || timer < s.Timer || e.rebookTimer)
		s.Timer = timer
	}

	expiry := s.nextExpiry()
	e.Forget = expiry == 0 && timer == 0 && s.Unfinished == 0 && !s.hasLastingThings()
	if !e.rebookExpiry && !e.Forget {
		expiry = earlier(expiry, s.Expiry)
	}
	e.BookExpiry, s.Expiry = expiry != s.Expiry || e.rebookExpiry, expiry
	return e
}

// Committed lets the session go on to further inputs.
func (s *Session) Committed() { s.effects, s.changed = Effects{}, false }

// earlier takes zero for never.
func earlier(a, b int64) int64 {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}
