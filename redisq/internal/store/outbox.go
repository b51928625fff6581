package store

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/transport"
)

// The outbox has these keys:
//
//	outbox            ID -> its place, a newline and the entry; "attempts ID"; "trouble ID"; "memo RUN"
//	pending, aside    places, in their order. A place is "SESSION DESTINATION RANK RUN ID"
//	due:DESTINATION   the sessions that have something pending, by when to try it

// A Delivery is an entry in the outbox.
type Delivery struct {
	session.Parcel
	Shard   *Shard
	Session string
	// Attempts counts the claims on it.
	Attempts int
	Trouble  *schema.Trouble
	Memo     string
	// Overtaken says, in a claim, that its session has a later entry.
	Overtaken bool

	place string
}

func (s *Shard) place(token string, p session.Parcel) (place, id string) {
	if id = p.ID; id == "" {
		id = itoa(p.Rank) + "-" + itoa(s.Index) + "-" + strconv.FormatUint(xxhash.Sum64String(token), 36)
	}
	return token + " " + escape(p.Destination) + " " + itoa(p.Rank) + " " + itoa(p.Run) + " " + id, id
}

func parsePlace(place string) (name string, p session.Parcel) {
	var fields [5]string
	for i := range fields {
		fields[i], place, _ = strings.Cut(place, " ")
	}
	return unescape(fields[0]), session.Parcel{Destination: unescape(fields[1]), Rank: atoi(fields[2]), Run: atoi(fields[3]), ID: fields[4]}
}

func outboxNotice(destination string) string { return "outbox " + escape(destination) + "\n" }

func (h *handle) writeOutbox(call *transport.Call, e *session.Effects) {
	s := h.caller.Shard
	for _, p := range e.Purged {
		place, _ := s.place(h.token, p)
		call.Add("+outbox.remove", place)
		call.Add("ZREM", s.Prefix+"aside", place)
		call.Add("HDEL", s.Prefix+"outbox", "memo "+itoa(p.Run))
	}
	for _, p := range e.Deliveries {
		place, id := s.place(h.token, p)
		call.Add("HSET", s.Prefix+"outbox", id, appendEncoded([]byte(place+"\n"), p.Delivery))
		call.Add("ZADD", s.Prefix+"pending", "0", place)
		call.Add("ZADD", s.Prefix+"due:"+escape(p.Destination), "NX", itoa(s.Now()), h.token)
		if notice := outboxNotice(p.Destination); !strings.HasSuffix(string(call.Notices), notice) {
			call.Notices = append(call.Notices, notice...)
		}
	}
	for _, p := range e.Withdrawn {
		place, _ := s.place(h.token, p)
		call.Add("+outbox.withdraw", place)
	}
}

// decodeDelivery returns a delivery whose entry is nil if it cannot be read.
func (s *Shard) decodeDelivery(attempts, entry, trouble string) *Delivery {
	d := &Delivery{Shard: s, Attempts: int(atoi(attempts)), Trouble: &schema.Trouble{}}
	d.place, entry, _ = strings.Cut(entry, "\n")
	d.Session, d.Parcel = parsePlace(d.place)
	if decoded := (&schema.Delivery{}); d.ID != "" && decode(entry, decoded) == nil && decode(trouble, d.Trouble) == nil {
		d.Delivery = decoded
	}
	return d
}

// ClaimDeliveries takes up to count entries that are due, each the first of its session, and returns the time until
// the next is due, if one is. If the reply is lost, the claims lapse and the entries come again.
func (s *Shard) ClaimDeliveries(ctx context.Context, destination string, count int, lease time.Duration) ([]*Delivery, time.Duration, error) {
	a := s.Controls.Do(ctx, transport.Command("outbox.claim", escape(destination), itoa(count), itoa(session.Millis(lease))))
	var claimed []*Delivery
	for _, r := range a.Results {
		d := s.decodeDelivery(r.Items[0], r.Items[3], r.Items[4])
		d.Overtaken, d.Memo = r.Items[2] != "", r.Items[5]
		if d.Delivery != nil {
			claimed = append(claimed, d)
			continue
		}
		s.store.options.Logger.Error("an outbox entry is damaged, and is dropped", "place", r.Items[1])
		s.Controls.Submit(transport.Command("call.write").And("+outbox.remove", r.Items[1], "claimed"))
	}
	return claimed, milliseconds(a.Line), a.Err
}

func milliseconds(text string) time.Duration { return time.Duration(atoi(text)) * time.Millisecond }

// guarded returns an op whose commands run only if nobody has claimed or removed the entry since it was read.
func (d *Delivery) guarded() *transport.Script {
	attempts := ""
	if d.Attempts > 0 {
		attempts = itoa(d.Attempts)
	}
	return transport.Command("outbox.guard", d.ID, attempts)
}

func (d *Delivery) putOff(op *transport.Script, wait time.Duration) *transport.Script {
	return op.And("+outbox.put_off", escape(d.Session), escape(d.Destination), itoa(session.Millis(wait)))
}

func (d *Delivery) saveTrouble(op *transport.Script) *transport.Script {
	return op.And("HSET", d.Shard.Prefix+"outbox", "trouble "+d.ID, encode(d.Trouble))
}

// remove takes the entry out. A run's memo goes with its outcome.
func (d *Delivery) remove(how ...string) *transport.Script {
	op := d.guarded().And(append([]string{"+outbox.remove", d.place}, how...)...)
	if d.Delivery.Kind == session.DeliveryOutcome && d.Run != 0 && (d.Memo != "" || len(how) == 0) {
		op.And("HDEL", d.Shard.Prefix+"outbox", "memo "+itoa(d.Run))
	}
	return op
}

// Extend prolongs a claim, and calls lapsed if it was too late.
func (d *Delivery) Extend(lease time.Duration, lapsed func()) {
	op := d.putOff(d.guarded(), lease)
	op.Then = func(a transport.Answer) {
		if a.Line == "lapsed" {
			lapsed()
		}
	}
	d.Shard.Controls.Submit(op)
}

// Done removes a claimed entry, and keeps any memo for its run's later deliveries.
func (d *Delivery) Done(ctx context.Context, memo string) error {
	op := d.remove("claimed")
	if memo != "" && d.Run != 0 && d.Delivery.Kind != session.DeliveryOutcome {
		op.And("HSET", d.Shard.Prefix+"outbox", "memo "+itoa(d.Run), memo)
	}
	return d.Shard.Controls.Do(ctx, op).Err
}

// Retry has a claimed entry tried again after a while.
func (d *Delivery) Retry(ctx context.Context, reason string, wait time.Duration) error {
	d.Trouble.Error = reason
	op := d.putOff(d.saveTrouble(d.guarded()), wait)
	if wait == 0 {
		op.Notice = outboxNotice(d.Destination) // its deliverer is stopping
	}
	return d.Shard.Controls.Do(ctx, op).Err
}

// SetAside gives up a claimed entry, and lets its session go on.
func (d *Delivery) SetAside(ctx context.Context, reason string) error {
	d.Trouble.Error, d.Trouble.SetAside = reason, true
	op := d.saveTrouble(d.guarded()).And("+outbox.unqueue", d.place, "claimed").And("ZADD", d.Shard.Prefix+"aside", "0", d.place)
	return d.Shard.Controls.Do(ctx, op).Err
}

// Resend gives an entry that was set aside a fresh start. It reports false if the entry has changed since it was read.
func (d *Delivery) Resend(ctx context.Context) (bool, error) {
	if !d.Trouble.SetAside {
		return true, nil // it is on its way already
	}
	s := d.Shard
	d.Trouble.SetAside, d.Trouble.Resent = false, s.Now()
	return d.change(ctx, d.saveTrouble(d.guarded()).And("ZADD", s.Prefix+"pending", "0", d.place).
		And("ZADD", s.Prefix+"due:"+escape(d.Destination), "NX", itoa(s.Now()), escape(d.Session)))
}

// Purge erases an entry. It reports false if the entry has changed since it was read.
func (d *Delivery) Purge(ctx context.Context) (bool, error) { return d.change(ctx, d.remove()) }

func (d *Delivery) change(ctx context.Context, op *transport.Script) (bool, error) {
	op.Notice = outboxNotice(d.Destination)
	a := d.Shard.Controls.Do(ctx, op.And("ZREM", d.Shard.Prefix+"aside", d.place))
	return a.Line != "lapsed", a.Err
}

// StartDelivery begins to read an entry, and returns a function that waits for it. It is nil if there is none.
func (s *Shard) StartDelivery(ctx context.Context, id string) func() (*Delivery, error) {
	wait := s.startRead(ctx, [][]string{{"HMGET", s.Prefix + "outbox", "attempts " + id, id, "trouble " + id}})
	return func() (*Delivery, error) {
		results, err := wait()
		if err != nil {
			return nil, err
		}
		if d := s.decodeDelivery(results[0].Items[0], results[0].Items[1], results[0].Items[2]); d.Delivery != nil {
			return d, nil
		}
		return nil, nil
	}
}

// Delivery reads an entry by its id, whose second part is its shard. It is nil if there is none.
func (st *Store) Delivery(ctx context.Context, id string) (*Delivery, error) {
	var created int64
	var shard uint
	if parts, _ := fmt.Sscanf(id, "%d-%d-", &created, &shard); parts < 2 || shard >= uint(len(st.Shards)) || len(id) > 64 {
		return nil, nil
	}
	return st.Shards[shard].StartDelivery(ctx, id)()
}
