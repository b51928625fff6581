package diagnostics_test

import (
	"testing"
	"time"

	"github.com/laneq/laneq/diagnostics"
	"github.com/laneq/laneq/redisq"
)

func running(busy, silent time.Duration, activity redisq.Activity) redisq.Session {
	now := time.Unix(1e9, 0)
	run := &redisq.RunInfo{Active: true, Started: now.Add(-busy), Progress: now.Add(-silent), Activity: activity}
	return redisq.Session{Phase: redisq.PhaseRunning, Now: now, Since: run.Started, Run: run}
}

func TestARunIsJudgedByItsSilenceAndActivity(t *testing.T) {
	const m, h = time.Minute, time.Hour
	for name, c := range map[string]struct {
		thresholds diagnostics.Thresholds
		session    redisq.Session
		class      diagnostics.Class
		abort      bool
	}{
		"busy for no longer than the threshold": {session: running(2*m, 2*m, redisq.ActivityNone)},
		"making progress":                       {session: running(h, m, redisq.ActivityTool), class: diagnostics.LongRunning},
		"silent":                                {session: running(h, 2*m, redisq.ActivityNone), class: diagnostics.Stalled},
		"silent in a tool":                      {session: running(h, 6*m-1, redisq.ActivityTool), class: diagnostics.Stalled},
		"silent in a tool for too long":         {session: running(h, 6*m, redisq.ActivityTool), class: diagnostics.Stalled, abort: true},
		"silent in a model call":                {session: running(h, 6*m-1, redisq.ActivityModel), class: diagnostics.LongRunning},
		"silent in a model call for too long":   {session: running(h, 6*m, redisq.ActivityModel), class: diagnostics.Stalled, abort: true},
		"awaiting a child":                      {session: running(h, h, redisq.ActivityChild), class: diagnostics.LongRunning},
		"awaiting a slot":                       {session: running(h, h, redisq.ActivitySlot), class: diagnostics.LongRunning},
		"awaiting a person":                     {session: running(h, h, redisq.ActivityPerson), class: diagnostics.LongRunning},
		"a short warning leaves five minutes": {
			diagnostics.Thresholds{Warn: time.Second}, running(h, 5*m-1, redisq.ActivityNone), diagnostics.Stalled, false,
		},
		"no abort comes before the warning": {
			diagnostics.Thresholds{Warn: 10 * m, Abort: m}, running(h, 9*m, redisq.ActivityModel), diagnostics.LongRunning, false,
		},
	} {
		if got := c.thresholds.Classify(c.session); got.Class != c.class || got.Abort != c.abort {
			t.Errorf("%s: got %+v, want class %q and abort %t", name, got, c.class, c.abort)
		}
	}
}

func TestWaitingIsHealthy(t *testing.T) {
	for _, phase := range []redisq.Phase{redisq.PhaseIdle, redisq.PhaseDebounce, redisq.PhaseReady, redisq.PhaseRetry} {
		session := running(time.Hour, time.Hour, redisq.ActivityNone)
		session.Phase, session.Run.Active = phase, false
		if phase != redisq.PhaseRetry {
			session.Run = nil
		}
		if got := (diagnostics.Thresholds{}).Classify(session); got != (diagnostics.Verdict{}) {
			t.Errorf("%s: got %+v", phase, got)
		}
	}
}
