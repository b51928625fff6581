// Package diagnostics watches a queue's health: it classifies sessions that
// stay busy, ends stalled runs and mends stuck sessions ([Watch]), exports
// Prometheus metrics ([NewCollector], [RunMetrics]) and checks a deployment
// ([Doctor]). Crash recovery is part of redisq and does not depend on it.
package diagnostics

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/laneq/laneq/redisq"
)

// Class says what is the matter with a busy session. It is empty when nothing is.
type Class string

// The classes, as they appear in logs, events and metrics.
const (
	// LongRunning is a run that takes long but shows no sign of trouble.
	LongRunning Class = "session.long_running"
	// Stalled is a live run that has gone silent.
	Stalled Class = "session.stalled"
	// Stuck is bookkeeping with no live run behind it.
	Stuck Class = "session.stuck"
)

// Thresholds say how long a session may be busy, and a run silent.
type Thresholds struct {
	// Warn is how long a session is busy before it is classified, and how long
	// a run is silent before it is stalled. Default 2 minutes.
	Warn time.Duration
	// Abort is how long a run is silent before it is ended. It is never less
	// than Warn. Default three times Warn, and at least 5 minutes.
	Abort time.Duration
}

func (t Thresholds) withDefaults() Thresholds {
	t.Warn = cmp.Or(max(t.Warn, 0), 2*time.Minute)
	t.Abort = max(t.Warn, cmp.Or(max(t.Abort, 0), max(5*time.Minute, 3*t.Warn)))
	return t
}

// Verdict is the result of [Thresholds.Classify].
type Verdict struct {
	Class Class
	Text  string // the reason, for a person
	Abort bool   // the run has been silent for long enough to be ended
}

// Classify judges a session by one reading of it, on Redis's clock. A session
// that waits for a slot, a debounce window, a retry or a paused lane is healthy.
// A reading cannot show that a session is [Stuck]: [redisq.Queue.Repair] finds that.
func (t Thresholds) Classify(s redisq.Session) Verdict {
	t = t.withDefaults()
	run, now := s.Run, s.Now
	if run == nil || !run.Active || now.Sub(s.Since) <= t.Warn {
		return Verdict{}
	}
	silence := now.Sub(run.Progress)
	text := fmt.Sprintf("running for %s, silent for %s", rounded(now.Sub(run.Started)), rounded(silence))
	if run.Activity != redisq.ActivityNone {
		text += fmt.Sprintf(" (%s)", run.Activity)
	}
	if silence < t.tolerated(run.Activity) {
		return Verdict{Class: LongRunning, Text: text}
	}
	return Verdict{Class: Stalled, Text: text, Abort: silence >= t.Abort}
}

// tolerated is how long a run may be silent in an activity without being stalled.
func (t Thresholds) tolerated(activity redisq.Activity) time.Duration {
	switch activity {
	case redisq.ActivityChild, redisq.ActivitySlot, redisq.ActivityPerson:
		return math.MaxInt64
	case redisq.ActivityModel:
		return t.Abort
	default:
		return t.Warn
	}
}

func rounded(d time.Duration) time.Duration { return d.Round(100 * time.Millisecond) }
