package redisq

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/laneq/laneq/redisq/internal/store"
)

// DeliveryKind says what a [Delivery] reports.
type DeliveryKind string

// Outcomes and answers are always delivered. The others come only if asked for, and are skipped once stale.
const (
	DeliveryOutcome DeliveryKind = "outcome" // a run ended, or a message ended without running
	DeliveryAnswer  DeliveryKind = "answer"  // a chat command's answer, in Reply
	DeliveryQueued  DeliveryKind = "queued"  // a message was accepted
	DeliveryStarted DeliveryKind = "started" // an attempt began
	DeliveryPreview DeliveryKind = "preview" // the whole reply so far
)

// A Delivery is an entry in a destination's outbox.
type Delivery struct {
	// ID is the same in every attempt, so a receiver can drop repeats.
	ID                          string
	Kind                        DeliveryKind
	Destination, Session, RunID string
	MessageIDs                  []string
	Route                       Route
	State                       State
	Reason                      string
	Reply                       *Reply
	// Segment is the number of the reply's last segment.
	Segment int
	// Memo is what the receiver last returned for an earlier delivery of this run.
	Memo    string
	Attempt int
	Created time.Time
	// SetAside says that the delivery was given up, and waits for an operator.
	SetAside  bool
	LastError string
}

func (q *Queue) deliveryOf(stored *store.Delivery) Delivery {
	e := stored.Delivery
	d := Delivery{
		ID: stored.ID, Kind: DeliveryKind(e.Kind), Destination: stored.Destination, Session: stored.Session,
		RunID: q.runID(stored.Session, stored.Run), MessageIDs: e.Ids, Route: routeOf(e.Route), State: State(e.State), Reason: e.Reason,
		Memo: stored.Memo, Attempt: stored.Attempts, Created: timeOf(e.Created),
		SetAside: stored.Trouble.SetAside, LastError: stored.Trouble.Error,
	}
	if e.Reply != nil || d.Kind == DeliveryOutcome && d.RunID != "" {
		d.Reply = replyOf(e.Reply)
		d.Segment = max(len(d.Reply.Segments)-1, 0)
	}
	return d
}

// An OutboxFilter narrows a list of deliveries. Unset fields let all through.
type OutboxFilter struct {
	Destination, Session string
	// SetAside keeps only the deliveries that were given up.
	SetAside bool
}

// Outbox lists undelivered entries: those set aside, then the pending ones.
func (q *Queue) Outbox(ctx context.Context, filter OutboxFilter, req PageRequest) (Page[Delivery], error) {
	indexes := []store.Index{store.Deliveries(true, filter.Session)}
	if !filter.SetAside {
		indexes = append(indexes, store.Deliveries(false, filter.Session))
	}
	return listing[Delivery]{
		shards: q.shardsFor(filter.Session), indexes: indexes,
		size: func(d *Delivery) int { return d.Reply.size() },
		begin: func(s *store.Shard, ref store.Ref) func() (*Delivery, error) {
			if !matches(filter.Destination, ref.Destination) {
				return nil
			}
			wait := s.StartDelivery(ctx, ref.ID)
			return func() (*Delivery, error) {
				stored, err := wait()
				if stored == nil {
					return nil, err
				}
				return new(q.deliveryOf(stored)), nil
			}
		},
	}.page(ctx, req)
}

// ResendDelivery puts a delivery that was set aside back in its outbox. It returns [ErrNotFound] for an unknown id.
func (q *Queue) ResendDelivery(ctx context.Context, id string) error {
	return q.changeDelivery(ctx, id, (*store.Delivery).Resend)
}

// PurgeDelivery erases an undelivered entry. It returns [ErrNotFound] for an unknown id.
func (q *Queue) PurgeDelivery(ctx context.Context, id string) error {
	return q.changeDelivery(ctx, id, (*store.Delivery).Purge)
}

func (q *Queue) changeDelivery(ctx context.Context, id string, change func(*store.Delivery, context.Context) (bool, error)) error {
	for {
		stored, err := q.store.Delivery(ctx, id)
		if stored == nil {
			return cmp.Or(err, fmt.Errorf("delivery %.60q: %w", id, ErrNotFound))
		}
		if changed, err := change(stored, ctx); changed || err != nil {
			return err
		}
	}
}
