package redisq

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/laneq/laneq/redisq/internal/session"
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
	listed, err := q.store.Workers(ctx)
	workers := make([]Worker, len(listed))
	for i, w := range listed {
		workers[i] = Worker{
			ID: w.Token, Name: w.Name, Lanes: w.Lanes, Concurrency: int(w.Concurrency), Active: int(w.Active), Draining: w.Draining,
			Started: timeOf(w.Started), Expires: timeOf(w.Deadline),
		}
	}
	slices.SortFunc(workers, func(a, b Worker) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return workers, err
}

// Totals returns the fleet's counters: messages "accepted", "steered" and in
// each final state; runs "retried" and "recovered"; findings of each diagnostic class.
func (q *Queue) Totals(ctx context.Context) (map[string]int64, error) {
	return q.store.Totals(ctx)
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
	finding := session.Finding{
		Fence: run.Fence, Progress: run.Progress.UnixMilli(), Class: f.Class, Text: f.Text, Pause: session.Millis(f.Backoff), Abort: f.Abort,
	}
	return q.change(ctx, f.Session.Key, nil, func(s *session.Session) bool { return s.Report(finding) })
}

// Repair mends a session whose bookkeeping has no live run behind it, and says
// what was wrong. For a sound session it does nothing and returns "".
func (q *Queue) Repair(ctx context.Context, key string) (fault string, err error) {
	if err := checkRequired("session", key); err != nil {
		return "", err
	}
	repair, err := q.change(ctx, key, nil, func(s *session.Session) session.Repair { return s.Repair(defaultMaxFailures) })
	if repair.LostHolder != "" {
		err = q.store.ShardOf(key).Revoke(ctx, repair.LostHolder) // so that a worker frees its slots
	}
	return repair.Fault, err
}
