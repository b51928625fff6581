package session

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/laneq/laneq/redisq/internal/schema"
)

// The reasons that the rules themselves give.
const (
	ReasonAborted       = "aborted"
	ReasonParentAborted = "parent_aborted"
	ReasonInterrupted   = "interrupted"
	ReasonStalled       = "stalled"
	reasonDeleted       = "deleted"
	reasonUnreadable    = "unreadable"
)

// An Outcome is how an attempt ended.
type Outcome struct {
	// State is the run's final state, or empty to ask for another attempt.
	State  string
	Reason string
	Reply  *schema.Reply
	// HandedBack has the taken steers that the agent never saw.
	HandedBack []uint64
	// Delay is the time until another attempt. With none, the run goes first in its lane.
	Delay int64
	// MaxFailures, if set, makes the attempt count as a failure.
	MaxFailures int
	// Cut says that the attempt was cut off, and nobody knows how far it got.
	Cut bool
}

// Finish ends the running attempt.
func (s *Session) Finish(o Outcome) {
	s.changed = true
	s.handBack(o.HandedBack)
	if o.State != "" {
		s.conclude(o.State, o.Reason, o.Reply)
	} else if !s.retry(o) {
		s.conclude(Failed, o.Reason, o.Reply)
	}
}

// Recover takes the session from a worker that has lost its lease. With no maxFailures, that counts as no failure.
func (s *Session) Recover(holder string, maxFailures int) {
	s.changed = true // a claim that started nothing still has the lock
	if s.Phase != Running || s.Run.Holder != holder {
		return
	}
	add(&s.effects.Totals, "recovered", 1)
	if o := (Outcome{Reason: "worker_lost", MaxFailures: maxFailures, Cut: true}); !s.retry(o) {
		s.conclude(Failed, o.Reason, s.streamed())
	}
}

// retry leaves the run for another attempt, unless it was stopped or may not go on.
func (s *Session) retry(o Outcome) bool {
	run, members := s.Run, s.members()
	if o.MaxFailures > 0 {
		run.Failures++
	}
	exhausted := o.MaxFailures > 0 && int(run.Failures) >= o.MaxFailures
	mustNotRepeat := o.Cut && slices.ContainsFunc(members, func(e *Entry) bool { return e.OnLost == "fail" })
	if run.Stop != "" || exhausted || mustNotRepeat {
		return false
	}
	s.logRun(&schema.Event{Type: EventRetrying, Ids: idsOf(members), Reason: o.Reason})
	add(&s.effects.Totals, "retried", 1)
	run.Holder, run.Closed, run.Activity, run.Progress, run.Finding = "", false, "", 0, nil
	s.First, s.Vital = o.Delay == 0, true
	if o.Delay > 0 {
		s.enterUntil(Retry, s.Clock+o.Delay)
	} else {
		s.enter(Ready)
	}
	return true
}

// maxInlineReply keeps a record small enough to be read with many others.
const maxInlineReply = 8 << 10

// conclude ends the run and schedules the next turn. A stop that was recorded first overrules the outcome.
func (s *Session) conclude(state, reason string, reply *schema.Reply) {
	run := s.Run
	switch {
	case run.Stop == ReasonStalled:
		state, reason = TimedOut, run.Stop
	case run.Stop != "":
		state, reason = Aborted, run.Stop
	case state == TimedOut:
		s.orphanChildrenOfRun()
	}
	members, size := s.members(), int64(proto.Size(reply))
	outcome := &schema.Record{State: state, Reason: reason, Run: run.Id, Attempt: run.Attempt, Dead: state == Failed}
	if size > maxInlineReply || size > 0 && len(members) > 1 {
		outcome.ReplyBytes = size
		s.storeReply(run.Id, reply, size)
	} else if size > 0 {
		outcome.Reply = reply
	}
	ids := idsOf(members)
	if run.Kind == TurnSummary {
		summarized, inTurn := proto.CloneOf(outcome), set(run.Turn).len()
		summarized.Summarized = true
		s.end(summarized, members[:inTurn])
		members = members[inTurn:]
	}
	s.end(outcome, members)
	s.logRun(&schema.Event{Type: EventFinished, Ids: ids, State: state, Reason: reason, ReplyBytes: size})
	s.withdrawPreview()
	s.deliver(run.Lead, run.Id, &schema.Delivery{Kind: DeliveryOutcome, Ids: ids, State: state, Reason: reason, Reply: reply})
	s.retireDeltas()
	s.Run = nil
	s.schedule()
}

// remove ends waiting messages that never ran. The caller updates the schedule.
func (s *Session) remove(state, reason string, entries ...*Entry) {
	for _, e := range entries {
		s.unlist(e.Seq)
	}
	s.end(&schema.Record{State: state, Reason: reason}, entries)
}

// One commit settles at most a page of messages, and stops early once it has copied so many bytes of dead letters.
const (
	page           = 128
	maxLetterBytes = 1 << 20
)

// end gives messages their final state. Those that do not fit in this commit are settled by later ones.
func (s *Session) end(outcome *schema.Record, entries []*Entry) {
	outcome.Finished = s.Clock
	var rest set
	for _, e := range entries {
		s.Unfinished, s.Bytes = s.Unfinished-1, s.Bytes-int64(e.Size)
		add(&s.effects.Totals, outcome.State, 1)
		if e.Lane != "" {
			add(&s.effects.Depths, e.Lane, -1)
		} else {
			add(&s.effects.Depths, s.Lane, -1) // a guess, for one that is lost
		}
		if s.maySettle() {
			s.settle(outcome, e)
		} else {
			rest = rest.with(e.Seq)
		}
	}
	if s.Unfinished == 0 {
		s.Bytes = 0 // the size of a lost message is unknown
	}
	if len(rest) > 0 {
		s.Endings = append(s.Endings, &schema.Ending{Seqs: rest, Outcome: outcome})
	}
}

func (s *Session) maySettle() bool {
	return s.effects.settled < page && s.effects.letterBytes < maxLetterBytes
}

// settle writes down a message's end, and removes it from the inbox.
func (s *Session) settle(outcome *schema.Record, e *Entry) {
	s.effects.settled++
	s.effects.Removed = append(s.effects.Removed, e.Seq)
	if e.Id == "" {
		return // it is lost, and a sweep will find its record
	}
	r := concluded(&schema.Record{Mode: e.Mode, Seq: e.Seq, Accepted: e.At, Chunk: e.Chunk, Task: taskOf(e.Message)}, outcome)
	r.Dead = r.Dead && !e.Lost
	s.effects.Ended = append(s.effects.Ended, e.Id)
	if e.Parent != nil {
		s.send(ChildEnded, e.Parent.Session, e.Id)
	}
	switch {
	case outcome.Reason == reasonDeleted:
		r = s.scrub(e.Id, r)
	case r.Dead:
		s.DeadLetters, s.effects.letterBytes = s.DeadLetters+1, s.effects.letterBytes+e.Size
		write(&s.effects.Letters, e.Id, e.Message)
	case r.Run == 0:
		ids := []string{e.Id}
		s.log(&schema.Event{Type: EventRemoved, Ids: ids, State: r.State, Reason: r.Reason})
		s.deliver(e.Message, 0, &schema.Delivery{Kind: DeliveryOutcome, Ids: ids, State: r.State, Reason: r.Reason})
	}
	s.putRecord(e.Id, r)
}

// Unsettled reports whether [Session.Resume] has anything to do.
func (s *Session) Unsettled() bool { return len(s.Endings) > 0 || s.Erasure != nil }

// Resume does the next page of what was too large for one commit.
func (s *Session) Resume() {
	s.changed = s.changed || s.Unsettled()
	for len(s.Endings) > 0 && s.maySettle() {
		ending := s.Endings[0]
		seq := ending.Seqs[0]
		s.settle(ending.Outcome, s.entry(seq))
		if ending.Seqs = set(ending.Seqs).without(seq); len(ending.Seqs) == 0 {
			s.Endings = s.Endings[1:]
		}
	}
	if s.Erasure != nil {
		s.erasePage()
	}
}
