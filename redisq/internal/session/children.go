package session

import (
	"slices"

	"github.com/laneq/laneq/redisq/internal/schema"
)

// The kinds of news between a parent's session and a child's, which may be on different shards.
const (
	ParentAborted = "parent_aborted"
	ChildEnded    = "child_ended"
)

// Adopt notes a child before it is sent, so that no abort can miss it. It reports false if the run has been stopped.
func (s *Session) Adopt(session, id string) bool {
	if s.Run.Stop != "" {
		return false
	}
	s.Disown(session, id)
	s.changed = true
	s.Children = append(s.Children, &schema.Child{Session: session, Id: id, Run: s.Run.Id, Owner: s.Run.Lead.Owner})
	return true
}

// Disown forgets a child that has ended, or was never accepted.
func (s *Session) Disown(session, id string) {
	before := len(s.Children)
	s.Children = slices.DeleteFunc(s.Children, func(c *schema.Child) bool { return c.Session == session && c.Id == id })
	s.changed = s.changed || len(s.Children) < before
}

// orphan has the chosen children aborted, and counts them.
func (s *Session) orphan(chosen func(*schema.Child) bool) (count int) {
	s.Children = slices.DeleteFunc(s.Children, func(c *schema.Child) bool {
		if !chosen(c) {
			return false
		}
		s.send(ParentAborted, c.Session, c.Id)
		count++
		return true
	})
	return count
}

func (s *Session) orphanChildrenOfRun() {
	s.orphan(func(c *schema.Child) bool { return c.Run == s.Run.Id })
}

func (s *Session) send(kind, session, id string) {
	s.Outgoing = append(s.Outgoing, &schema.Outgoing{Kind: kind, Session: session, Id: id})
}

// Hear takes in another session's news. Hearing it twice changes nothing.
func (s *Session) Hear(from string, news *schema.Outgoing) {
	if news.Kind == ChildEnded {
		s.Disown(from, news.Id)
		return
	}
	// The child is aborted as its owner would, since it may have steered someone else's run.
	switch status := s.Status(news.Id); {
	case s.fault != nil:
	case status == nil: // it has not arrived yet, and will find its id taken
		s.putFinal(news.Id, &schema.Record{State: Cancelled, Reason: ReasonParentAborted})
	case status.Finished == 0:
		s.abortMessage(status, Requester{Name: s.entry(status.Seq).Owner}, ReasonParentAborted)
	}
}

// Told forgets news that its sessions have heard.
func (s *Session) Told(heard []*schema.Outgoing) {
	s.changed = true
	s.Outgoing = slices.DeleteFunc(s.Outgoing, func(news *schema.Outgoing) bool {
		return slices.ContainsFunc(heard, func(other *schema.Outgoing) bool {
			return other.Kind == news.Kind && other.Session == news.Session && other.Id == news.Id
		})
	})
}
