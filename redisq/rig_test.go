package redisq_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

const (
	patience = 30 * time.Second // how long a test waits for what must happen
	forever  = time.Hour        // a delay that no test outlasts
	chat     = "chat"           // the session of a message that names none
)

// testShards spreads the rig's sessions over LANEQ_TEST_SHARDS shards.
var testShards, _ = strconv.Atoi(os.Getenv("LANEQ_TEST_SHARDS"))

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// tester is what testing.T and rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
	Context() context.Context
}

// rig is a queue whose runs the test drives by hand. Message ids are unique
// in a rig, so tests name a message by its id alone.
type rig struct {
	*redisq.Queue
	t        tester
	ctx      context.Context
	addr     string
	config   redisq.Config
	rdb      *redis.Client
	started  chan *turn
	sessions map[string]string // by message id
}

// newRig opens a queue without debounce on a Redis of its own.
func newRig(t *testing.T, configure ...func(*redisq.Config)) *rig {
	t.Parallel()
	return openRig(t, testredis.Addr(t), configure...)
}

func openRig(t tester, addr string, configure ...func(*redisq.Config)) *rig {
	r := &rig{t: t, ctx: t.Context(), addr: addr, started: make(chan *turn), sessions: map[string]string{}}
	r.config = redisq.Config{
		Shards:      testShards,
		Policy:      modes.Policy{Global: modes.Settings{Debounce: new(time.Duration(0))}},
		CallTimeout: patience,
		Logger:      slog.New(slog.DiscardHandler),
	}
	for _, f := range configure {
		f(&r.config)
	}
	r.Queue, r.rdb = r.connect(r.config)
	return r
}

func (r *rig) connect(config redisq.Config) (*redisq.Queue, *redis.Client) {
	r.t.Helper()
	rdb := redis.NewClient(&redis.Options{Addr: r.addr, ContextTimeoutEnabled: true, ReadTimeout: patience})
	r.t.Cleanup(func() { _ = rdb.Close() })
	q, err := redisq.Open(r.ctx, rdb, config)
	r.ok(err)
	r.t.Cleanup(func() { _ = q.Close() })
	return q, rdb
}

// elsewhere is the same rig, seen from another process.
func (r *rig) elsewhere(configure ...func(*redisq.Config)) *rig {
	other := *r
	for _, f := range configure {
		f(&other.config)
	}
	other.Queue, other.rdb = r.connect(other.config)
	return &other
}

func limited(lane string, limit int) func(*redisq.Config) {
	return func(c *redisq.Config) { c.Lanes = map[string]redisq.LaneConfig{lane: {Limit: limit}} }
}

type option = func(*redisq.Message)

func as(mode modes.Mode) option       { return func(m *redisq.Message) { m.Queue.Mode = mode } }
func in(session string) option        { return func(m *redisq.Message) { m.Session = session } }
func by(owner string) option          { return func(m *redisq.Message) { m.Owner = owner } }
func from(sender string) option       { return func(m *redisq.Message) { m.Sender = sender } }
func on(lane string) option           { return func(m *redisq.Message) { m.Lane = lane } }
func thread(id string) option         { return func(m *redisq.Message) { m.Route.Thread = id } }
func channel(name string) option      { return func(m *redisq.Message) { m.Route.Channel = name } }
func scope(label string) option       { return func(m *redisq.Message) { m.Scope = label } }
func tenant(name string) option       { return func(m *redisq.Message) { m.Tenant = name } }
func saying(text string) option       { return func(m *redisq.Message) { m.Text = text } }
func debounce(d time.Duration) option { return func(m *redisq.Message) { m.Queue.Debounce = &d } }
func deliverTo(name string) option    { return func(m *redisq.Message) { m.Deliver = name } }
func lasting(d time.Duration) option  { return func(m *redisq.Message) { m.Timeout = d } }
func streamed(s redisq.Stream) option { return func(m *redisq.Message) { m.Stream = s } }
func fragile(m *redisq.Message)       { m.OnLost = redisq.OnLostFail }
func capped(n int, drop modes.Drop) option {
	return func(m *redisq.Message) { m.Queue.Cap, m.Queue.Drop = n, drop }
}

// incompatibilities has one way for each field to keep two messages apart.
var incompatibilities = map[string]option{
	"channel": channel("other"),
	"account": func(m *redisq.Message) { m.Route.Account = "other" },
	"to":      func(m *redisq.Message) { m.Route.To = "other" },
	"thread":  thread("other"),
	"lane":    on("other"),
	"scope":   scope("other"),
	"deliver": deliverTo("other"),
	"tenant":  tenant("other"),
}

// try sends a message whose text is its id, unless an option says otherwise.
func (r *rig) try(id string, options ...option) (redisq.Receipt, error) {
	m := redisq.Message{Session: chat, ID: id, Text: id}
	for _, f := range options {
		f(&m)
	}
	r.sessions[id] = m.Session
	return r.Send(r.ctx, m)
}

func (r *rig) send(id string, options ...option) redisq.Receipt {
	r.t.Helper()
	receipt, err := r.try(id, options...)
	r.ok(err)
	return receipt
}

func (r *rig) sendAll(ids []string, options ...option) {
	r.t.Helper()
	for _, id := range ids {
		r.send(id, options...)
	}
}

// refused sends a message that must be turned away and leave no trace.
func (r *rig) refused(want error, id string, options ...option) (message string) {
	r.t.Helper()
	_, err := r.try(id, options...)
	r.fails(err, want)
	r.unknown(id)
	return err.Error()
}

func (r *rig) unknown(id string) {
	r.t.Helper()
	_, err := r.Lookup(r.ctx, r.sessions[id], id)
	r.fails(err, redisq.ErrNotFound)
}

// command sends text that must be answered, not queued.
func (r *rig) command(text string, options ...option) redisq.Answer {
	r.t.Helper()
	receipt := r.send(fmt.Sprint("command-", len(r.sessions)), append(options, saying(text))...)
	if receipt.Command == nil {
		r.t.Fatalf("%q got no answer: %+v", text, receipt)
	}
	return *receipt.Command
}

// abort aborts a message, or with no id the whole chat, for an admin.
func (r *rig) abort(id string) redisq.AbortResult {
	r.t.Helper()
	request := redisq.AbortRequest{Session: chat, ID: id, Admin: true}
	if session, ok := r.sessions[id]; ok {
		request.Session = session
	}
	result, err := r.Abort(r.ctx, request)
	r.ok(err)
	return result
}

func (r *rig) abortAs(requester, id string) (redisq.AbortResult, error) {
	return r.Abort(r.ctx, redisq.AbortRequest{Session: chat, ID: id, Requester: requester})
}

func (r *rig) status(id string) redisq.Status {
	r.t.Helper()
	status, err := r.Lookup(r.ctx, r.sessions[id], id)
	r.ok(err)
	return status
}

// are checks the present state of messages.
func (r *rig) are(state redisq.State, ids ...string) {
	r.t.Helper()
	for _, id := range ids {
		r.equal("state of "+id, r.status(id).State, state)
	}
}

// ends waits for a message's final state.
func (r *rig) ends(state redisq.State, id string) redisq.Status {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.ctx, patience)
	defer cancel()
	status, err := r.Wait(ctx, r.sessions[id], id)
	r.equal("final state of "+id, status.State, state)
	r.ok(err)
	return status
}

func (r *rig) session(key string) redisq.Session {
	r.t.Helper()
	session, err := r.Session(r.ctx, key)
	r.ok(err)
	return session
}

// idle checks that the chat has no run and nothing waiting.
func (r *rig) idle() {
	r.t.Helper()
	if s := r.session(chat); s.Phase != redisq.PhaseIdle || s.Run != nil || s.WaitingCount != 0 {
		r.t.Fatalf("session is not idle: %+v", s)
	}
}

func (r *rig) lane(name string) redisq.Lane {
	r.t.Helper()
	lane, err := r.Lane(r.ctx, name)
	r.ok(err)
	return lane
}

func (r *rig) updateLane(name string, update redisq.LaneUpdate) {
	r.t.Helper()
	_, err := r.UpdateLane(r.ctx, name, update)
	r.ok(err)
}

func (r *rig) pause(lane string)  { r.updateLane(lane, redisq.LaneUpdate{Paused: new(true)}) }
func (r *rig) resume(lane string) { r.updateLane(lane, redisq.LaneUpdate{Paused: new(false)}) }

// events returns a session's log so far, or only the given types.
func (r *rig) events(session string, types ...redisq.EventType) (events []redisq.Event) {
	r.t.Helper()
	for cursor := ""; ; {
		page, err := r.History(r.ctx, session, cursor)
		r.ok(err)
		if len(page) == 0 {
			return events
		}
		for _, e := range page {
			if len(types) == 0 || slices.Contains(types, e.Type) {
				events = append(events, e)
			}
			cursor = e.Cursor
		}
	}
}

func (r *rig) ok(err error) {
	r.t.Helper()
	r.fails(err, nil)
}

func (r *rig) fails(err, want error) {
	r.t.Helper()
	if !errors.Is(err, want) {
		r.t.Fatalf("error: got %v, want %v", err, want)
	}
}

func (r *rig) equal(what string, got, want any) {
	r.t.Helper()
	if !reflect.DeepEqual(got, want) {
		r.t.Fatalf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

// list compares ids or texts in order.
func (r *rig) list(what string, got []string, want ...string) {
	r.t.Helper()
	if !slices.Equal(got, want) {
		r.t.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

func (r *rig) expect(holds bool, format string, args ...any) {
	r.t.Helper()
	if !holds {
		r.t.Fatalf(format, args...)
	}
}

// until waits for a state of Redis that no signal announces.
func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	deadline := time.Now().Add(patience)
	for pause := 50 * time.Microsecond; !holds(); pause = min(2*pause, 20*time.Millisecond) {
		r.expect(time.Now().Before(deadline), "gave up waiting until %s", what)
		time.Sleep(pause)
	}
}

func receive[T any](r *rig, what string, c <-chan T) (value T) {
	r.t.Helper()
	select {
	case value = <-c:
	case <-time.After(patience):
		r.t.Fatalf("gave up waiting for %s", what)
	}
	return value
}

func pluck[T any](items []T, field func(T) string) (values []string) {
	for _, item := range items {
		values = append(values, field(item))
	}
	return values
}

func idsOf(messages []redisq.Message) []string {
	return pluck(messages, func(m redisq.Message) string { return m.ID })
}

func numbered(prefix string, n int) (ids []string) {
	for i := range n {
		ids = append(ids, fmt.Sprint(prefix, i))
	}
	return ids
}
