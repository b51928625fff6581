package session

import (
	"strings"

	"github.com/laneq/laneq/redisq/internal/schema"
)

// Salvage stands in for a session whose snapshot cannot be read. It can only be erased.
func Salvage(loaded *Loaded, retention *schema.Retention) *Session {
	s := Open(Stored{Snapshot: &schema.Snapshot{}}, loaded, retention)
	s.needs.WholeInbox = !loaded.WholeInbox
	for _, seq := range sortedKeys(loaded.Entries) {
		if e := loaded.Entries[seq]; !e.Lost {
			s.accept(e)
		}
	}
	s.effects.Reindex, s.effects.rebookTimer, s.effects.rebookExpiry = true, true, true
	return s
}

// Erase fences the run and begins to erase everything but the bare ids. From now on the
// session reads as erased; [Session.Resume] does the rest. It must be the only input of its commit.
func (s *Session) Erase() {
	e := &s.effects
	s.changed = true
	s.Erasure = &schema.Erasure{At: s.Clock, Rank: max(s.LastRank, s.Clock*1000+999)}
	s.LastRank, e.Deliveries = s.Erasure.Rank, nil
	for _, ending := range s.Endings {
		ending.Outcome = bare(ending.Outcome)
	}
	if run := s.Run; run != nil {
		members := s.members()
		s.orphanChildrenOfRun()
		s.end(&schema.Record{State: Aborted, Reason: reasonDeleted, Run: run.Id, Attempt: run.Attempt}, members)
		// The gateway hears that the run has ended, and nothing that the session held: not even its route.
		outcome := &schema.Delivery{Kind: DeliveryOutcome, Ids: idsOf(members), State: Aborted, Reason: reasonDeleted}
		s.deliver(&schema.Message{Deliver: run.Lead.Deliver}, run.Id, outcome)
		s.Run = nil
	}
	s.remove(Cancelled, reasonDeleted, s.allWaiting()...)
	s.schedule()

	// A chunk is skipped, so that even a reader who is up to date meets a gap.
	next := s.openChunk() + 2
	s.Log, e.Chunks, e.chunkBytes, e.logBytes = &schema.Log{First: next, Next: next, Mark: next}, nil, 0, 0
	e.DropLog, e.DropPayloads, e.DropStore, e.ClearInbox = true, true, true, len(s.Endings) == 0
	s.Override, s.Children, s.HasStore, s.LastTenant, s.Deleted = nil, nil, false, "", true
	s.erasePage()
	s.Clock++ // what comes next is not covered
}

func (s *Session) erasePage() {
	erasure := s.Erasure
	if !erasure.RecordsDone {
		erasure.Cursor = s.scan(erasure.Cursor, func(id string, r *schema.Record) {
			switch {
			case !s.isErased(r):
			case strings.HasPrefix(id, replyPrefix):
				s.putRecord(id, nil)
			case r.State != Waiting:
				s.putRecord(id, s.scrub(id, r))
			}
		})
		erasure.RecordsDone = erasure.Cursor == 0
	}
	if s.loaded.Outbox == nil {
		s.needs.Outbox = true
		return
	}
	purged := 0
	for _, parcel := range *s.loaded.Outbox {
		if parcel.Rank <= erasure.Rank {
			s.effects.Purged, purged = append(s.effects.Purged, parcel), purged+1
		}
	}
	if erasure.RecordsDone && (purged == 0 || len(*s.loaded.Outbox) < OutboxPage) {
		s.Erasure = nil
	}
}

// OutboxPage is how many of a session's pending deliveries, and of those set aside, are loaded at a time.
const OutboxPage = 64

func (s *Session) isErased(r *schema.Record) bool {
	return s.Erasure != nil && r.Accepted <= s.Erasure.At && r.Reason != reasonDeleted
}

func (s *Session) scrub(id string, r *schema.Record) *schema.Record {
	s.unindex(id, r)
	return bare(r)
}

// bare keeps only what tells that an id was used, and how it ended.
func bare(r *schema.Record) *schema.Record {
	return &schema.Record{
		State: r.State, Mode: r.Mode, Accepted: r.Accepted, Finished: r.Finished, Run: r.Run, Attempt: r.Attempt, Reason: reasonDeleted,
	}
}
