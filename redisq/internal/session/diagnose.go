package session

import (
	"cmp"

	"github.com/laneq/laneq/redisq/internal/schema"
)

// A Finding is what a watchdog has concluded about an attempt.
type Finding struct {
	// Fence and Progress are as the watchdog read them.
	Fence, Progress int64
	Class, Text     string
	Pause           int64
	Abort           bool
}

// Progress returns the last sign of life from the run's attempt.
func (s *Session) Progress() int64 { return cmp.Or(s.Run.Progress, s.Since) }

// Report logs a finding, unless the same was said lately or the run has moved on since the watchdog read it.
// Progress does not outdate a finding about a run that is making progress.
func (s *Session) Report(f Finding) bool {
	if s.Phase != Running || s.Run.Fence != f.Fence || s.Run.Stop != "" {
		return false
	}
	if s.Progress() != f.Progress && (f.Abort || f.Class != "session.long_running") {
		return false
	}
	if last := s.Run.Finding; last.GetClass() == f.Class {
		if last.GetQuietUntil() > s.Clock && !f.Abort {
			return false
		}
		f.Pause = last.GetPause() * 2
	}
	s.Run.Finding = &schema.Finding{Class: f.Class, Pause: f.Pause, QuietUntil: s.Clock + f.Pause}
	s.announce(f.Class, f.Text)
	if f.Abort {
		s.stop(ReasonStalled)
	}
	return true
}

func (s *Session) announce(class, text string) {
	s.changed = true
	event := &schema.Event{Type: EventDiagnostic, Reason: class, Text: text}
	if s.Run != nil {
		event.Ids, event.Run, event.Attempt = []string{s.Run.Lead.Id}, s.Run.Id, s.Run.Attempt
	}
	s.log(event)
	add(&s.effects.Totals, class, 1)
}

// A Repair says what was wrong, if anything, and names any worker that had the lock and no longer exists.
type Repair struct{ Fault, LostHolder string }

// Repair mends a session that the shard's indexes have lost.
func (s *Session) Repair(maxFailures int) Repair {
	var fault, lostHolder string
	indexes, holder := s.loaded.Indexes, s.Run.GetHolder()
	switch {
	case indexes == nil:
		s.needs.Indexes = true
		return Repair{}
	case holder != "" && !indexes.HolderListed:
		fault, lostHolder = "the session is locked by a worker that no longer exists", holder
	case indexes.Holder != holder && !indexes.HolderListed, holder != "" && indexes.Holder != holder:
		fault = "the lock does not match the run"
	case s.Phase == Ready && !indexes.Queued:
		fault, s.First = "the session is ready but not in its queue", true
	case s.Phase == Retry && !indexes.Timed, s.Phase == Debounce && !indexes.Timed && !indexes.Queued:
		fault = "the session is waiting but has no timer"
	default:
		return Repair{}
	}
	s.effects.Reindex, s.effects.rebookTimer = true, true
	s.announce("session.stuck", fault)
	if lostHolder != "" {
		s.Recover(lostHolder, maxFailures)
	}
	return Repair{fault, lostHolder}
}
