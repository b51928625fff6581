package redisq

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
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

	number string
	since  time.Time // when it last entered the outbox
}

// storedDelivery is an entry as lua/outbox.lua writes it.
type storedDelivery struct {
	Number, Kind, Destination, Session, Run, IDs, Route string
	State, Reason, Memo, Attempt, Created, Since, Error string
	Aside                                               bool
}

func decodeDelivery(s *shard, entry, payload string) (Delivery, error) {
	var e storedDelivery
	if err := json.Unmarshal([]byte(entry), &e); err != nil {
		return Delivery{}, fmt.Errorf("outbox entry: %w", err)
	}
	d := Delivery{
		ID:   fmt.Sprintf("%s-%d-%d", e.Created, s.index, number(e.Number)),
		Kind: DeliveryKind(e.Kind), Destination: unescape(e.Destination), Session: unescape(e.Session), RunID: e.Run,
		MessageIDs: unescapeList(e.IDs), Route: decodeRoute(e.Route), State: State(e.State), Reason: unescape(e.Reason),
		Memo: unescape(e.Memo), Attempt: int(number(e.Attempt)), Created: timeOf(e.Created),
		SetAside: e.Aside, LastError: unescape(e.Error), number: e.Number, since: timeOf(e.Since),
	}
	switch {
	case d.Kind == DeliveryAnswer:
		d.Reply = decodeAnswer(tokens(payload)).reply()
	case d.Kind == DeliveryPreview || d.Kind == DeliveryOutcome && d.RunID != "":
		d.Reply = decodeReply(payload)
		d.Segment = max(len(d.Reply.Segments)-1, 0)
	}
	return d, nil
}

// An OutboxFilter narrows a list of deliveries. Unset fields let all through.
type OutboxFilter struct {
	Destination, Session string
	// SetAside keeps only the deliveries that were given up.
	SetAside bool
}

// places lists a sorted set of "SESSION DESTINATION NUMBER", for one session or for all.
func places(key, session string) source {
	if session == "" {
		return members(key, false)
	}
	return func(ctx context.Context, s *shard, position uint64, count int) ([]string, uint64, error) {
		names, err := s.queue.rdb.ZRangeArgs(ctx, redis.ZRangeArgs{
			Key: s.keys.shared(key), ByLex: true, Start: "[" + escape(session) + " ", Stop: "(" + escape(session) + "!",
			Offset: int64(position), Count: int64(count),
		}).Result()
		return names, nextOffset(position, len(names), count), err
	}
}

// Outbox lists undelivered entries: those set aside, then the pending ones.
func (q *Queue) Outbox(ctx context.Context, filter OutboxFilter, req PageRequest) (Page[Delivery], error) {
	sources := []source{places("set_aside", filter.Session)}
	if !filter.SetAside {
		sources = append(sources, places("outbox_order", filter.Session))
	}
	return listing[Delivery]{
		shards: q.shardsFor(filter.Session), sources: sources,
		read: func(place string) *op {
			t := tokens(place)
			if t.next(); !matches(filter.Destination, t.text()) {
				return nil
			}
			return shardOp("deliver.read", t.next())
		},
		decode: func(s *shard, _ string, a answer) (Delivery, bool) {
			if len(a.attached) == 0 {
				return Delivery{}, false
			}
			d, err := decodeDelivery(s, a.attached[0], a.attached[1])
			return d, err == nil
		},
	}.page(ctx, req)
}

// ResendDelivery puts a delivery that was set aside back in its outbox. It returns [ErrNotFound] for an unknown id.
func (q *Queue) ResendDelivery(ctx context.Context, id string) error {
	return q.changeDelivery(ctx, "deliver.resend", id)
}

// PurgeDelivery erases an undelivered entry. It returns [ErrNotFound] for an unknown id.
func (q *Queue) PurgeDelivery(ctx context.Context, id string) error {
	return q.changeDelivery(ctx, "deliver.purge", id)
}

// A delivery's id is "CREATED-SHARD-NUMBER".
var deliveryIDPattern = regexp.MustCompile(`^\d{1,14}-\d{1,2}-\d{1,15}$`)

func (q *Queue) changeDelivery(ctx context.Context, operation, id string) error {
	if deliveryIDPattern.MatchString(id) {
		parts := strings.Split(id, "-")
		if index, _ := strconv.Atoi(parts[1]); index < len(q.shards) {
			a := q.shards[index].controls.do(ctx, shardOp(operation, fmt.Sprintf("%015s", parts[2]), parts[0]))
			if a.line != "missing" {
				return a.err
			}
		}
	}
	return fmt.Errorf("delivery %.60q: %w", id, ErrNotFound)
}
