package diagnostics_test

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/diagnostics"
	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/redisq/redisqtest"
)

// fleet is a queue whose processes share one log.
type fleet struct {
	*redisq.Queue
	t   *testing.T
	rdb redis.UniversalClient

	mu  sync.Mutex
	log strings.Builder
}

func newFleet(t *testing.T) *fleet {
	t.Parallel()
	f := &fleet{t: t, rdb: testredis.Client(t)}
	f.Queue = f.open()
	return f
}

func (f *fleet) open() *redisq.Queue {
	return redisqtest.OpenOn(f.t, f.rdb, redisq.Config{Logger: slog.New(slog.NewTextHandler(f, nil))})
}

func (f *fleet) Write(line []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.Write(line)
}

func (f *fleet) logged(text string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Count(f.log.String(), text)
}

func (f *fleet) watch(thresholds diagnostics.Thresholds) {
	q := f.open()
	var watching sync.WaitGroup
	watching.Go(func() { diagnostics.Watch(f.t.Context(), q, thresholds) })
	f.t.Cleanup(watching.Wait)
}

func (f *fleet) send(m redisq.Message) {
	f.t.Helper()
	m.ID, m.Text = cmp.Or(m.ID, "A"), cmp.Or(m.Text, "hello")
	_, err := f.Send(f.t.Context(), m)
	f.ok(err)
}

func (f *fleet) ends(session, id string, state redisq.State) redisq.Status {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), time.Minute)
	defer cancel()
	status, err := f.Wait(ctx, session, id)
	if err != nil || status.State != state {
		f.t.Fatalf("got %+v, %v; want %s", status, err, state)
	}
	return status
}

func (f *fleet) findings(session string) []redisq.Event {
	f.t.Helper()
	events, err := f.History(f.t.Context(), session, "")
	f.ok(err)
	return slices.DeleteFunc(events, func(e redisq.Event) bool { return e.Type != redisq.EventDiagnostic })
}

func (f *fleet) deleteKeys(pattern string) {
	f.t.Helper()
	f.ok(f.rdb.Del(f.t.Context(), f.rdb.Keys(f.t.Context(), pattern).Val()...).Err())
}

func (f *fleet) ok(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func done(context.Context, *redisq.Run) (redisq.Reply, error) { return redisq.Reply{}, nil }

func hang(ctx context.Context, _ *redisq.Run) (redisq.Reply, error) {
	<-ctx.Done()
	return redisq.Reply{}, ctx.Err()
}
