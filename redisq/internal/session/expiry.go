package session

import (
	"slices"

	"github.com/laneq/laneq/redisq/internal/schema"
)

// nextExpiry returns when the session next has something to expire, or zero.
func (s *Session) nextExpiry() (due int64) {
	after := func(since, period int64) {
		if since != 0 {
			due = earlier(due, since+period)
		}
	}
	after(s.Log.Deltas.GetEnded(), s.Retention.Deltas)
	after(s.Log.Oldest, s.Retention.Events)
	after(s.OldestRecord, s.Retention.Messages)
	if s.SweepCursor != 0 {
		after(s.Clock, 0)
	}
	if s.HasStore && s.Phase == Idle && s.Retention.Conversations != 0 {
		after(s.Since, s.Retention.Conversations)
	}
	return due
}

func (s *Session) hasLastingThings() bool {
	return s.Override != nil || s.DeadLetters > 0 || s.HasStore
}

// Expire removes a bounded amount of what has outlived its retention.
func (s *Session) Expire() {
	s.changed, s.effects.rebookExpiry = true, true
	s.expireEvents()
	s.expireDeltas()
	s.expireRecords()
	if !s.HasStore || s.Phase != Idle {
		return
	}
	switch kept := s.Retention.Conversations; {
	case kept != 0 && s.Since+kept <= s.Clock:
		s.HasStore, s.effects.DropStore = false, true
	case s.nextExpiry() != 0:
	case s.loaded.HasStore == nil:
		s.needs.HasStore = true
	default:
		s.HasStore = *s.loaded.HasStore // its runs may have deleted all that they saved
	}
}

// withSlack puts off the next expiry, so that a busy session is swept a few times per period and not once per message.
func (s *Session) withSlack(oldest, period int64) int64 { return max(oldest, s.Clock-period+period/8) }

func (s *Session) expireEvents() {
	log, period := s.Log, s.Retention.Events
	if log.Oldest == 0 || log.Oldest+period > s.Clock {
		return
	}
	if log.Last+period <= s.Clock {
		s.trimLog(log.Next)
		log.Oldest = 0
		return
	}
	for last := min(log.First+ChunkPage, log.Next); log.First < last; s.trimLog(log.First + 1) {
		if chunk, _ := s.chunk(log.First); chunk != nil && lastTime(chunk)+period > s.Clock {
			log.Oldest = s.withSlack(lastTime(chunk), period)
			return
		}
	}
}

// retireDeltas books the trimming of a run's deltas, which its reply now stands for.
func (s *Session) retireDeltas() {
	if d := s.Log.Deltas; d != nil {
		if d.Latest = s.openChunk() + 1; d.Ended == 0 {
			d.To, d.Ended = d.Latest, s.Clock
		}
	}
}

func (s *Session) expireDeltas() {
	d := s.Log.Deltas
	if d.GetEnded() == 0 || d.Ended+s.Retention.Deltas > s.Clock {
		return
	}
	d.From = max(d.From, s.Log.First)
	for last := min(d.To, d.From+ChunkPage, s.Log.Next); d.From < last; d.From++ {
		chunk, _ := s.chunk(d.From)
		if isDelta := func(e *schema.Event) bool { return e.Type == EventDelta }; slices.ContainsFunc(chunk.GetEvents(), isDelta) {
			trimmed := &schema.Chunk{Previous: chunk.Previous, Events: slices.Clone(chunk.Events)}
			for i, event := range trimmed.Events {
				if isDelta(event) {
					trimmed.Events[i] = &schema.Event{At: event.At}
				}
			}
			write(&s.effects.Rewritten, d.From, trimmed)
		}
	}
	switch {
	case d.From < d.To:
	case d.Latest > d.To:
		d.To, d.Ended = d.Latest, s.Clock
	case s.Run != nil:
		d.Ended = 0
	default:
		s.Log.Deltas = nil
	}
}

func (s *Session) expireRecords() {
	period := s.Retention.Messages
	if s.SweepCursor == 0 {
		if s.OldestRecord == 0 || s.OldestRecord+period > s.Clock {
			return
		}
		s.OldestRecord = 0
	}
	s.SweepCursor = s.scan(s.SweepCursor, func(id string, stored *schema.Record) {
		r := stored
		if r.State == Waiting {
			r = s.progress(r)
		}
		if s.hasExpired(r) {
			s.deleteRecord(id, stored)
		} else if canExpire(r) {
			s.OldestRecord = earlier(s.OldestRecord, s.withSlack(r.Finished, period))
		}
	})
}
