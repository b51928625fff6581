//go:build realredis

package redisq

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/modes"
)

// A driver makes a shard's calls by hand, as sender and worker at once, so that a test chooses each batch.
type driver struct {
	*caller
	t *testing.T
	// hints go with every call.
	hints []string
	// fences has each session's last attempt.
	fences map[string]string
}

func newDriver(t *testing.T, addr, namespace string) *driver {
	rdb := redis.NewClient(&redis.Options{Addr: addr, ReadTimeout: -1})
	t.Cleanup(func() { rdb.Close() })
	q, err := Open(t.Context(), rdb, Config{Namespace: namespace, CallTimeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { q.Close() })
	return &driver{caller: newCaller(q.shards[0], kindControl, "driver", time.Hour), t: t, fences: map[string]string{}}
}

// RealServer makes a test parallel and starts a server for it. The external tests set it, since testredis imports this package.
var RealServer func(*testing.T) string

func (d *driver) do(batch ...*op) []answer {
	d.t.Helper()
	batch[0].hints = d.hints
	answers, err := d.newCall(batch).execute(d.t.Context())
	if err != nil {
		d.t.Fatal(err)
	}
	for i, a := range answers {
		if a.err != nil {
			d.t.Fatalf("%s: %v", batch[i].name, a.err)
		}
	}
	return answers
}

func sendOp(m Message, mode modes.Mode) *op {
	m.Lane = LaneMain
	o := sessionOp("send.message", m.Session, m.content(modes.Settings{Mode: mode, Debounce: new(time.Duration(0))}))
	o.setting = " 2 summarize  1000 100000000"
	return o
}

// started notes the runs in an answer, and describes each with its messages.
func (d *driver) started(a answer) (runs []string) {
	for a.line != "" {
		s := new(link).decodeStart(new(laneClaims), a.line.section())
		d.fences[s.run.token] = s.run.fence
		runs = append(runs, fmt.Sprint(s.run.token, s.run.Kind, s.run.Attempt, s.inTurn, s.hasWaiting, a.attached[:len(s.entries)]))
		a.attached = a.attached[len(s.entries):]
	}
	return runs
}

// claim ends a batch with a claim, starts what that reserves, and describes every answer.
func (d *driver) claim(batch []*op) (answers []string) {
	all := d.do(append(batch, shardOp("claim.prepaid", LaneMain, "100"))...)
	for _, a := range all[:len(batch)] {
		answers = append(answers, fmt.Sprint(a.line, a.attached))
	}
	last := all[len(batch)]
	head := last.line.section()
	_, _, reserved := head.next(), head.next(), splitList(head.next())
	runs := d.started(last)
	for _, session := range reserved {
		runs = append(runs, d.started(d.do(sessionOp("claim.start", session))[0])...)
	}
	slices.Sort(runs)
	return append(answers, runs...)
}

// describe says what readers can learn of the sessions and their messages, and what the shard's indexes hold.
func (d *driver) describe(sessions []string, recent []Message) (lines []string) {
	reads := []*op{shardOp("read.line", LaneMain)}
	for _, session := range sessions {
		reads = append(reads, sessionOp("read.session_in_full", session, "100"), sessionOp("read.events", session, "", ""))
	}
	for _, m := range recent {
		reads = append(reads, lookupOp(m.Session, m.ID))
	}
	for _, a := range d.do(reads...) {
		lines = append(lines, fmt.Sprint(a.line, " ", strings.Join(a.attached, "|")))
	}
	lines[0] = lines[0][:strings.LastIndex(strings.TrimSpace(lines[0]), " ")] // without the oldest wait

	ctx, rdb, key := d.t.Context(), d.shard.queue.rdb, d.shard.keys.shared
	for _, name := range []string{"ready", "tidy", "timers", "signals", "outbox_order", "dead"} {
		members := rdb.ZRange(ctx, key(name), 0, -1).Val()
		lines = append(lines, fmt.Sprint(name, slices.Sorted(slices.Values(members))))
	}
	for _, session := range sessions {
		lines = append(lines, fmt.Sprint("inbox of ", session, " ", rdb.XLen(ctx, key("inbox:"+session)).Val()))
	}
	totals := rdb.HMGet(ctx, key("ledger"), "total accepted", "total completed", "total aborted", "total cancelled").Val()
	return append(lines, fmt.Sprint(rdb.HGetAll(ctx, key("locks")).Val(), rdb.HLen(ctx, key("tenants")).Val(), totals))
}

// timings are the times, fences and waits, in which two queues may differ.
var timings = regexp.MustCompile(`\d{13,}|running  main \d+`)

func agree(t *testing.T, what string, got, want []string) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s:\n got %q\nwant %q", what, got, want)
	}
	for i := range want {
		if got[i] != want[i] && timings.ReplaceAllString(got[i], "T") != timings.ReplaceAllString(want[i], "T") {
			t.Fatalf("%s:\n got %q\nwant %q", what, got[i], want[i])
		}
	}
}

// drawOp returns a random operation on a message's session, to be made for each driver.
func drawOp(random *rand.Rand, m Message, earlier string) func(*driver) *op {
	mode := []modes.Mode{modes.Steer, modes.Collect, modes.Followup, modes.SteerBacklog, modes.Interrupt}[random.IntN(5)]
	kind := random.IntN(64)
	return func(d *driver) *op {
		ofRun := func(name string, args ...string) *op {
			return sessionOp(name, m.Session, d.fences[m.Session]).with(args...)
		}
		others := []*op{
			ofRun("run.take", "1", "0"),
			ofRun("run.take", "1", "0"),
			ofRun("run.emit", "tool", "x", "tool", "0 running start search"),
			ofRun("run.emit", "model", "x"),
			sessionOp("run.emit", m.Session, "1", "model", "x", "delta", "0 running  stale"),
			ofRun("finish.run", "", "broken", "", string(Failed)),
			ofRun("finish.attempt", "", "again", "", "0", "3", "0"),
			sessionOp("workers.recover", m.Session, "driver", "3"),
			sessionOp("abort.request", m.Session, "", "", "1"),
			sessionOp("abort.request", m.Session, earlier, "", "1"),
			sessionOp("tidy.session", m.Session).withKey(d.shard.keys.store(m.Session)),
			sessionOp("erase.session", m.Session).withKey(d.shard.keys.store(m.Session)),
			lookupOp(m.Session, earlier),
			sendOp(Message{Session: m.Session, ID: earlier, Text: "again"}, mode),
		}
		switch {
		case kind < len(others):
			return others[kind]
		case kind < 25:
			return sendOp(m, mode)
		case kind < 50:
			return ofRun("run.emit", "model", "x", "delta", "0 running  "+m.Text)
		}
		return ofRun("finish.completed", m.Text)
	}
}

// The same batches go to two queues. One has no cache, and a hint for every session keeps it off the shortcuts.
func TestTheCacheAndTheShortcutsChangeNoOutcome(t *testing.T) {
	addr, sessions := RealServer(t), strings.Fields("a b c d e")
	fast, plain := newDriver(t, addr, "fast"), newDriver(t, addr, "plain")
	plain.shard.scriptsOnly.Store(true)
	plain.hints = sessions

	random, drawn := rand.New(rand.NewPCG(1, 1)), []Message{{Session: "a", ID: "first"}}
	for step := range 600 {
		var fastBatch, plainBatch []*op
		for range 1 + random.IntN(6) {
			id, earlier := fmt.Sprint("m", len(drawn)), drawn[max(len(drawn)-1-random.IntN(8), 0)].ID
			m := Message{Session: sessions[random.IntN(len(sessions))], ID: id, Text: id, Tenant: []string{"", "acme"}[random.IntN(2)]}
			if random.IntN(8) == 0 {
				m.Deliver = "gateway"
			}
			makeOp := drawOp(random, m, earlier)
			fastBatch, plainBatch, drawn = append(fastBatch, makeOp(fast)), append(plainBatch, makeOp(plain)), append(drawn, m)
		}
		what, recent := fmt.Sprint("step ", step), drawn[max(len(drawn)-30, 0):]
		fast.shard.scriptsOnly.Store(random.IntN(4) == 0) // which writes behind the cache's back
		if random.IntN(3) == 0 {
			fast.do(fastBatch...)
			plain.do(plainBatch...)
		} else {
			agree(t, what, fast.claim(fastBatch), plain.claim(plainBatch))
		}

		want := plain.describe(sessions, recent)
		fast.shard.scriptsOnly.Store(true)
		agree(t, what+", as stored", fast.describe(sessions, recent), want)
		fast.shard.scriptsOnly.Store(false)
		if random.IntN(4) == 0 {
			agree(t, what+", as cached", fast.describe(sessions, recent), want)
		}
	}
}

func TestLookingAtASessionLeavesItsNextMessageAtHand(t *testing.T) {
	d := newDriver(t, RealServer(t), "laneq")
	d.do(sendOp(Message{Session: "chat", ID: "a", Text: "a"}, modes.Followup), sendOp(Message{Session: "chat", ID: "b", Text: "b"}, modes.Followup))
	d.do(sessionOp("read.session_in_full", "chat", "100"))
	if a := d.do(shardOp("claim.prepaid", LaneMain, "1"))[0]; len(a.attached) != 1 {
		t.Errorf("the claim started nothing: %q", a.line)
	}
}

// luaMemory returns the bytes that the server's function libraries can still reach.
func (d *driver) luaMemory() int64 {
	ctx, rdb := d.t.Context(), d.shard.queue.rdb
	rdb.FunctionLoadReplace(ctx, `#!lua name=measure
		redis.register_function('measure', function() collectgarbage() return collectgarbage('count') end)`)
	kilobytes, err := rdb.FCall(ctx, "measure", nil).Int64()
	if err != nil {
		d.t.Fatal(err)
	}
	return kilobytes << 10
}

func TestLuaLetsGoOfMessagesThatHaveEnded(t *testing.T) {
	d := newDriver(t, RealServer(t), "laneq")
	before, text := d.luaMemory(), strings.Repeat("x", 60<<10)
	var reads []*op
	for i := range 100 {
		session := fmt.Sprint(i)
		d.do(sendOp(Message{Session: session, ID: session, Text: text}, modes.Followup))
		reads = append(reads, lookupOp(session, session))
	}
	d.do(reads...)
	for len(d.fences) < len(reads) {
		d.claim(nil)
	}
	for session, fence := range d.fences {
		d.do(sessionOp("finish.completed", session, fence, ""))
	}
	if held := d.luaMemory() - before; held > 1<<20 {
		t.Errorf("Lua holds %d bytes for an empty queue", held)
	}
}

func TestAQueueThatOthersWriteToDoesNotCostItsNeighbourTheCache(t *testing.T) {
	addr := RealServer(t)
	quiet, shared := newDriver(t, addr, "quiet"), newDriver(t, addr, "shared")
	quiet.do(sendOp(Message{Session: "chat", ID: "a", Text: "a"}, modes.Followup))
	for i := range 200 {
		shared.do(sendOp(Message{Session: fmt.Sprint(i), ID: "a", Text: strings.Repeat("x", 60<<10)}, modes.Followup))
		shared.shard.queue.rdb.HSet(t.Context(), shared.shard.keys.shared("ledger"), "stamp", i)
	}
	if a := quiet.do(shardOp("claim.prepaid", LaneMain, "1"))[0]; len(a.attached) != 1 {
		t.Errorf("the claim started nothing: %q", a.line)
	}
}

func (d *driver) delta(session, text string) *op {
	return sessionOp("run.emit", session, d.fences[session], "model", "x", "delta", "0 running  "+text)
}

// stream starts a run in each session and logs a delta, after which further ones take the shortcut.
func (d *driver) stream(sessions ...string) {
	for _, session := range sessions {
		d.claim([]*op{sendOp(Message{Session: session, ID: "x", Text: "x"}, modes.Followup)})
		d.do(d.delta(session, "first"))
	}
}

func TestADeltaForADamagedStateFailsAlone(t *testing.T) {
	d := newDriver(t, RealServer(t), "laneq")
	d.stream("before", "damaged", "after")
	ctx, rdb, key := t.Context(), d.shard.queue.rdb, d.shard.keys.shared
	rdb.HSet(ctx, key("sessions"), "damaged", rdb.HGet(ctx, key("sessions"), "damaged").Val()[:10])
	rdb.HSet(ctx, key("ledger"), "stamp", "edited")

	answers, err := d.newCall([]*op{d.delta("before", "second"), d.delta("damaged", "second"), d.delta("after", "second")}).execute(ctx)
	if err != nil {
		t.Fatal(err)
	}
	if answers[0].err != nil || answers[1].err == nil || answers[2].err != nil {
		t.Fatalf("only the second delta should fail: %v", answers)
	}
	for _, session := range []string{"before", "after"} {
		a := d.do(sessionOp("read.events", session, "", ""))[0]
		if !strings.HasSuffix(string(a.line), " 0 4") || strings.Count(fmt.Sprint(a.attached), "second") != 1 {
			t.Errorf("events of %s: %s %q", session, a.line, a.attached)
		}
	}
}

func TestADeltaThatTakesTheShortcutCountsAsProgress(t *testing.T) {
	d := newDriver(t, RealServer(t), "laneq")
	d.stream("chat")
	// The read leaves the session in the cache, which the delta must not leave stale.
	progress := func() int64 {
		line := string(d.do(sessionOp("read.session", "chat"))[0].line)
		return number(strings.Split(line[strings.LastIndex(line, "\t"):], " ")[5])
	}
	first := progress()
	for d.shard.queue.rdb.Time(t.Context()).Val().UnixMilli() == first {
		time.Sleep(time.Millisecond)
	}
	d.do(d.delta("chat", "second"))
	if second := progress(); second <= first {
		t.Errorf("progress went from %d to %d", first, second)
	}
}

func TestASendToADamagedStateFailsAlone(t *testing.T) {
	d := newDriver(t, RealServer(t), "laneq")
	send := func(session string) *op { return sendOp(Message{Session: session, ID: "a", Text: "a"}, modes.Followup) }
	d.do(send("opens-the-lane"))
	d.shard.queue.rdb.HSet(t.Context(), d.shard.keys.shared("sessions"), "damaged", "\x00cut")

	answers, err := d.newCall([]*op{send("before"), send("damaged"), send("after")}).execute(t.Context())
	if err != nil || answers[0].err != nil || answers[1].err == nil || answers[2].err != nil {
		t.Fatalf("only the second send should fail: %v, %v", answers, err)
	}
	if runs := d.claim(nil); len(runs) != 3 {
		t.Errorf("the claim started %q", runs)
	}
}
