package session

import (
	"math"
	"slices"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq/internal/schema"
)

func steers(m *schema.Message) bool {
	mode := modes.Mode(m.Mode)
	return mode == modes.Steer || mode == modes.Queue || mode == modes.SteerBacklog
}

func sameRoute(a, b *schema.Route) bool {
	return a.GetChannel() == b.GetChannel() && a.GetAccount() == b.GetAccount() && a.GetTo() == b.GetTo() && a.GetThread() == b.GetThread()
}

// compatible reports whether two messages may share a run.
func compatible(a, b *schema.Message) bool {
	return sameRoute(a.Route, b.Route) && a.Lane == b.Lane && a.Scope == b.Scope && a.Deliver == b.Deliver && a.Tenant == b.Tenant
}

// AcceptsSteering reports whether an attempt is running that takes steers.
func (s *Session) AcceptsSteering() bool {
	return s.Phase == Running && !s.Run.Closed && s.Run.Stop == ""
}

// MayHaveOffers reports whether a boundary could take anything.
func (s *Session) MayHaveOffers() bool { return s.AcceptsSteering() && len(s.Steerable) > 0 }

func (s *Session) canSteer(m *schema.Message) bool {
	return s.AcceptsSteering() && compatible(s.Run.Lead, m)
}

// offers returns up to limit of the steers on offer, in order. An earlier steer of the
// run's route that cannot join the run blocks those after it, and only a tell passes it.
func (s *Session) offers(limit int) (offers []*Entry, blocked bool) {
	if !s.AcceptsSteering() {
		return nil, false
	}
	for seq := range set(s.Steerable).all() {
		if len(offers) == limit || blocked && len(s.Tells) == 0 {
			break
		}
		isTell := slices.Contains(s.Tells, seq)
		if blocked && !isTell {
			continue
		}
		switch e := s.entry(seq); {
		case e.Message == blank || e.Lost || !sameRoute(e.Route, s.Run.Lead.Route):
		case compatible(s.Run.Lead, e.Message) && !slices.Contains(s.Folded, seq):
			offers = append(offers, e)
		default:
			blocked = true
		}
	}
	return offers, blocked
}

// Taken is the result of a boundary.
type Taken struct {
	Entries []*Entry
	// Wait is the time until the session is quiet, if that is what kept an offer from being taken.
	Wait int64
}

// Take is the run's boundary. It takes the offers before a second message in queue mode, and every tell.
// With settle, it takes nothing until the session is quiet.
func (s *Session) Take(nextSegment int, settle bool) Taken {
	var taken []*Entry
	offers, _ := s.offers(math.MaxInt)
	queued := 0
	for _, e := range offers {
		if e.Mode == string(modes.Queue) {
			queued++
		}
		if queued <= 1 || slices.Contains(s.Tells, e.Seq) {
			taken = append(taken, e)
		}
	}
	if len(taken) == 0 {
		return Taken{}
	}
	if wait := s.quietAt(taken[0]) - s.Clock; settle && wait > 0 {
		return Taken{Wait: wait}
	}
	for _, e := range taken {
		s.unlist(e.Seq)
		s.Run.Steers = append(s.Run.Steers, e.Seq)
		if e.Mode == string(modes.SteerBacklog) {
			s.Backlog, s.Run.Copies = set(s.Backlog).with(e.Seq), set(s.Run.Copies).with(e.Seq)
		}
	}
	s.changed, s.Run.Progress = true, s.Clock
	s.logRun(&schema.Event{Type: EventSteered, Ids: idsOf(taken), Segment: int32(nextSegment)})
	add(&s.effects.Totals, "steered", len(taken))
	return Taken{Entries: taken}
}

// AcceptSteering says whether messages are offered to this attempt.
func (s *Session) AcceptSteering(accept bool) { s.changed, s.Run.Closed = true, !accept }

// handBack makes taken steers waiting messages again, unless an abort has covered them.
func (s *Session) handBack(seqs []uint64) {
	run := s.Run
	var returned set
	for _, seq := range seqs {
		returned = returned.with(seq)
	}
	run.Steers = slices.DeleteFunc(run.Steers, func(seq uint64) bool {
		switch {
		case !returned.has(seq) || set(run.Pinned).has(seq):
			return false
		case !set(run.Copies).has(seq):
			s.wait(s.entry(seq))
		case s.isWaiting(seq):
			s.Steerable = set(s.Steerable).with(seq)
		}
		run.Copies = set(run.Copies).without(seq)
		return true
	})
}
