package redisq_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/redisq/redisqtest"
)

// faultLease is for workers whose lease a test waits out.
const faultLease = time.Second

// process is one member of a fleet: a queue on a client of its own.
type process struct {
	*redisq.Queue
	t   *testing.T
	ctx context.Context
}

func startProcess(t *testing.T, client redis.UniversalClient, cfg redisq.Config) process {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 4*patience)
	t.Cleanup(func() {
		cancel()
		client.Close()
	})
	cfg.Logger = slog.New(slog.DiscardHandler)
	q, err := redisq.Open(ctx, client, cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { q.Close() })
	return process{q, t, ctx}
}

func processAt(t *testing.T, addr string, cfg redisq.Config) process {
	t.Helper()
	return startProcess(t, redis.NewClient(&redis.Options{Addr: addr, ContextTimeoutEnabled: true}), cfg)
}

func mainLimit(limit int) redisq.Config {
	return redisq.Config{Lanes: map[string]redisq.LaneConfig{"main": {Limit: limit}}}
}

func (p process) work(cfg redisq.WorkerConfig, handler redisq.Handler) (stop func()) {
	return redisqtest.Work(p.t, p.Queue, cfg, handler)
}

func followup(session, id string) redisq.Message {
	settings := modes.Settings{Mode: modes.Followup, Debounce: new(time.Duration), Cap: 10000}
	return redisq.Message{Session: session, ID: id, Text: id, Queue: settings}
}

// insist sends the same id again while the outcome is unknown, as a gateway must.
func (p process) insist(m redisq.Message) error {
	for {
		if _, err := p.Send(p.ctx, m); !errors.Is(err, redisq.ErrUnavailable) || p.ctx.Err() != nil {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (p process) post(messages ...redisq.Message) {
	p.t.Helper()
	for _, m := range messages {
		p.ok(p.insist(m))
	}
}

func (p process) wantEnd(session, id string, state redisq.State) redisq.Status {
	p.t.Helper()
	status, err := p.Wait(p.ctx, session, id)
	for errors.Is(err, redisq.ErrUnavailable) && p.ctx.Err() == nil {
		time.Sleep(20 * time.Millisecond)
		status, err = p.Wait(p.ctx, session, id)
	}
	if err != nil || status.State != state {
		p.t.Fatalf("%s/%s: got %+v, %v; want %s", session, id, status, err, state)
	}
	return status
}

func (p process) wantRest() {
	p.t.Helper()
	testredis.Eventually(p.t, "no lock, slot or turn is left", func() bool {
		lanes, lanesErr := p.Lanes(p.ctx)
		busy, busyErr := p.Sessions(p.ctx, redisq.SessionFilter{Busy: true}, redisq.PageRequest{})
		return lanesErr == nil && busyErr == nil && len(busy.Items) == 0 &&
			!slices.ContainsFunc(lanes, func(l redisq.Lane) bool { return l.Active+l.Ready+l.Depth != 0 })
	})
}

func (p process) eventsOf(session string, kind redisq.EventType) []redisq.Event {
	p.t.Helper()
	events, err := p.History(p.ctx, session, "")
	p.ok(err)
	return slices.DeleteFunc(events, func(e redisq.Event) bool { return e.Type != kind })
}

func (p process) ok(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func awaited[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatal("waited in vain")
		panic("unreachable")
	}
}

func replying(text string) redisq.Handler {
	return func(context.Context, *redisq.Run) (redisq.Reply, error) { return redisq.Reply{Text: text}, nil }
}

// ledger is a handler that notes which messages it was given, and how many runs it had at once.
type ledger struct {
	pause time.Duration

	mu           sync.Mutex
	seen         map[string][]string
	active, peak int
}

func (l *ledger) handle(_ context.Context, run *redisq.Run) (redisq.Reply, error) {
	l.mu.Lock()
	if l.seen == nil {
		l.seen = map[string][]string{}
	}
	l.seen[run.Session] = append(l.seen[run.Session], run.Messages[0].ID)
	l.active++
	l.peak = max(l.peak, l.active)
	l.mu.Unlock()

	time.Sleep(l.pause)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.active--
	return redisq.Reply{}, nil
}

func (l *ledger) want(t *testing.T, session string, ids ...string) {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Equal(l.seen[session], ids) {
		t.Errorf("session %s ran %v, want %v", session, l.seen[session], ids)
	}
}

// underLoad keeps 24 conversations going before, during and after each fault,
// and checks that the ledger got every message once and in order.
func (p process) underLoad(l *ledger, faults ...func()) {
	p.t.Helper()
	var (
		senders errgroup.Group
		calm    atomic.Bool
		rounds  atomic.Int64
		sent    [24][]string
	)
	for i := range sent {
		senders.Go(func() error {
			for session := fmt.Sprint("load", i); !calm.Load(); rounds.Add(1) {
				var id string
				for range 3 {
					id = strconv.Itoa(len(sent[i]))
					if err := p.insist(followup(session, id)); err != nil {
						return err
					}
					sent[i] = append(sent[i], id)
				}
				_, _ = p.Wait(p.ctx, session, id) // only sets the pace
			}
			return nil
		})
	}
	for _, fault := range append(faults, func() { calm.Store(true) }) {
		goal := rounds.Load() + int64(len(sent))
		testredis.Eventually(p.t, "work goes on", func() bool { return rounds.Load() >= goal })
		fault()
	}
	p.ok(senders.Wait())
	p.wantRest()
	for i, ids := range sent {
		l.want(p.t, fmt.Sprint("load", i), ids...)
	}
}

// wire is a process's network. Set its fields before it is used.
type wire struct {
	// loseReplyTo names an operation of the script. Every other call that has it is executed but not answered.
	loseReplyTo string
	retries     int

	calls  atomic.Int64 // that had the operation
	dead   atomic.Bool  // nothing gets through any more
	deaf   atomic.Bool  // no subscription gets through
	frozen sync.RWMutex // while locked, commands hang and arrive later, as from a suspended process

	subscriptions sync.Map
}

func (w *wire) start(t *testing.T, addr string, cfg redisq.Config) process {
	t.Helper()
	dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		return &wireConn{Conn: conn, wire: w}, err
	}
	return startProcess(t, redis.NewClient(&redis.Options{Addr: addr, Dialer: dial, MaxRetries: w.retries, ContextTimeoutEnabled: true}), cfg)
}

// deafen reports whether there was a subscription to cut.
func (w *wire) deafen() (cut bool) {
	w.deaf.Store(true)
	for conn := range w.subscriptions.Range {
		cut = conn.(net.Conn).Close() == nil || cut
	}
	return cut
}

type wireConn struct {
	net.Conn
	wire      *wire
	loseReply atomic.Bool
}

func (c *wireConn) Write(data []byte) (int, error) {
	w := c.wire
	has := func(argument string) bool { return argument != "" && bytes.Contains(data, []byte("\r\n"+argument)) }
	if !w.frozen.TryRLock() {
		w.frozen.RLock()
		_ = c.SetWriteDeadline(time.Time{})
	}
	defer w.frozen.RUnlock()
	if has("subscribe") {
		w.subscriptions.Store(c.Conn, nil)
	}
	if w.dead.Load() || w.deaf.Load() && has("subscribe") {
		c.Close()
	}
	if has(w.loseReplyTo) && w.calls.Add(1)%2 == 1 {
		c.loseReply.Store(true)
	}
	return c.Conn.Write(data)
}

func (c *wireConn) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	if c.loseReply.Load() {
		c.Close()
		return 0, io.EOF
	}
	return n, err
}
