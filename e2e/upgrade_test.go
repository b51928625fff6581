//go:build realredis

package e2e

import (
	"encoding/json/v2"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/diagnostics"
	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/internal/fleettest"
	"github.com/laneq/laneq/internal/modeltest"
	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

// bot is a webhook that is down until it is told otherwise.
type bot struct {
	isUp     atomic.Bool
	received sync.Map // the first message's id -> client.Delivery
}

func (b *bot) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var d client.Delivery
	if err := json.UnmarshalRead(r.Body, &d); err != nil || !b.isUp.Load() {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	b.received.Store(d.MessageIDs[0], d)
}

func (b *bot) gets(t *testing.T, m client.Message) client.Delivery {
	t.Helper()
	var d any
	testredis.Eventually(t, "the delivery of "+m.ID, func() (ok bool) { d, ok = b.received.Load(m.ID); return ok })
	return d.(client.Delivery)
}

func TestAChatGoesOnAcrossTheUpgradeFromFormatOne(t *testing.T) {
	const group = "group:家族"
	top, chatBot := testredis.Single(t, testredis.Setup{}), &bot{}
	hook := httptest.NewServer(chatBot)
	t.Cleanup(hook.Close)
	f := &fleet{t: t, workers: map[string]*fleettest.Process{}, calls: make(chan *modeltest.Call, 100), inModel: map[string]bool{}}
	env := []string{
		"LANEQ_RUNTIME=openai", "LANEQ_MODEL=scripted", "OPENAI_BASE_URL=" + modeltest.Serve(t, f.admit).URL, "OPENAI_API_KEY=old",
		configFile(t, fmt.Sprintf(`{messages: {queue: {debounceMs: 0}}, laneq: {shards: 3, worker: {lease: "3s"},
			destinations: {bot: {url: %q, secret: "whsec_%s", backoff: "100ms"}}}}`, hook.URL, strings.Repeat("A", 44))),
	}
	say := func(g gateway, session string, line modes.Line, queue client.Settings) client.Message {
		in := inputOf(line)
		in.Deliver, in.Queue = "bot", queue
		return g.send(session, in)
	}
	var steer client.Settings

	// The old fleet has a dead letter, an undelivered reply, and a steered run with a summary and a backlog behind it.
	old := connect(t, startOld(t, top, "ingress", env...))
	oldWorkers := []*fleettest.Process{startOld(t, top, "worker", env...), startOld(t, top, "worker", env...)}
	dead := say(old, "dm:Олег", people[3], steer)
	call := f.nextCall()
	f.release(call)
	call.Fail(http.StatusBadRequest, "no")
	equal(t, "state", []string{must(old.Wait(t.Context(), dead.Session, dead.ID))(t).State}, "failed")
	earlier := say(old, group, people[0], steer)
	f.answer(f.nextCall(), "Hará sol.")
	old.completed(earlier)
	owed := must(old.Outbox(t.Context(), client.OutboxQuery{Session: group}))(t).Items[0]
	inRun := []client.Message{say(old, group, people[1], steer)}
	call = f.nextCall()
	inRun = append(inRun, say(old, group, people[2], steer))
	f.answer(call, "晴れです。")
	call = f.nextCall()
	call.Write("Half an ans")
	want := []string{heard(people[0]), "assistant: Hará sol.", heard(people[1]), "assistant: 晴れです。", heard(people[2])}
	equal(t, "the old worker's call", call.Transcript(), want...)
	tight := client.Settings{Mode: "followup", Cap: 1}
	folded, waiting := say(old, group, people[4], tight), say(old, group, people[5], tight)
	runID := must(old.Session(t.Context(), group))(t).ActiveRun.RunID

	// Nothing is migrated while its workers live, nor by the doctor once they are gone.
	processes := fleettest.New(t, top.URL(), env...)
	early := processes.Start("ingress")
	if name := must(old.Workers(t.Context()))(t)[0].Name; early.Wait() == 0 || !strings.Contains(early.Log(), name) {
		t.Fatalf("a new ingress did not stop and name the worker %q", name)
	}
	killOld(t, top, oldWorkers...)
	f.release(call)
	rdb := redis.NewClient(&redis.Options{Addr: top.Nodes[0].Addr})
	defer rdb.Close()
	checks := diagnostics.Doctor(t.Context(), rdb, redisq.Config{})
	if err := redisq.Exists(t.Context(), rdb, redisq.Config{}); err != nil || !strings.Contains(fmt.Sprint(checks), "yet to be migrated") {
		t.Errorf("error %v, checks %v", err, checks)
	}
	late := say(old, "dm:late", modes.Line{Sender: "Ana", Text: "late"}, steer)
	must(old.Abort(t.Context(), late.Session, client.AbortRequest{}))(t)

	// The whole new fleet starts at once, with the old ingress still up.
	starting := []*fleettest.Process{processes.Start("ingress"), processes.Start("ingress")}
	for _, key := range []string{"one", "two", "three"} {
		f.workers["Bearer "+key] = processes.Start("worker", "OPENAI_API_KEY="+key)
		starting = append(starting, f.workers["Bearer "+key])
	}
	for _, process := range starting {
		process.Ready()
	}
	near, far := connect(t, starting[0]), connect(t, starting[1])
	chatBot.isUp.Store(true)
	for i := range 12 { // to reach every shard
		session := fmt.Sprint("dm:", i)
		if receipt, err := old.Send(t.Context(), session, client.Input{ID: "lost", Text: "hello?"}, 0); err == nil {
			t.Fatalf("the old ingress acknowledged %+v", receipt)
		}
	}

	// The run goes on where it was, takes a steer, and survives the death of its new worker.
	call = f.nextCall()
	equal(t, "the first call after the upgrade", call.Transcript(), want...)
	last := modes.Line{Sender: "Ana", Text: "¿Sigues ahí?"}
	inRun = append(inRun, say(far, group, last, steer))
	f.answer(call, "مشمس.")
	want = append(want, "assistant: مشمس.", heard(last))
	call = f.nextCall()
	equal(t, "the steered call", call.Transcript(), want...)
	f.release(call)
	f.workerOf(call).Kill()
	call = f.nextCall()
	equal(t, "the successor's call", call.Transcript(), want...)
	f.answer(call, "Aquí estoy.")
	const reply = "晴れです。\n\nمشمس.\n\nAquí estoy."
	for _, sent := range inRun {
		m := near.completed(sent)
		equal(t, "run, attempt and reply", []string{m.RunID, fmt.Sprint(m.Attempt), m.Reply.Text}, runID, "3", reply)
	}

	// Then come the summary and the backlog, and the dead letter can be sent again.
	for _, line := range people[4:] {
		if call = f.nextCall(); !strings.Contains(string(call.Last().Content), strings.Fields(line.Text)[0]) {
			t.Fatalf("%q is not in %q", line.Text, call.Last().Content)
		}
		f.answer(call, "For "+line.Sender)
	}
	if !far.completed(folded).Summarized || far.completed(waiting).Summarized {
		t.Error("the summary is not of the message that was folded")
	}
	for sent, text := range map[client.Message]string{earlier: "Hará sol.", inRun[0]: reply, folded: "For प्रिया", waiting: "For Zoë 🌦️"} {
		equal(t, "delivered reply", []string{chatBot.gets(t, sent).Reply.Text}, text)
	}
	equal(t, "what was owed", []string{chatBot.gets(t, earlier).DeliveryID, chatBot.gets(t, dead).State, chatBot.gets(t, late).State},
		owed.DeliveryID, "failed", "cancelled")
	must(near.ResendDead(t.Context(), client.DeadSelection{All: true}))(t)
	if call = f.nextCall(); !slices.Contains(call.Transcript(), heard(people[3])) {
		t.Errorf("the dead letter came back as %q", call.Transcript())
	}
	f.answer(call, "Солнечно.")
	near.completed(dead)
	testredis.Eventually(t, "the lane is empty", func() bool {
		lane := must(near.Lane(t.Context(), "main"))(t)
		return lane.Active+lane.Ready+lane.Depth == 0
	})
}
