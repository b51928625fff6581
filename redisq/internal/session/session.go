// Package session has the rules of a session, as a pure state machine.
//
// [Open] rebuilds a session from what is stored. Each exported method is then an
// input, and [Session.Commit] gives the next snapshot and the effects. Nothing
// here does I/O, reads a clock or draws a random number, so every process gets
// the same state from the same data.
//
// A session holds only the numbers of its messages. When an input needs data
// that is not in [Loaded], it goes on with a blank and notes the lack in
// [Session.Needs]. The caller then loads that, opens the session again and
// repeats the input.
package session

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/laneq/laneq/redisq/internal/schema"
)

// Rules is the version of this package's rules. A process leaves alone a session that needs a later one.
const Rules = 1

// The phases of a session.
const (
	Idle     = ""         // nothing is unfinished
	Debounce = "debounce" // the next turn waits for quiet, on a timer
	Retry    = "retry"    // the run waits for its next attempt, on a timer
	Ready    = "ready"    // in its lane's ready queue
	Running  = "running"  // locked by the attempt that holds the fence
)

// transitions lists the phases that may follow each phase.
var transitions = map[string][]string{
	Idle:     {Ready},
	Debounce: {Idle, Ready, Running},
	Retry:    {Idle, Debounce, Ready},
	Ready:    {Idle, Debounce, Running},
	Running:  {Idle, Debounce, Ready, Retry},
}

// The states of a message.
const (
	Waiting    = "waiting"
	InRun      = "running"
	Completed  = "completed"
	Failed     = "failed"
	TimedOut   = "timed_out"
	Aborted    = "aborted"
	Cancelled  = "cancelled"
	Superseded = "superseded"
	Dropped    = "dropped"
)

// Stored is a session as Redis has it.
type Stored struct {
	Snapshot *schema.Snapshot
	// Unseen counts the messages that were appended after the snapshot.
	Unseen int
	// Claim is set if a worker has claimed the session since.
	Claim *Claim
}

// A Claim is the stamp that a worker leaves on a session as it takes its lock.
type Claim struct {
	Holder string
	// Micros is the time. No two claims on a shard share one, so it also serves as the fence.
	Micros int64
	// Unseen is how many of the unseen messages had come by then.
	Unseen int
}

// A Session is one session's state, with the effects of its inputs since the last commit.
type Session struct {
	*schema.Snapshot
	// Retention is the fleet's.
	Retention *schema.Retention

	loaded  *Loaded
	needs   Needs
	fault   error
	effects Effects
	changed bool
}

// Open replays what has happened since the snapshot, each thing at its own time.
func Open(stored Stored, loaded *Loaded, retention *schema.Retention) *Session {
	s := &Session{Snapshot: stored.Snapshot, Retention: retention, loaded: loaded}
	if s.Log == nil {
		s.Log = &schema.Log{}
	}
	for folded := 0; ; folded++ {
		if stored.Claim != nil && stored.Claim.Unseen == folded {
			s.claim(*stored.Claim)
		}
		if folded == stored.Unseen {
			return s
		}
		entry := s.entry(s.LastSeq + 1)
		s.Advance(entry.At)
		s.accept(entry)
		s.schedule()
	}
}

// Advance tells the session the time. Its clock never goes back.
func (s *Session) Advance(now int64) { s.Clock = max(s.Clock, now) }

// Changed reports whether an input has done anything that must be committed.
// What [Open] replayed need not be, since anyone can replay it again.
func (s *Session) Changed() bool { return s.changed }

// Touch asks for a commit even if nothing else does.
func (s *Session) Touch() { s.changed = true }

// Flush asks for a commit if [Open] has replayed anything.
func (s *Session) Flush() { s.changed = s.changed || len(s.effects.Chunks) > 0 }

func (s *Session) enter(phase string) {
	if phase == s.Phase {
		return
	}
	if !slices.Contains(transitions[s.Phase], phase) && s.needs.None() {
		panic(fmt.Sprintf("a session cannot go from the phase %q to %q", s.Phase, phase))
	}
	s.Phase, s.Since, s.Due = phase, s.Clock, 0
}

func (s *Session) enterUntil(phase string, due int64) {
	s.enter(phase)
	s.Due = due
}

// maxWindows is how many debounce windows a message can be held for.
const maxWindows = 10

// quietAt returns when the session will have been quiet for long enough to release a message.
func (s *Session) quietAt(e *Entry) int64 {
	return min(s.Accepted+e.Debounce, e.At+e.Debounce*maxWindows)
}

// next returns the first message of the next turn and when it is due: whatever is in front, then a summary, then the oldest.
func (s *Session) next() (e *Entry, due int64) {
	for s.Unfinished > 0 {
		switch {
		case len(s.Front) > 0:
			e, due = s.entry(s.Front[0]), 0
		case len(s.Folded) > 0:
			e = s.entry(s.Folded[0])
			due = s.quietAt(e)
		default:
			e = s.entry(s.Backlog[0])
			due = s.quietAt(e)
		}
		if !e.Lost {
			return e, due
		}
		s.remove(Failed, reasonUnreadable, e)
	}
	return nil, 0
}

// schedule puts a session that has no run where its next turn belongs. It follows any change to what is waiting.
func (s *Session) schedule() {
	if s.Run != nil {
		return
	}
	s.First = s.First && s.Phase == Ready
	if s.Alike && len(s.Backlog) > 0 && len(s.Front)+len(s.Folded) == 0 && s.Accepted+s.Window <= s.Clock {
		s.Vital = false
		s.enter(Ready)
		return
	}
	e, due := s.next()
	if e == nil {
		s.enter(Idle)
		s.Lane, s.Tenant, s.First, s.Vital, s.Alike, s.Window = "", "", false, false, false, 0
		return
	}
	s.Alike = s.Alike && e.Lane == s.Lane && e.Tenant == s.Tenant
	s.Lane, s.Tenant, s.Vital = e.Lane, e.Tenant, e.Parent != nil
	if due > s.Clock {
		s.enterUntil(Debounce, due)
	} else {
		s.enter(Ready)
	}
}

// Tick is the session's timer. It returns the news that is owed to other sessions.
func (s *Session) Tick() []*schema.Outgoing {
	s.changed, s.effects.rebookTimer = true, true
	if s.Phase == Retry && s.Due <= s.Clock {
		s.enter(Ready)
	}
	s.schedule()
	s.Resume()
	return slices.Clone(s.Outgoing[:min(len(s.Outgoing), page)])
}

// WaitingCount counts the unfinished messages that are not in the run.
func (s *Session) WaitingCount() int { return len(s.Front) + len(s.Folded) + set(s.Backlog).len() }

// Upcoming returns the first waiting messages in the order in which they would run, within a count and a size.
func (s *Session) Upcoming(count, bytes int) (entries []*Entry) {
	for _, seq := range slices.Concat(s.Front, s.Folded, set(s.Backlog).first(count)) {
		if len(entries) == count || bytes <= 0 {
			break
		}
		e := s.entry(seq)
		entries, bytes = append(entries, e), bytes-cmp.Or(e.Size, int(s.Bytes/s.Unfinished))
	}
	return entries
}
