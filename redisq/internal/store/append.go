package store

import (
	"context"
	"strings"

	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/transport"
)

// maxAppend is the size above which Lua would decline a message anyway.
const maxAppend = 200 << 10

// An Append is the short way in for a message: one step in Redis, with no load and no commit.
type Append struct {
	// Record is set if the message was stored. Otherwise nothing was, and the arrival must be committed.
	Record *schema.Record
	// Then gets the outcome.
	Then func(error)

	caller          *Caller
	token           string
	arrival         *session.Arrival
	message, record string
	terms           terms
	waiter          transport.Waiter
}

// terms are what Lua needs to know of an arrival. Most in a batch have the same.
type terms struct {
	below, maxBytes int
	lane, tenant    string
	vital, adHoc    bool
}

var builtInLanes = []string{"main", "subagent", "cron", "cron-nested", "nested"}

// NewAppend prepares an arrival with what its destination has asked for. It returns nil if Redis need not be asked.
func (c *Caller) NewAppend(name string, a *session.Arrival) *Append {
	m := a.Message
	c.Shard.AddNotices(m)
	o := &Append{caller: c, token: escape(name), arrival: a}
	o.terms = terms{
		below: a.Plain(), maxBytes: a.MaxBytes, lane: m.Lane, tenant: m.Tenant, vital: m.Parent != nil,
		adHoc: c.Shard.isAdHoc(m.Lane),
	}
	if len(m.Text)+len(m.Data) > maxAppend {
		o.terms.below = 0
	}
	if o.terms.below > 0 {
		// Lua completes the record with a stamp, which is its last field.
		record := session.WaitingRecord(m)
		record.Stamp = blankStamp
		o.message, o.record = encode(m), strings.TrimSuffix(encode(record), blankStamp)
	} else if !o.terms.adHoc {
		return nil
	}
	return o
}

var blankStamp = strings.Repeat("0", stampSize)

// AddNotices tells a message which notices its destination wants.
func (s *Shard) AddNotices(m *schema.Message) {
	if m.Deliver != "" {
		m.Notices = s.Settings().Destinations[m.Deliver].GetNotices()
	}
}

// Arrive takes in a message: by an append if that will do, and otherwise by a commit of the given input.
func (c *Caller) Arrive(ctx context.Context, name string, a *session.Arrival) (session.Receipt, error) {
	if o := c.NewAppend(name, a); o != nil {
		done := make(chan error, 1)
		o.waiter, o.Then = c.Waiter(ctx), func(err error) { done <- err }
		c.Submit(o)
		if err := o.waiter.Wait(done); err != nil {
			return session.Receipt{}, err
		}
		if o.Record != nil {
			return session.Receipt{Record: o.Record}, nil
		}
	}
	return c.Step(ctx, name, ForRecord(a.Message.Id), func(s *session.Session) session.Receipt {
		c.Shard.AddNotices(a.Message)
		return s.Arrive(*a)
	})
}

// Encode implements [transport.Op].
func (o *Append) Encode(call *transport.Call) bool {
	if o.waiter.Gone() {
		return false
	}
	c, m := o.caller, o.arrival.Message
	if m.Deliver != "" && m.Notices != c.Shard.Settings().Destinations[m.Deliver].GetNotices() {
		o.terms.below = 0 // the settings have changed since it was prepared
	}
	if c.termsFor != call || c.terms != o.terms {
		c.termsFor, c.terms, c.termsLine = call, o.terms, o.terms.encode(c.Shard.Now())
	}
	call.Sessions = append(call.Sessions, o.token)
	call.Add("sessions.append", m.Id, o.record, o.message, c.termsLine)
	if m.Task {
		call.Add("ZADD", c.Shard.Prefix+"tasks", itoa(c.Shard.Now()), o.token+" "+escape(m.Id))
	}
	call.Changed = append(append(call.Changed, o.token...), ' ')
	return true
}

func (t terms) encode(now int64) string {
	lane := escape(t.lane)
	blank := newHead(&schema.Snapshot{}, statusIdle, accessOpen, noTag)
	return itoa(t.below) + " " + itoa(t.maxBytes/1024) + " " + itoa(session.Rules) + " " + flag(t.adHoc) + " " + lane + " " + escape(t.tenant) +
		" " + newTicket(now, t.vital) + " totals/" + session.TotalAccepted + "/1;depths/" + lane + "/1; " + string(blank)
}

// Done implements [transport.Op].
func (o *Append) Done(a transport.Answer) {
	if len(a.Line) == stampSize {
		o.Record = session.WaitingRecord(o.arrival.Message)
		o.Record.Accepted, o.Record.Seq, o.Record.Chunk = parseStamp(a.Line)
	}
	if a.Err == nil {
		o.arrival.NoRoomInLane = a.Line == "crowded"
	}
	o.Then(a.Err)
}
