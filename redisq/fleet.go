package redisq

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"time"
)

// Worker describes a worker, as of its last renewal.
type Worker struct {
	// ID is the token of its lease, and changes if it loses that.
	ID   string
	Name string
	// Lanes is nil if it serves all.
	Lanes []string
	// Concurrency is its limit per lane, and Active its runs in all lanes.
	Concurrency, Active int
	// Draining says that it is shutting down.
	Draining bool
	Started  time.Time
	// Expires is when its lease runs out unless it is renewed.
	Expires time.Time
}

// Workers lists the workers whose leases have not run out.
func (q *Queue) Workers(ctx context.Context) ([]Worker, error) {
	a := q.shards[0].reads.do(ctx, shardOp("read.workers"))
	workers := make([]Worker, len(a.attached)/2)
	for i := range workers {
		if err := json.Unmarshal([]byte(a.attached[2*i]), &workers[i]); err != nil {
			return nil, err
		}
		workers[i].Expires = timeOf(a.attached[2*i+1])
	}
	slices.SortFunc(workers, func(a, b Worker) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return workers, a.err
}

// Totals returns the fleet's counters: messages "accepted", "steered" and in
// each final state; runs "retried" and "recovered"; findings of each diagnostic class.
func (q *Queue) Totals(ctx context.Context) (map[string]int64, error) {
	answers, err := q.readEveryShard(ctx, "read.totals")
	totals := map[string]int64{}
	for _, a := range answers {
		for a.line != "" {
			name := a.line.text()
			totals[name] += a.line.int64()
		}
	}
	return totals, err
}

// A Finding is what a watchdog has concluded about a session's active run.
type Finding struct {
	// Session is the reading on which it rests.
	Session     Session
	Class, Text string
	// Backoff is how long the fleet keeps quiet about the same class. It doubles with each repeat.
	Backoff time.Duration
	// Abort also ends the run as [TimedOut], for the reason "stalled".
	Abort bool
}

// Report logs a finding as an [EventDiagnostic], and reports whether it did.
// It does not if the fleet has said the same lately, or if the run has ended or
// made progress that outdates the finding.
func (q *Queue) Report(ctx context.Context, f Finding) (bool, error) {
	run := f.Session.Run
	if run == nil {
		return false, nil
	}
	o := sessionOp("diagnose.report", escape(f.Session.Key), strconv.FormatInt(run.Fence, 10),
		strconv.FormatInt(run.Progress.UnixMilli(), 10), escape(f.Class), f.Text, millis(f.Backoff), flag(f.Abort))
	a := q.shardOf(o.session).controls.do(ctx, o)
	return a.line == "reported", a.err
}

// Repair mends a session whose bookkeeping has no live run behind it, and says
// what was wrong. For a sound session it does nothing and returns "".
func (q *Queue) Repair(ctx context.Context, session string) (fault string, err error) {
	if err := checkRequired("session", session); err != nil {
		return "", err
	}
	o := sessionOp("diagnose.repair", escape(session), strconv.Itoa(defaultMaxFailures))
	a := q.shardOf(o.session).controls.do(ctx, o)
	return string(a.line), a.err
}
