package redisq_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/redisq/redisqtest"
)

func TestDefaultLimits(t *testing.T) {
	r := newRig(t)
	limits := r.Config().Limits
	r.equal("limits", []int{limits.MessageBytes, limits.SessionMessages, limits.SessionBytes}, []int{1 << 20, 10_000, 32 << 20})
}

func TestAMessagePastAMebibyteIsRefused(t *testing.T) {
	r := newRig(t)
	refusal := r.refused(redisq.ErrTooLarge, "text", saying(strings.Repeat("x", 1<<20+1)))
	r.mentions(refusal, "1048576")
	r.refused(redisq.ErrTooLarge, "data", func(m *redisq.Message) { m.Data = json.RawMessage(strconv.Quote(strings.Repeat("x", 1<<20))) })
	r.refused(redisq.ErrTooLarge, "command", saying("/steer "+strings.Repeat("x", 1<<20+1)))
	r.idle()
	text := strings.Repeat("x", 1<<20-100)
	r.expect(r.busy(saying(text)).Prompt() == text, "a large text changed on its way")
}

func TestNamesPast512BytesAreRefused(t *testing.T) {
	r := newRig(t)
	for name, field := range map[string]func(*redisq.Message) *string{
		"session": func(m *redisq.Message) *string { return &m.Session },
		"id":      func(m *redisq.Message) *string { return &m.ID },
		"channel": func(m *redisq.Message) *string { return &m.Route.Channel },
		"account": func(m *redisq.Message) *string { return &m.Route.Account },
		"to":      func(m *redisq.Message) *string { return &m.Route.To },
		"thread":  func(m *redisq.Message) *string { return &m.Route.Thread },
	} {
		longest := strings.Repeat("é", 256)
		_, err := r.try(name, func(m *redisq.Message) { *field(m) = longest + "x" })
		r.expect(errors.Is(err, redisq.ErrInvalid) || errors.Is(err, redisq.ErrTooLarge), "%s: %v", name, err)
		r.mentions(err.Error(), name, "512")
		r.expect(!r.send(name, func(m *redisq.Message) { *field(m) = longest }).Duplicate, "a refused %s was stored", name)
	}
}

func TestASessionHoldsALimitedNumberOfUnfinishedMessagesWhateverTheCap(t *testing.T) {
	r := newRig(t, func(c *redisq.Config) { c.Limits.SessionMessages = 3 })
	a := r.busy()
	r.send("steer")
	a.take("steer")
	r.send("b", as(modes.Followup))
	r.mentions(r.refused(redisq.ErrLimit, "c", capped(100, "")), "3")
	r.send("other", in("other"), on("other"))
	r.next("other")
	r.expect(r.send("b").Duplicate, "a duplicate was not recognised in a full session")
	a.finish()
	r.sendAll([]string{"c", "d"})
}

func TestASessionHoldsALimitedNumberOfBytes(t *testing.T) {
	r := newRig(t, func(c *redisq.Config) { c.Limits.SessionBytes = 25_000 })
	large := saying(strings.Repeat("x", 10_000))
	r.sendAll([]string{"a", "b"}, large)
	r.mentions(r.refused(redisq.ErrLimit, "c", large), "25000")
	r.abort("b")
	r.send("c", large)
	r.work()
	r.next("a").finish()
	r.send("d", large)
}

func TestADebouncePastADayIsRefused(t *testing.T) {
	r := newRig(t)
	r.send("a", debounce(24*time.Hour))
	r.mentions(r.refused(redisq.ErrInvalid, "b", debounce(24*time.Hour+time.Millisecond)), "24h")
	r.expect(!r.command("/queue debounce:25h").OK, "the command was accepted")
}

func TestAtMost256LanesHaveWorkAtOnce(t *testing.T) {
	r := newRig(t, oneShard)
	r.flood(numbered("lane", 256), func(m *redisq.Message) { m.Lane = m.Session })
	r.mentions(r.refused(redisq.ErrLimit, "a", on("one too many")), "256")
	r.send("b", on("lane1"))
	r.ok(r.DeleteSession(r.ctx, "lane0"))
	r.send("a", on("one too many"))
}

func TestBadInputIsRefusedWithItsCauseAndNothingIsStored(t *testing.T) {
	r := newRig(t)
	for cause, spoil := range map[string]option{
		"session":  in(""),
		"UTF-8":    in("\xff"),
		"text":     saying(""),
		"data":     func(m *redisq.Message) { m.Data = json.RawMessage(`{"a":`) },
		"mode":     as("sideways"),
		"drop":     capped(1, "middle"),
		"debounce": debounce(-time.Second),
		"stream":   streamed("loud"),
		"timeout":  lasting(-time.Second),
		"lost":     func(m *redisq.Message) { m.OnLost = "shrug" },
		"command":  func(m *redisq.Message) { m.Commands = []string{"dance"} },
	} {
		_, err := r.try("a", spoil)
		r.expect(errors.Is(err, redisq.ErrInvalid), "bad %s: %v", cause, err)
		r.mentions(err.Error(), cause)
	}
	r.idle()
	r.send("a", saying(""), func(m *redisq.Message) { m.Data = json.RawMessage(`{"photo":1}`) })
}

func TestAnOversizedSaveIsRefusedAndKeepsTheEarlierValue(t *testing.T) {
	r := newRig(t, func(c *redisq.Config) { c.Limits.StoreBytes = 1000 })
	a := r.busy()
	r.ok(a.Save(r.ctx, "history", []byte("kept")))
	r.fails(a.Save(r.ctx, "history", make([]byte, 1001)), redisq.ErrTooLarge)
	r.equal("history", string(a.load("history").Data), "kept")
}

func TestAnOversizedReplyFailsItsRun(t *testing.T) {
	r := newRig(t, func(c *redisq.Config) { c.Limits.ReplyBytes = 1000 })
	large := strings.Repeat("x", 1001)
	r.busy().reply(redisq.Reply{Text: large})
	b := r.start("b")
	b.Write(large)
	b.stops(redisq.ErrTooLarge)
	for _, id := range []string{"a", "b"} {
		r.mentions(r.ends(redisq.Failed, id).Reason, "1000")
	}
}

func TestASessionAtItsLimitCanBeCollectedSteeredAbortedOrDeleted(t *testing.T) {
	backlog := 200
	if testredis.Real() {
		backlog = 9999
	}
	for name, c := range map[string]struct {
		mode modes.Mode
		end  func(*rig, *turn)
	}{
		"collected": {modes.Collect, func(r *rig, a *turn) {
			a.finish()
			batch := r.any()
			r.equal("batch", len(batch.Messages), backlog)
			batch.finish()
		}},
		"steered": {modes.Steer, func(r *rig, a *turn) {
			steers, err := a.TakeSteering(r.ctx)
			r.ok(err)
			r.equal("steers", len(steers), backlog)
			a.fail(errTool)
		}},
		"aborted": {modes.Followup, func(r *rig, a *turn) {
			r.equal("ids", len(r.abort("").IDs), backlog+1)
			a.finish()
		}},
		"deleted": {modes.Followup, func(r *rig, _ *turn) { r.ok(r.DeleteSession(r.ctx, chat)) }},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, func(config *redisq.Config) {
				config.Policy.Global.Cap, config.Limits.SessionMessages = backlog, backlog+1
			})
			a := r.busy()
			r.flood(slices.Repeat([]string{chat}, backlog), as(c.mode))
			r.refused(redisq.ErrLimit, "over")
			c.end(r, a)
			r.idle()
			r.equal("depth", r.lane("main").Depth, 0)
		})
	}
}

func TestAPageOfLargeItemsEndsEarlyAndTheNextGoesOn(t *testing.T) {
	t.Parallel()
	const letters = 24
	q := testredis.Open(t, redisq.Config{})
	redisqtest.Work(t, q, redisq.WorkerConfig{}, func(context.Context, *redisq.Run) (redisq.Reply, error) {
		return redisq.Reply{}, errTool
	})
	for i := range letters {
		m := redisq.Message{Session: "s", ID: strconv.Itoa(i), Text: strings.Repeat("x", 1<<20)}
		if _, err := q.Send(t.Context(), m); err != nil {
			t.Fatal(err)
		}
		if _, err := q.Wait(t.Context(), m.Session, m.ID); err != nil {
			t.Fatal(err)
		}
	}
	first, firstErr := q.DeadLetters(t.Context(), "", redisq.PageRequest{})
	rest, restErr := q.DeadLetters(t.Context(), "", redisq.PageRequest{Cursor: first.Next})
	if len(first.Items) != 16 || len(rest.Items) != letters-16 || rest.Next != "" {
		t.Fatalf("pages of %d and %d letters: %v, %v", len(first.Items), len(rest.Items), firstErr, restErr)
	}
}

func TestBuiltInAndConfiguredLanesHaveRoomBesideAnyOthers(t *testing.T) {
	r := newRig(t, oneShard, limited("configured", 2))
	r.flood(numbered("lane", 256), func(m *redisq.Message) { m.Lane = m.Session })
	for _, lane := range numbered("lane", 255) {
		r.pause(lane)
	}
	r.refused(redisq.ErrLimit, "a", on("one too many"))
	r.serve(replying("done"))
	for _, lane := range []string{"configured", "main", "subagent", "cron", "cron-nested", "nested"} {
		r.pause(lane)
		r.send(lane, in(lane), on(lane))
		r.updateLane(lane, redisq.LaneUpdate{Reset: true})
		r.ends(redisq.Completed, lane)
	}
}

func TestALanesNameIsFreedWithItsLastMessage(t *testing.T) {
	r := newRig(t, oneShard)
	r.serve(replying("done"))
	for _, prefix := range []string{"first", "second"} {
		r.flood(numbered(prefix, 150), func(m *redisq.Message) { m.Lane = m.Session })
		r.until("only the built-in lanes are left", func() bool {
			lanes, err := r.Lanes(r.ctx)
			r.ok(err)
			return len(lanes) == 5
		})
	}
}

func TestDestinationsThatWereUsedOnceMakeWayButNotOneThatIsServed(t *testing.T) {
	r := newRig(t, oneShard)
	hasConsumer := func(destination string) bool {
		has, err := r.HasConsumer(r.ctx, destination)
		r.ok(err)
		return has
	}
	r.deliver()
	r.until("the gateway is known", func() bool { return hasConsumer(gateway) })
	for _, name := range numbered("once", 260) {
		r.command("/queue", in(name), deliverTo(name))
		ctx, stop := context.WithCancel(r.ctx)
		r.ok(r.Deliver(ctx, name, redisq.DeliveryConfig{}, func(context.Context, redisq.Delivery) (string, error) {
			stop()
			return "", nil
		}))
		stop()
	}
	r.equal("the first and the last are known", []bool{hasConsumer("once0"), hasConsumer("once259")}, []bool{false, true})
	r.until("the gateway is known again", func() bool { return hasConsumer(gateway) })
}

func TestDataIsNestedAtMostAHundredDeep(t *testing.T) {
	r := newRig(t)
	nested := func(depth int) json.RawMessage {
		return json.RawMessage(strings.Repeat("[", depth) + strings.Repeat("]", depth))
	}
	for _, depth := range []int{101, 9998} {
		r.mentions(r.refused(redisq.ErrInvalid, "deep", func(m *redisq.Message) { m.Data = nested(depth) }), "100 deep")
	}
	run := r.busy(func(m *redisq.Message) { m.Data = nested(100) })
	r.equal("data", run.Messages[0].Data, nested(100))
	run.reply(redisq.Reply{Data: nested(101)})
	r.mentions(r.ends(redisq.Failed, "a").Reason, "100 deep")
}
