package redisq_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

const gateway = "gateway" // the tests' destination

// courier hands each of the gateway's deliveries to the test.
type courier struct {
	*rig
	parcels chan *parcel
	quit    context.CancelFunc
}

// parcel is a delivery in progress.
type parcel struct {
	redisq.Delivery
	memo   string
	result chan error
}

func (r *rig) deliver(configure ...func(*redisq.DeliveryConfig)) *courier {
	config := redisq.DeliveryConfig{Backoff: time.Millisecond, Timeout: patience}
	for _, f := range configure {
		f(&config)
	}
	ctx, cancel := context.WithCancel(r.ctx)
	c := &courier{rig: r.elsewhere(), parcels: make(chan *parcel), quit: cancel}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = c.Deliver(ctx, gateway, config, func(_ context.Context, d redisq.Delivery) (string, error) {
			p := &parcel{Delivery: d, result: make(chan error, 1)}
			select {
			case c.parcels <- p:
			case <-ctx.Done():
			}
			select {
			case err := <-p.result:
				return p.memo, err
			case <-ctx.Done():
				return "", ctx.Err()
			}
		})
	}()
	r.t.Cleanup(func() { receive(r, "the courier to exit", exited) })
	return c
}

// brings waits for a delivery, which must be of this kind and these messages.
func (c *courier) brings(kind redisq.DeliveryKind, ids ...string) *parcel {
	c.t.Helper()
	p := receive(c.rig, fmt.Sprint("a delivery of ", kind, ids), c.parcels)
	c.equal("delivery", fmt.Sprint(p.Kind, p.MessageIDs), fmt.Sprint(kind, ids))
	return p
}

func (p *parcel) accept() *parcel {
	p.result <- nil
	return p
}

func (r *rig) outbox(filter redisq.OutboxFilter) []redisq.Delivery {
	r.t.Helper()
	page, err := r.Outbox(r.ctx, filter, redisq.PageRequest{})
	r.ok(err)
	return page.Items
}

func (r *rig) outboxEmpties() {
	r.t.Helper()
	r.until("the outbox is empty", func() bool { return len(r.outbox(redisq.OutboxFilter{})) == 0 })
}

func TestARunsOutcomeIsOneEntryThatOutlivesItsSender(t *testing.T) {
	r := newRig(t)
	sender := r.elsewhere()
	sender.sendAll([]string{"a", "b"}, deliverTo(gateway), thread("7"))
	r.ok(sender.Close())
	r.work()
	a := r.next("a")
	a.take("b")
	r.equal("entries while it runs", len(r.outbox(redisq.OutboxFilter{})), 0)
	a.reply(redisq.Reply{Text: "done"})
	r.equal("entries once it has ended", len(r.outbox(redisq.OutboxFilter{})), 1)

	p := r.deliver().brings(redisq.DeliveryOutcome, "a", "b").accept()
	r.equal("entry", []any{p.ID != "", p.Session, p.RunID, p.Route.Thread, p.State, p.Reply.Text},
		[]any{true, chat, a.ID, "7", redisq.Completed, "done"})
	r.outboxEmpties()
}

func TestEveryEndingIsDeliveredInOrder(t *testing.T) {
	r := newRig(t)
	to := deliverTo(gateway)
	r.send("superseded", to)
	r.send("failed", to, as(modes.Interrupt))
	r.sendAll([]string{"dropped", "cancelled"}, to, capped(1, modes.DropOld))
	r.abort("cancelled")
	r.work()
	r.next("failed").fail(errTool)
	aborted := r.start("aborted", to)
	r.abort("aborted")
	aborted.finish()
	r.start("timed_out", to, lasting(time.Millisecond)).stops(redisq.ErrTimedOut)

	c := r.deliver()
	for i, state := range []string{"superseded", "dropped", "cancelled", "failed", "aborted", "timed_out"} {
		p := c.brings(redisq.DeliveryOutcome, state).accept()
		r.equal("state and whether it ran", []any{string(p.State), p.RunID != ""}, []any{state, i >= 3})
		if p.State == redisq.Failed {
			r.mentions(p.Reason, errTool.Error())
		}
	}
	r.outboxEmpties()
}

func TestASessionAbortWritesAnEntryForEachMessageThatNeverRan(t *testing.T) {
	r := newRig(t)
	r.sendAll([]string{"a", "b"}, deliverTo(gateway))
	r.send("silent")
	r.send("elsewhere", deliverTo("other"))
	r.abort("")
	c := r.deliver()
	c.brings(redisq.DeliveryOutcome, "a").accept()
	c.brings(redisq.DeliveryOutcome, "b").accept()
	r.until("only the other destination's entry is left", func() bool { return len(r.outbox(redisq.OutboxFilter{})) == 1 })
	r.list("entry", r.outbox(redisq.OutboxFilter{Destination: "other"})[0].MessageIDs, "elsewhere")
}

func TestACommandsAnswerIsDeliveredOnce(t *testing.T) {
	r := newRig(t)
	c := r.deliver()
	for _, text := range []string{"/queue collect", "/queue", "/stop", "/queue colect"} {
		answer := r.send(text, deliverTo(gateway), thread("7")).Command
		r.send(text, deliverTo(gateway), thread("7"))
		p := c.brings(redisq.DeliveryAnswer, text).accept()
		r.equal("answer", []any{p.Reply.Text, p.Route.Thread}, []any{answer.Text, "7"})
	}
	r.outboxEmpties()
}

// undelivered leaves one outcome in the outbox.
func (r *rig) undelivered(id string, options ...option) {
	r.send(id, append(options, deliverTo(gateway))...)
	r.abort(id)
}

func TestAFailingDeliveryIsRepeatedAndHoldsUpOnlyItsSession(t *testing.T) {
	r := newRig(t)
	r.undelivered("a")
	r.undelivered("b")
	c := r.deliver()
	first := c.brings(redisq.DeliveryOutcome, "a")
	r.undelivered("other", in("other"))
	c.brings(redisq.DeliveryOutcome, "other").accept()
	first.result <- errTool
	second := c.brings(redisq.DeliveryOutcome, "a")
	r.equal("repeat", []any{second.ID, second.Attempt}, []any{first.ID, first.Attempt + 1})

	const retryAfter = 100 * time.Millisecond
	before := time.Now()
	second.result <- redisq.Postpone(errTool, retryAfter)
	c.brings(redisq.DeliveryOutcome, "a").accept()
	r.expect(time.Since(before) >= retryAfter-time.Millisecond, "repeated after only %v", time.Since(before))
	c.brings(redisq.DeliveryOutcome, "b")
}

func TestADeliveryCutOffWithItsGatewayIsRepeatedByAnother(t *testing.T) {
	r := newRig(t)
	r.undelivered("a")
	lost := r.deliver(func(c *redisq.DeliveryConfig) { c.Lease, c.Timeout = time.Second, 500*time.Millisecond })
	first := lost.brings(redisq.DeliveryOutcome, "a")
	r.ok(lost.rdb.Close())
	lost.quit()
	r.equal("delivery", r.deliver().brings(redisq.DeliveryOutcome, "a").ID, first.ID)
}

func TestARejectedEntryIsSetAsideUntilResentOrPurged(t *testing.T) {
	r := newRig(t)
	c := r.deliver()
	var rejected []string
	for _, id := range []string{"a", "b"} {
		r.undelivered(id)
		p := c.brings(redisq.DeliveryOutcome, id)
		p.result <- redisq.Reject(errTool)
		rejected = append(rejected, p.ID)
	}
	r.undelivered("c")
	c.brings(redisq.DeliveryOutcome, "c").accept()
	aside := r.outbox(redisq.OutboxFilter{SetAside: true})
	r.equal("entries set aside", len(aside), 2)
	r.mentions(aside[0].LastError, errTool.Error())

	r.ok(r.PurgeDelivery(r.ctx, rejected[0]))
	r.fails(r.ResendDelivery(r.ctx, rejected[0]), redisq.ErrNotFound)
	r.ok(r.ResendDelivery(r.ctx, rejected[1]))
	c.brings(redisq.DeliveryOutcome, "b").accept()
	r.outboxEmpties()
}

func TestAnEntryThatKeepsFailingIsSetAsideAndItsSessionGoesOn(t *testing.T) {
	r := newRig(t)
	r.undelivered("a")
	r.undelivered("b")
	c := r.deliver(func(c *redisq.DeliveryConfig) { c.GiveUpAfter = 20 * time.Millisecond })
	r.until("the next entry is tried", func() bool {
		p := receive(r, "a delivery", c.parcels)
		if p.MessageIDs[0] == "a" {
			p.result <- errTool
		}
		return p.MessageIDs[0] == "b"
	})
	r.list("set aside", r.outbox(redisq.OutboxFilter{SetAside: true})[0].MessageIDs, "a")
}

// attentive starts a courier that wants notices and previews, and waits until
// it is at work.
func (r *rig) attentive(pace time.Duration) *courier {
	c := r.deliver(func(c *redisq.DeliveryConfig) { c.Queued, c.Started, c.Previews = true, true, pace })
	r.send("hello", saying("/queue"), deliverTo(gateway))
	c.brings(redisq.DeliveryAnswer, "hello").accept()
	r.send("a", deliverTo(gateway))
	c.brings(redisq.DeliveryQueued, "a").accept()
	r.work()
	return c
}

func TestPreviewsCarryTheFullTextAndTheMemoComesBack(t *testing.T) {
	r := newRig(t)
	c := r.attentive(time.Millisecond)
	a := r.next("a")
	c.brings(redisq.DeliveryStarted, "a").accept()
	a.Write("one")
	first := c.brings(redisq.DeliveryPreview, "a")
	r.equal("first preview", []any{first.Reply.Text, first.Memo}, []any{"one", ""})
	first.memo = "chat message 17"
	first.accept()
	a.Write(" two")
	second := c.brings(redisq.DeliveryPreview, "a").accept()
	r.equal("second preview", []any{second.Reply.Text, second.Memo}, []any{"one two", first.memo})
	a.finish()
	r.equal("memo of the outcome", c.brings(redisq.DeliveryOutcome, "a").accept().Memo, first.memo)

	r.start("b", deliverTo(gateway)).finish()
	for last := false; !last; {
		p := receive(r, "a delivery", c.parcels).accept()
		r.equal("memo of another run", p.Memo, "")
		last = p.Kind == redisq.DeliveryOutcome
	}
}

func TestStalePreviewsAreSkipped(t *testing.T) {
	r := newRig(t)
	c := r.attentive(time.Millisecond)
	a := r.next("a")
	slow := c.brings(redisq.DeliveryStarted, "a")
	a.says("one")
	a.says(" two")
	a.says(" three")
	slow.accept()
	slow = c.brings(redisq.DeliveryPreview, "a")
	r.mentions(slow.Reply.Text, "one two")
	a.says(" four")
	a.finish()
	slow.accept()
	r.equal("reply", c.brings(redisq.DeliveryOutcome, "a").accept().Reply.Text, "one two three four")
	r.outboxEmpties()
}

func TestPreviewsArePacedAndTheOutcomeIsNot(t *testing.T) {
	r := newRig(t)
	c := r.attentive(forever)
	a := r.next("a")
	c.brings(redisq.DeliveryStarted, "a").accept()
	a.Write("one")
	c.brings(redisq.DeliveryPreview, "a").accept()
	a.says(" two")
	r.send("marker", in("other"), saying("/queue"), deliverTo(gateway))
	c.brings(redisq.DeliveryAnswer, "marker").accept()
	a.finish()
	c.brings(redisq.DeliveryOutcome, "a")
}

func TestASteerClosesThePreview(t *testing.T) {
	r := newRig(t)
	c := r.attentive(time.Millisecond)
	a := r.next("a")
	c.brings(redisq.DeliveryStarted, "a").accept()
	a.Write("before")
	r.equal("segment", c.brings(redisq.DeliveryPreview, "a").accept().Segment, 0)
	r.send("b", deliverTo(gateway))
	c.brings(redisq.DeliveryQueued, "b").accept()
	a.take("b")
	a.Write("after")
	p := c.brings(redisq.DeliveryPreview, "a", "b")
	r.equal("preview", []any{p.Segment, p.Reply.Segments}, []any{1, []string{"before", "after"}})
}

func TestPurgingAPostponedEntryLetsItsSessionGoOn(t *testing.T) {
	r := newRig(t)
	r.undelivered("a")
	r.undelivered("b")
	c := r.deliver()
	stuck := c.brings(redisq.DeliveryOutcome, "a")
	stuck.result <- redisq.Postpone(errTool, forever)
	r.until("the entry is postponed", func() bool { return r.outbox(redisq.OutboxFilter{})[0].LastError != "" })
	r.ok(r.PurgeDelivery(r.ctx, stuck.ID))
	c.brings(redisq.DeliveryOutcome, "b")
}

func TestNoSessionsNameReachesAnothersEntry(t *testing.T) {
	r := newRig(t, func(c *redisq.Config) { c.Shards = 1 })
	r.busy(deliverTo("reply")).reply(redisq.Reply{Text: "done"})
	r.ok(r.DeleteSession(r.ctx, "000000000000001")) // as the first entry is numbered
	r.equal("reply", r.outbox(redisq.OutboxFilter{})[0].Reply.Text, "done")
}
