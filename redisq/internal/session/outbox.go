package session

import "github.com/laneq/laneq/redisq/internal/schema"

// The kinds of delivery.
const (
	DeliveryOutcome = "outcome"
	DeliveryAnswer  = "answer"
	DeliveryQueued  = "queued"
	DeliveryStarted = "started"
	DeliveryPreview = "preview"
)

// A Parcel is a delivery and its place in the outbox.
type Parcel struct {
	Destination string
	// Rank orders a session's deliveries. It follows the time, so it rises even if the session is forgotten between two.
	Rank int64
	Run  int64
	// ID is set in a parcel that was read from Redis, and Delivery in a new one.
	ID       string
	Delivery *schema.Delivery
}

// deliver owes a message's destination, if it has one, a delivery.
func (s *Session) deliver(m *schema.Message, run int64, d *schema.Delivery) {
	if m.Deliver == "" {
		return
	}
	s.LastRank, d.Route, d.Created = max(s.LastRank+1, s.Clock*1000), m.Route, s.Clock
	s.effects.Deliveries = append(s.effects.Deliveries, Parcel{Destination: m.Deliver, Rank: s.LastRank, Run: run, Delivery: d})
}

// Preview offers the run's destination the reply so far, in place of a preview that it has not had yet.
func (s *Session) Preview(ids []string, reply *schema.Reply) {
	s.withdrawPreview()
	s.deliver(s.Run.Lead, s.Run.Id, &schema.Delivery{Kind: DeliveryPreview, Ids: ids, State: InRun, Reply: reply})
	s.changed, s.Run.Preview = true, s.LastRank
}

func (s *Session) withdrawPreview() {
	if run := s.Run; run.Preview != 0 {
		s.effects.Withdrawn = append(s.effects.Withdrawn, Parcel{Destination: run.Lead.Deliver, Rank: run.Preview, Run: run.Id})
	}
}
