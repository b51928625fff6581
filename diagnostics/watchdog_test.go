package diagnostics_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/laneq/laneq/diagnostics"
	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/redisq/redisqtest"
)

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
	send := func(f *fleet) { f.send(redisq.Message{Session: "s"}) }
	for damaged, prepare := range map[string]func(*fleet){
		"ready":       send,
		"ready:main/": send,
		"queues:main": send,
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
			f.deleteKeys("*:" + damaged)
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

func TestOneTurnEndsEveryStalledRunHoweverMany(t *testing.T) {
	const runs = 3 * diagnostics.SweepPages
	f, started := newFleet(t), make(chan struct{}, runs)
	_, err := f.UpdateLane(t.Context(), "main", redisq.LaneUpdate{Limit: new(runs)})
	f.ok(err)
	redisqtest.Work(t, f.Queue, redisq.WorkerConfig{Concurrency: runs}, func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		started <- struct{}{}
		<-t.Context().Done() // a run that left the listing would shift the pages
		return hang(ctx, run)
	})
	for i := range runs {
		f.send(redisq.Message{Session: fmt.Sprint(i)})
		<-started
	}
	testredis.Eventually(t, "Redis's clock has moved on", func() bool {
		last, err := f.Session(t.Context(), fmt.Sprint(runs-1))
		return err == nil && last.Now.After(last.Since)
	})

	f.ok(diagnostics.Turns(f.Queue, diagnostics.Thresholds{Warn: 1, Abort: 1})(t.Context()))
	if aborted := f.logged("aborted=true"); aborted != runs {
		t.Errorf("%d of %d runs were aborted", aborted, runs)
	}
}

func TestTheSweepGoesOnWhereItStopped(t *testing.T) {
	const sessions = diagnostics.SweepPages + 5
	f := newFleet(t)
	for i := range sessions {
		f.send(redisq.Message{Session: fmt.Sprint(i)})
	}
	f.deleteKeys("*:ready:*")
	turn := diagnostics.Turns(f.Queue, diagnostics.Thresholds{Warn: 1})
	testredis.Eventually(t, "every session is repaired", func() bool {
		f.ok(turn(t.Context()))
		return f.logged("session.stuck") == sessions
	})
}
