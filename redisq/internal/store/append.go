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

	caller  *Caller
	token   string
	arrival *session.Arrival
	message string
	terms   terms
	waiter  transport.Waiter
}

// terms are what Lua needs to know of an arrival. Appends that follow each other and have the same share a command.
type terms struct {
	below, maxBytes    int
	mode, lane, tenant string
	adHoc              bool
}

var builtInLanes = []string{"main", "subagent", "cron", "cron-nested", "nested"}

// NewAppend prepares an arrival with what its destination has asked for. It returns nil if Redis need not be asked.
func (c *Caller) NewAppend(name string, a *session.Arrival) *Append {
	m := a.Message
	c.Shard.AddNotices(m)
	o := &Append{caller: c, token: escape(name), arrival: a}
	below := a.Plain()
	o.terms = terms{
		below: below, maxBytes: a.MaxBytes, mode: m.Mode, lane: m.Lane, tenant: m.Tenant, adHoc: c.Shard.isAdHoc(m.Lane),
	}
	if len(m.Text)+len(m.Data) > maxAppend || m.Task {
		o.terms.below = 0
	}
	if o.terms.below > 0 {
		o.message = encode(m)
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
	if last := (lastAppend{call, len(call.Shape), o.terms}); c.lastAppend != last || !call.HasRoomFor(2) {
		o.terms.encode(call, c.Shard.Now())
		c.lastAppend = lastAppend{call, len(call.Shape), o.terms}
	}
	call.Extend(m.Id, o.message)
	call.Sessions = append(call.Sessions, o.token)
	call.Changed = append(append(call.Changed, o.token...), ' ')
	return true
}

// lastAppend is a caller's latest command of appends.
type lastAppend struct {
	call    *transport.Call
	command int
	terms   terms
}

func (t terms) encode(call *transport.Call, now int64) {
	// Lua completes the record with a stamp, which is its last field.
	record := session.WaitingRecord(&schema.Message{Mode: t.mode})
	record.Stamp = blankStamp
	lane, blank := escape(t.lane), newHead(&schema.Snapshot{}, statusIdle, accessOpen, noTag)
	call.Add("sessions.append", itoa(t.below), itoa(t.maxBytes/1024), itoa(session.Rules), flag(t.adHoc), lane, escape(t.tenant),
		newTicket(now, false), "totals "+session.TotalAccepted+" 1 depths "+lane+" 1 ", string(blank), strings.TrimSuffix(encode(record), blankStamp))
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
