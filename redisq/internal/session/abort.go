package session

import (
	"slices"

	"github.com/laneq/laneq/redisq/internal/schema"
)

// A Requester is who asks for an abort.
type Requester struct {
	Name  string
	Admin bool
}

func (r Requester) may(owner string) bool { return r.Admin || owner == "" || owner == r.Name }

// An Abort is what an abort did.
type Abort struct {
	Forbidden bool
	Cancelled []string
	// Run is the run that was told to stop, and Stopped its messages.
	Run     int64
	Stopped []string
	// Children counts those of earlier runs that were told to stop.
	Children int
}

// AbortAll cancels the waiting messages, the run and the children that the requester may.
func (s *Session) AbortAll(r Requester) (result Abort) {
	hasWork := s.Unfinished > 0 || len(s.Children) > 0
	cancelled := slices.DeleteFunc(s.allWaiting(), func(e *Entry) bool { return !r.may(e.Owner) })
	s.remove(Cancelled, ReasonAborted, cancelled...)
	if s.Run != nil && r.may(s.Run.Lead.Owner) {
		result = s.abortRun(ReasonAborted, func(e *Entry) bool { return r.may(e.Owner) })
	}
	result.Cancelled = idsOf(cancelled)
	result.Children = s.orphan(func(c *schema.Child) bool { return r.may(c.Owner) })
	if result.Run == 0 && len(cancelled)+result.Children == 0 {
		return Abort{Forbidden: hasWork}
	}
	s.changed = true
	s.schedule()
	return result
}

func (s *Session) allWaiting() []*Entry {
	seqs := slices.AppendSeq(slices.Concat(s.Front, s.Folded), set(s.Backlog).all())
	slices.Sort(seqs)
	return s.entries(seqs)
}

// AbortMessage cancels a waiting message, or stops the run that has it.
func (s *Session) AbortMessage(id string, r Requester) Abort {
	return s.abortMessage(s.Status(id), r, ReasonAborted)
}

func (s *Session) abortMessage(status *schema.Record, r Requester, reason string) Abort {
	switch status.GetState() {
	case InRun:
		if !r.may(s.Run.Lead.Owner) {
			return Abort{Forbidden: true}
		}
		return s.abortRun(reason, func(e *Entry) bool { return e.Seq == status.Seq })
	case Waiting:
		e := s.entry(status.Seq)
		if !r.may(e.Owner) {
			return Abort{Forbidden: true}
		}
		s.changed = true
		s.remove(Cancelled, reason, e)
		s.schedule()
		return Abort{Cancelled: []string{e.Id}}
	}
	return Abort{}
}

// abortRun stops the run. The steers that the abort covers share its end, even if the handler hands them back.
func (s *Session) abortRun(reason string, covers func(*Entry) bool) Abort {
	members := s.members()
	for _, e := range members[set(s.Run.Turn).len():] {
		if covers(e) {
			s.Run.Pinned = set(s.Run.Pinned).with(e.Seq)
		}
	}
	result := Abort{Run: s.Run.Id, Stopped: idsOf(members)}
	s.stop(reason)
	return result
}

// stop tells the run to stop. Between attempts there is nobody to tell, and it ends here.
func (s *Session) stop(reason string) {
	s.changed = true
	if s.Run.Stop == "" {
		s.Run.Stop = reason
	}
	s.orphanChildrenOfRun()
	if s.Phase != Running {
		s.conclude(Aborted, reason, nil)
	}
}

// interrupt clears the way for a message that has just joined the front.
func (s *Session) interrupt(arrival *Entry) {
	sender := Requester{Name: arrival.Owner}
	superseded := slices.DeleteFunc(s.entries(s.Front), func(e *Entry) bool { return e == arrival || !sender.may(e.Owner) })
	s.remove(Superseded, ReasonInterrupted, superseded...)
	if s.Run != nil {
		s.stop(ReasonInterrupted)
	}
}
