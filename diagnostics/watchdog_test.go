package diagnostics_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/diagnostics"
	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/modes"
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

func (f *fleet) watch(thresholds diagnostics.Thresholds) (stop func()) {
	q := f.open()
	ctx, cancel := context.WithCancel(f.t.Context())
	var watching sync.WaitGroup
	watching.Go(func() { diagnostics.Watch(ctx, q, thresholds) })
	stop = func() {
		cancel()
		watching.Wait()
	}
	f.t.Cleanup(stop)
	return stop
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

func TestARunIsAbortedOnlyAfterItGoesSilent(t *testing.T) {
	const abort = time.Second
	f, silence := newFleet(t), make(chan time.Duration, 1)
	f.watch(diagnostics.Thresholds{Warn: abort / 2, Abort: abort})
	redisqtest.Work(t, f.Queue, redisq.WorkerConfig{}, func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		var last time.Time
		for began := time.Now(); time.Since(began) < 3*abort; time.Sleep(abort / 20) {
			last = time.Now()
			run.Progress(redisq.ActivityTool)
		}
		if ctx.Err() != nil {
			t.Error("the run was stopped while it made progress")
		}
		if <-ctx.Done(); !errors.Is(context.Cause(ctx), redisq.ErrStalled) {
			t.Errorf("stopped with %v", context.Cause(ctx))
		}
		silence <- time.Since(last)
		return redisq.Reply{}, ctx.Err()
	})
	f.send(redisq.Message{Session: "s"})

	if status, silent := f.ends("s", "A", redisq.TimedOut), <-silence; status.Reason != "stalled" || silent < abort*9/10 {
		t.Errorf("reason %q after %s of silence", status.Reason, silent)
	}
	found := f.findings("s")
	if first, last := found[0].Reason, found[len(found)-1].Reason; first != "session.long_running" || last != "session.stalled" {
		t.Errorf("the findings went from %s to %s", first, last)
	}
	testredis.Eventually(t, "the abort is logged", func() bool { return f.logged("aborted=true") == 1 })
}

func TestTheFleetReportsAFindingOnceAndEverMoreRarely(t *testing.T) {
	const warn = 60 * time.Millisecond
	f := newFleet(t)
	for range 3 {
		f.watch(diagnostics.Thresholds{Warn: warn, Abort: time.Hour})
	}
	redisqtest.Work(t, f.Queue, redisq.WorkerConfig{}, hang)
	f.send(redisq.Message{Session: "s"})
	testredis.Eventually(t, "five findings are logged, each with its event", func() bool {
		return f.logged("session.stalled") >= 5 && f.logged("session.stalled") == len(f.findings("s"))
	})

	found := f.findings("s")
	for i, next := range found[1:] {
		if pause := next.At.Sub(found[i].At); pause < warn<<i {
			t.Errorf("finding %d came after %s", i+2, pause)
		}
	}
	session, err := f.Session(t.Context(), "s")
	if err != nil || session.Run.Diagnostic != "session.stalled" {
		t.Errorf("the session shows %+v, %v", session.Run, err)
	}
}

func TestAFindingThatProgressHasOutdatedAbortsNothing(t *testing.T) {
	f, runs := newFleet(t), make(chan *redisq.Run)
	redisqtest.Work(t, f.Queue, redisq.WorkerConfig{}, func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		runs <- run
		return hang(ctx, run)
	})
	f.send(redisq.Message{Session: "s"})
	run := <-runs
	stale, err := f.Session(t.Context(), "s")
	f.ok(err)
	testredis.Eventually(t, "progress is stored", func() bool {
		run.Write(".")
		fresh, err := f.Session(t.Context(), "s")
		return err == nil && fresh.Run.Progress.After(stale.Run.Progress)
	})

	if reported, err := f.Report(t.Context(), redisq.Finding{Session: stale, Class: "session.stalled", Abort: true}); reported || err != nil {
		t.Errorf("reported %t, %v", reported, err)
	}
}

func TestWaitingSessionsAndPatientRunsAreLeftAlone(t *testing.T) {
	f := newFleet(t)
	redisqtest.Work(t, f.Queue, redisq.WorkerConfig{}, func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		switch run.Session {
		case "retry":
			return redisq.Reply{}, redisq.Postpone(errors.New("later"), time.Hour)
		case "debounce":
			return done(ctx, run)
		case "person":
			run.Progress(redisq.ActivityPerson)
		}
		return hang(ctx, run)
	})
	_, err := f.UpdateLane(t.Context(), "paused", redisq.LaneUpdate{Paused: new(true)})
	f.ok(err)
	f.send(redisq.Message{Session: "paused", Lane: "paused"})
	f.send(redisq.Message{Session: "debounce", Lane: "paused"})
	f.send(redisq.Message{Session: "debounce", ID: "B", Queue: modes.Settings{Debounce: new(time.Hour)}})
	_, err = f.Abort(t.Context(), redisq.AbortRequest{Session: "debounce", ID: "A"})
	f.ok(err)
	f.send(redisq.Message{Session: "retry"})
	f.send(redisq.Message{Session: "person", Lane: "narrow"})
	f.send(redisq.Message{Session: "slot", Lane: "narrow"})
	testredis.Eventually(t, "each run has said what it waits for", func() bool {
		person, _ := f.Session(t.Context(), "person")
		retry, _ := f.Session(t.Context(), "retry")
		return person.Run != nil && person.Run.Activity == redisq.ActivityPerson && retry.Phase == redisq.PhaseRetry
	})

	f.watch(diagnostics.Thresholds{Warn: 20 * time.Millisecond, Abort: 20 * time.Millisecond})
	testredis.Eventually(t, "the watchdog has been round a few times", func() bool { return len(f.findings("person")) >= 3 })
	for _, session := range []string{"paused", "debounce", "retry", "slot"} {
		if found := f.findings(session); len(found) > 0 {
			t.Errorf("%s: %+v", session, found)
		}
	}
	if f.logged("session.stalled")+f.logged("session.stuck") > 0 {
		t.Error("a healthy session was warned about")
	}
}

func TestASessionThatNothingWillScheduleIsRecovered(t *testing.T) {
	for damaged, prepare := range map[string]func(*fleet){
		"ready": func(f *fleet) { f.send(redisq.Message{Session: "s"}) },
		"timers": func(f *fleet) {
			f.send(redisq.Message{Session: "s", ID: "first"})
			f.send(redisq.Message{Session: "s", Queue: modes.Settings{Debounce: new(time.Second)}})
			_, err := f.Abort(f.t.Context(), redisq.AbortRequest{Session: "s", ID: "first"})
			f.ok(err)
		},
		"workers": func(f *fleet) {
			doomed, started := f.open(), make(chan struct{})
			go doomed.Work(f.t.Context(), redisq.WorkerConfig{Lease: time.Hour}, func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) { //nolint:errcheck // closing it is its death
				close(started)
				return hang(f.t.Context(), run)
			})
			f.send(redisq.Message{Session: "s"})
			<-started
			doomed.Close()
			f.deleteKeys("*:lease:*")
		},
	} {
		t.Run("without the key "+damaged, func(t *testing.T) {
			f := newFleet(t)
			prepare(f)
			f.deleteKeys("*}:" + damaged)
			f.watch(diagnostics.Thresholds{Warn: 20 * time.Millisecond})
			testredis.Eventually(t, "the repair is logged", func() bool { return f.logged("session.stuck") == 1 })

			redisqtest.Work(t, f.Queue, redisq.WorkerConfig{}, done)
			f.ends("s", "A", redisq.Completed)
			if !slices.ContainsFunc(f.findings("s"), func(e redisq.Event) bool { return e.Reason == "session.stuck" }) {
				t.Error("no event tells of the repair")
			}
			testredis.Eventually(t, "the lane is at rest", func() bool {
				lane, err := f.Lane(t.Context(), "main")
				return err == nil && lane.Active+lane.Ready+lane.Depth == 0
			})
		})
	}
}

func TestAStalledRunIsFoundAmongManyWaitingSessions(t *testing.T) {
	f := newFleet(t)
	var senders sync.WaitGroup
	for i := range 250 {
		senders.Go(func() { f.send(redisq.Message{Session: fmt.Sprint(i), Lane: "unserved"}) })
	}
	senders.Wait()
	redisqtest.Work(t, f.Queue, redisq.WorkerConfig{Lanes: []string{"main"}}, hang)
	f.watch(diagnostics.Thresholds{Warn: 200 * time.Millisecond, Abort: 200 * time.Millisecond})
	f.send(redisq.Message{Session: "s"})
	f.ends("s", "A", redisq.TimedOut)
}
