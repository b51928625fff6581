//go:build realredis

package e2e

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/internal/fleettest"
	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/redisq"
)

// oldQueue is a queue that the old programs have filled, with more than a page of everything.
type oldQueue struct {
	t       *testing.T
	top     *testredis.Topology
	env     []string
	ingress *fleettest.Process
	// sent has every message, and inLine those that wait in the paused lane "held", in their order.
	sent, inLine []client.Message
	// stopping and fragile are of runs that were held, and must not start again.
	stopping, fragile client.Message
	before            []string
}

func fillOldQueue(t *testing.T, top *testredis.Topology, shards int) *oldQueue {
	down := httptest.NewServer(&bot{})
	t.Cleanup(down.Close)
	q := &oldQueue{t: t, top: top, env: []string{"LANEQ_RUNTIME=echo", configFile(t, fmt.Sprintf(`{
		messages: {queue: {debounceMs: 0, cap: 500}},
		laneq: {shards: %d, worker: {lease: "2s"}, destinations: {bot: {url: %q, secret: "whsec_%s", backoff: "1h", queued: true}}}}`,
		shards, down.URL, strings.Repeat("A", 44)))}}
	q.ingress = startOld(t, top, "ingress", q.env...)
	g := connect(t, q.ingress)
	send := func(session string, in client.Input) client.Message {
		q.sent = append(q.sent, g.send(session, in))
		return q.sent[len(q.sent)-1]
	}
	followup, collect := client.Settings{Mode: "followup"}, client.Settings{Mode: "collect"}
	must(g.UpdateLane(t.Context(), "held", client.LaneUpdate{Paused: new(true)}))(t)
	for i := range 40 {
		send("long {a} b", client.Input{ID: client.ID(fmt.Sprint("#! ", i)), Text: fmt.Sprint("turn ", i), Queue: followup, Deliver: "bot"})
		send("shared", client.Input{Text: "part", Queue: collect, Lane: "cron", Tenant: "a/b", To: "7,8"})
	}
	send("large", client.Input{Text: strings.Repeat("x", 100_000), Data: []byte(`{"a":1}`), Deliver: "bot"})
	for _, command := range []string{"/queue collect debounce:2s cap:7", "/queue nonsense", "/stop"} {
		send("commands", client.Input{ID: client.ID(command), Text: command, Deliver: "bot"})
		q.sent[len(q.sent)-1] = client.Message{Session: "commands", ID: command}
	}
	quick := startOld(t, top, "worker", append(q.env, "LANEQ_ECHO_DELAY=0s")...)
	for _, m := range q.sent {
		g.completed(m)
	}
	quick.Term()
	quick.Wait()

	for i := range 80 {
		q.inLine = append(q.inLine, send(fmt.Sprint("line ", i), client.Input{Text: "hello", Lane: "held"}))
		for range map[int]int{3: 70, 30: 32}[i] {
			send(fmt.Sprint("line ", i), client.Input{Text: "more", Lane: "held", Queue: followup, Owner: "ana"})
		}
	}
	must(g.Abort(t.Context(), "line 3", client.AbortRequest{ID: client.Selector(q.sent[len(q.sent)-150].ID), Requester: "ana"}))(t)
	send("erased", client.Input{Text: "secret", Lane: "held"})
	if err := g.DeleteSession(t.Context(), "erased"); err != nil {
		t.Fatal(err)
	}

	slow := startOld(t, top, "worker", append(q.env, "LANEQ_ECHO_DELAY=20ms")...)
	endless := strings.Repeat("word ", 9000)
	q.stopping, q.fragile = send("stopping", client.Input{Text: endless}), send("fragile", client.Input{Text: endless, OnLost: "fail"})
	g.event(q.stopping, "delta")
	g.event(q.fragile, "delta")
	slow.Kill()
	must(g.Abort(t.Context(), "stopping", client.AbortRequest{}))(t)
	killOld(t, top)
	q.before = q.describe(g)
	return q
}

// describe lists all that an ingress says of the queue, but for cursors and what follows the clock.
func (q *oldQueue) describe(g gateway) (lines []string) {
	t, ctx := q.t, q.t.Context()
	passing := regexp.MustCompile(`"(cursor|now|since|oldest_wait_ms)":("[^"]*"|\d+),?`)
	note := func(v any) {
		lines = append(lines, passing.ReplaceAllString(string(must(json.Marshal(v, json.Deterministic(true)))(t)), ""))
	}
	seen := map[string]bool{"erased": true}
	for _, m := range q.sent {
		note(must(g.Lookup(ctx, m.Session, m.ID, 0))(t))
		if seen[m.Session] {
			continue
		}
		seen[m.Session] = true
		note(must(g.Session(ctx, m.Session))(t))
		for events := must(g.History(ctx, m.Session, ""))(t).Items; len(events) > 0; {
			for _, event := range events {
				note(event)
			}
			events = must(g.History(ctx, m.Session, events[len(events)-1].Cursor))(t).Items
		}
	}
	for _, session := range []string{"long {a} b", "large", "commands"} {
		for _, d := range must(g.Outbox(ctx, client.OutboxQuery{Session: session, Limit: 1000}))(t).Items {
			note(d)
		}
	}
	for _, task := range must(g.Tasks(ctx, client.TaskQuery{Limit: 1000}))(t).Items {
		note(task)
	}
	note(must(g.Lanes(ctx))(t))
	note(must(g.Totals(ctx))(t))
	return lines
}

// isWhole checks that a new ingress says the same, that no old key is left, and that a new worker does what was left to do.
func (q *oldQueue) isWhole(processes *fleettest.Fleet, ingress *fleettest.Process) {
	t, g := q.t, connect(q.t, ingress)
	after := q.describe(g)
	for i, line := range q.before[:min(len(q.before), len(after))] {
		if line != after[i] {
			t.Fatalf("before: %.2000s\n after: %.2000s", line, after[i])
		}
	}
	if len(after) != len(q.before) {
		t.Fatalf("%d facts, and %d before", len(after), len(q.before))
	}
	kept := regexp.MustCompile(`}:(v2:|ledger$|call:|job:)`)
	equal(t, "old keys", slices.DeleteFunc(keysOf(t, q.top, "*"), kept.MatchString))

	processes.Worker("LANEQ_ECHO_DELAY=0s")
	stopped, failed := must(g.Wait(t.Context(), "stopping", q.stopping.ID))(t), must(g.Wait(t.Context(), "fragile", q.fragile.ID))(t)
	equal(t, "held runs", []string{stopped.State, failed.State, failed.Reason, strings.Fields(failed.Reply.Text)[0]}, "aborted", "failed", "worker_lost", "word")
	must(g.UpdateLane(t.Context(), "held", client.LaneUpdate{Paused: new(false)}))(t)
	lastRun := map[string]string{} // by shard
	for _, m := range q.inLine {
		shard, run, _ := strings.Cut(g.completed(m).RunID, "-")
		if run < lastRun[shard] {
			t.Errorf("%s ran out of turn", m.Session)
		}
		lastRun[shard] = run
	}
	testredis.Eventually(t, "the backlogs are done", func() bool { return must(g.Lane(t.Context(), "held"))(t).Depth == 0 })
	totals := must(g.Totals(t.Context()))(t)
	equal(t, "completed and failed", []string{fmt.Sprint(totals["completed"], totals["failed"])}, fmt.Sprint(81+80+69+32, 1))
}

// afterStep replaces the result of each call that writes a step of the migration.
type afterStep func(run func() error) error

func (f afterStep) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if !slices.ContainsFunc(cmd.Args(), func(arg any) bool { word, ok := arg.(*string); return ok && *word == "setup.guard" }) {
			return next(ctx, cmd)
		}
		return f(func() error { return next(ctx, cmd) })
	}
}

func (afterStep) DialHook(next redis.DialHook) redis.DialHook { return next }
func (afterStep) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (q *oldQueue) open(hook afterStep) error {
	rdb := redis.NewClient(&redis.Options{Addr: q.top.Nodes[0].Addr})
	defer rdb.Close()
	rdb.AddHook(hook)
	queue, err := redisq.Open(q.t.Context(), rdb, redisq.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	return queue.Close()
}

func TestAMigrationThatDiesAfterEachStepLosesNothing(t *testing.T) {
	t.Parallel()
	q := fillOldQueue(t, testredis.Single(t, testredis.Setup{}), 3)
	old, deaths := connect(t, q.ingress), 0
	for ; must(redisq.NeedsMigration(t.Context(), q.top.Nodes[0].Admin, redisq.Config{}))(t); deaths++ {
		var mu sync.Mutex
		isDead := false
		err := q.open(func(run func() error) error {
			mu.Lock()
			defer mu.Unlock()
			if !isDead {
				if err := run(); err != nil {
					return err
				}
			}
			isDead = true
			return redis.ErrClosed
		})
		if !errors.Is(err, redisq.ErrClosed) || deaths > 500 {
			t.Fatalf("after %d deaths: %v", deaths, err)
		}
		if _, err := old.Lanes(t.Context()); err == nil {
			t.Fatal("the old ingress still reads the queue")
		}
		for _, lock := range keysOf(t, q.top, "*:job:migration") {
			q.top.Nodes[0].Do("DEL", lock)
		}
	}
	t.Logf("%d deaths", deaths)
	q.ingress.Kill()
	processes := fleettest.New(t, q.top.URL(), q.env...)
	q.isWhole(processes, processes.Ingress())
}

func TestAMigrationWhoseRepliesAreLostRepeatsNothing(t *testing.T) {
	t.Parallel()
	q := fillOldQueue(t, testredis.Single(t, testredis.Setup{}), 1)
	q.ingress.Kill()
	steps := 0
	if err := q.open(func(run func() error) error {
		err := run()
		if steps++; steps%3 == 0 {
			return io.ErrUnexpectedEOF
		}
		return err
	}); err != nil || steps < 10 {
		t.Fatalf("after %d steps: %v", steps, err)
	}
	processes := fleettest.New(t, q.top.URL(), q.env...)
	q.isWhole(processes, processes.Ingress())
}

func TestAFullClusterWithReplicasIsMigrated(t *testing.T) {
	t.Parallel()
	q := fillOldQueue(t, testredis.Cluster(t, testredis.Setup{Secured: true, Replicas: true}), 6)
	limitMemory := func(bytes int) {
		for _, master := range q.top.Masters() {
			master.Do("CONFIG", "SET", "maxmemory", bytes)
		}
	}
	limitMemory(1)
	processes := fleettest.New(t, q.top.URL(), q.env...)
	ingress := processes.Start("ingress")
	ingress.WaitForLog("the queue is migrated")
	limitMemory(0)
	q.isWhole(processes, ingress.Ready())
}
