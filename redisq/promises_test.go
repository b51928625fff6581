package redisq_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

func TestASessionHasOneRunAtATimeAcrossWorkers(t *testing.T) {
	r := newRig(t)
	r.work()
	a := r.busy()
	r.send("b", as(modes.Followup))
	r.stillWaiting("b")
	a.finish()
	b := r.next("b")
	r.expect(b.Fence > a.Fence, "fence went from %d to %d", a.Fence, b.Fence)
	r.expect(b.ID != a.ID, "two runs share the id %s", a.ID)
}

func TestAFleetKeepsOrderAndLimitsUnderLoad(t *testing.T) {
	const limit = 3
	r := newRig(t, limited("main", limit))
	var mu sync.Mutex
	var faults []string
	running, seen := map[string]bool{}, map[string][]string{}
	handler := func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		mu.Lock()
		if running[run.Session] || len(running) == limit {
			faults = append(faults, fmt.Sprint(run.Session, " started beside ", running))
		}
		running[run.Session] = true
		seen[run.Session] = append(seen[run.Session], run.Prompt())
		mu.Unlock()
		_, err := run.TakeSteering(ctx) // a round trip, so that runs overlap
		mu.Lock()
		defer mu.Unlock()
		delete(running, run.Session)
		return redisq.Reply{}, err
	}
	sessions, texts := numbered("s", 8), numbered("m", 6)
	r.pause("main")
	for range 3 {
		r.serve(handler)
	}
	for i, text := range texts {
		for _, s := range sessions {
			r.send(s+text, in(s), saying(text), as(modes.Followup))
		}
		if i == len(texts)/2 {
			r.resume("main")
		}
	}
	for id := range r.sessions {
		r.ends(redisq.Completed, id)
	}
	mu.Lock()
	defer mu.Unlock()
	r.list("overlaps", faults)
	for _, s := range sessions {
		r.list("turns of "+s, seen[s], texts...)
	}
}

func TestAMessageIsWaitingThenRunningThenFinal(t *testing.T) {
	r := newRig(t)
	r.equal("state in the receipt", r.send("a").State, redisq.Waiting)
	r.elsewhere().are(redisq.Waiting, "a")
	r.work()
	a := r.next("a")
	r.are(redisq.Running, "a")
	a.reply(redisq.Reply{Text: "done", Data: json.RawMessage(`{"n":1}`)})
	status := r.elsewhere().ends(redisq.Completed, "a")
	r.equal("run", []any{status.RunID, status.Attempt}, []any{a.ID, 1})
	r.equal("reply", *status.Reply, redisq.Reply{Text: "done", Segments: []string{"done"}, Data: json.RawMessage(`{"n":1}`)})
}

func TestWaitGivesTheLastStatusWhenItsContextEnds(t *testing.T) {
	r := newRig(t)
	r.send("a")
	r.until("a wait has had time to read the status", func() bool {
		ctx, cancel := context.WithTimeout(r.ctx, 100*time.Millisecond)
		defer cancel()
		status, err := r.Wait(ctx, chat, "a")
		r.fails(err, context.DeadlineExceeded)
		return status.State == redisq.Waiting
	})
	_, err := r.Wait(r.ctx, chat, "never sent")
	r.fails(err, redisq.ErrNotFound)
}

func TestAMessageReachesTheHandlerUntouched(t *testing.T) {
	r := newRig(t)
	r.work()
	sent := redisq.Message{
		Session: "tg:42 日本", ID: "id \x00 \"1\"", Text: " héllo\r\n\t👩‍👩‍👧 <b>&\x00 ",
		Data:   json.RawMessage(`{"b": 12345678901234567890, "a": [], "c": "<&>"}`),
		Sender: "Ana\nB", Owner: "u|1", Scope: "a:b", Lane: "other", Tenant: "t 1", Trace: "00-abc",
		Route: redisq.Route{Channel: "telegram", Account: "007", To: "-1001234567890123456", Thread: "1e3"},
	}
	_, err := r.Send(r.ctx, sent)
	r.ok(err)
	got := r.next(sent.ID).Messages[0]
	got.Queue, got.OnLost, got.Stream, got.Timeout = sent.Queue, sent.OnLost, sent.Stream, sent.Timeout // resolved on arrival
	r.equal("message", got, sent)
}

func TestARetriedRunStaysAheadOfLaterMessages(t *testing.T) {
	r := newRig(t)
	first := r.busy()
	r.sendAll([]string{"b", "c"}, as(modes.Followup))
	a := first
	for attempt := 2; attempt <= 3; attempt++ {
		r.start(fmt.Sprint("other", attempt), in("other")).finish()
		a.Write("void")
		a.retry()
		a = r.next("a")
		r.equal("run", []any{a.ID, a.Attempt}, []any{first.ID, attempt})
	}
	a.Write("kept")
	a.finish()
	r.equal("reply", r.status("a").Reply.Text, "kept")
	r.equal("results", len(r.events(chat, redisq.EventFinished)), 1)
	r.drain("b", "c")
}

func TestTheSameIDThroughTwoIngressesIsDeliveredOnce(t *testing.T) {
	r := newRig(t)
	var fresh atomic.Int32
	var senders errgroup.Group
	for _, q := range []*rig{r, r.elsewhere()} {
		for range 4 {
			senders.Go(func() error {
				receipt, err := q.Send(r.ctx, redisq.Message{Session: chat, ID: "a", Text: "a"})
				if !receipt.Duplicate {
					fresh.Add(1)
				}
				return err
			})
		}
	}
	r.ok(senders.Wait())
	r.equal("sends accepted as new", fresh.Load(), int32(1))
	r.work()
	a := r.next("a")

	again := r.send("a", saying("other text"), as(modes.Interrupt))
	r.equal("duplicate of a running message", []any{again.Duplicate, again.State}, []any{true, redisq.Running})
	a.goesOn()
	a.reply(redisq.Reply{Text: "done"})

	again = r.send("a")
	r.equal("duplicate of a finished message", []any{again.Duplicate, again.State, again.Reply.Text}, []any{true, redisq.Completed, "done"})
	r.equal("queued events", len(r.events(chat, redisq.EventQueued)), 1)
	r.idle()
}

func TestEqualTextIsNoDuplicate(t *testing.T) {
	r := newRig(t)
	for range 2 {
		receipt := r.send("", saying("yes"))
		r.expect(receipt.ID != "" && !receipt.Duplicate, "receipt: %+v", receipt)
	}
	r.equal("waiting", r.session(chat).WaitingCount, 2)
}

func TestIDsBelongToTheirSession(t *testing.T) {
	r := newRig(t)
	for _, pair := range [][2]string{{"a", "b:c"}, {"a:b", "c"}, {"a", "c"}, {"ab", "c"}, {"a", "bc"}} {
		r.expect(!r.send(pair[1], in(pair[0])).Duplicate, "%q counts as a duplicate", pair)
	}
}

func TestARepeatedCommandGivesItsFirstAnswerAndDoesNothing(t *testing.T) {
	r := newRig(t)
	r.send("a")
	stop, store := r.send("stop", saying("/stop")), r.send("store", saying("/queue collect"))
	r.command("/queue followup")
	r.send("b")
	for id, first := range map[string]redisq.Receipt{"/stop": stop, "/queue collect": store} {
		again := r.send(first.ID, saying(id))
		r.expect(again.Duplicate, "%s is no duplicate", id)
		r.equal("answer", again.Command, first.Command)
	}
	r.are(redisq.Waiting, "b")
	r.equal("stored mode", r.session(chat).Override.Mode, modes.Followup)
}

func TestARefusedMessageMayBeSentAgain(t *testing.T) {
	r := newRig(t)
	r.sendAll([]string{"a", "b"})
	r.refused(redisq.ErrQueueFull, "c", capped(1, modes.DropNew))
	r.abort("b")
	r.expect(!r.send("c", capped(1, modes.DropNew)).Duplicate, "the refusal was remembered")
}

func TestAMessageSentAsARunEndsRunsExactlyOnce(t *testing.T) {
	rounds := 20
	if testredis.Real() {
		rounds = 2000
	}
	for _, mode := range everyMode {
		t.Run(string(mode), func(t *testing.T) {
			r := newRig(t)
			current := r.busy()
			for i, id := range numbered("b", rounds) {
				var racers sync.WaitGroup
				racers.Go(func() {
					time.Sleep(time.Duration(i%8) * 30 * time.Microsecond) // vary who wins
					current.result <- func() (redisq.Reply, error) { return redisq.Reply{}, nil }
				})
				r.send(id, as(mode))
				racers.Wait()
				current = r.next(id)
			}
			current.finish()
			r.idle()
		})
	}
}

func TestAnySessionKeyIsItsOwnSession(t *testing.T) {
	keys := []string{"*", "a", "A", "a:b", "a:", "{x}", "x", "{", "}{", "a/b", "a b", " a", "a\nb", "?", "[a]", "%2A", "é", "e\u0301", "会話"}
	r := newRig(t, limited("main", len(keys)))
	r.work()
	var turns []*turn
	for _, key := range keys {
		turns = append(turns, r.start("same id", in(key), saying(key)))
	}
	r.ok(r.DeleteSession(r.ctx, "*"))
	for _, turn := range turns[1:] {
		r.equal("session", turn.Session, turn.Prompt())
		turn.goesOn()
		turn.finish()
		r.equal("events of "+turn.Session, len(r.events(turn.Session)), 3)
	}
}

func TestNamespacesShareARedisAndNothingElse(t *testing.T) {
	r := newRig(t)
	other := r.elsewhere(func(c *redisq.Config) { c.Namespace = "other" })
	r.expect(!other.send("a").Duplicate, "the first send is a duplicate")
	other.pause("main")
	r.busy().finish()
	other.are(redisq.Waiting, "a")
}

func TestAnyIDIsItsOwnMessage(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	ids := []string{"!a", "#" + a.ID, "a,b", "a b", "a\tb", "a\nb", "%61", "0", "1e3", "-"}
	r.sendAll(ids)
	a.take(ids...)
	a.HandBack("a,b")
	a.Write("text")
	a.fail(errTool)
	r.drain("a,b")
	r.equal("dead letters", len(r.dead()), len(ids))
	for _, id := range slices.Delete(ids, 2, 3) {
		r.equal("reply to "+id, r.ends(redisq.Failed, id).Reply.Text, "text")
	}
}
