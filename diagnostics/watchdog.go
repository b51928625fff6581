package diagnostics

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/laneq/laneq/redisq"
)

// sweepPages bounds a turn's share of the sweep over all sessions.
const sweepPages = 20

// Watch classifies busy sessions until ctx ends. It reports each finding as a
// log line and a diagnostic event, aborts runs that stay silent, and repairs
// stuck sessions. Any number of processes may call it: they take turns, and the
// fleet reports a finding once, then ever more rarely while nothing changes.
func Watch(ctx context.Context, q *redisq.Queue, t Thresholds) {
	w := watchdog{queue: q, thresholds: t.withDefaults(), pageSize: 100}
	period := min(max(w.thresholds.Warn/4, 10*time.Millisecond), 30*time.Second)
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(period):
		}
		mine, err := q.TakeTurn(ctx, "diagnostics", period)
		if mine {
			err = w.turn(ctx)
		}
		if err != nil && ctx.Err() == nil {
			q.Config().Logger.Warn("diagnostics could not check every session", "error", err)
		}
	}
}

type watchdog struct {
	queue      *redisq.Queue
	thresholds Thresholds
	pageSize   int
	swept      string // the cursor at which the sweep goes on
}

// turn examines every run, so that a stalled one is ended on time however large the queue. It then
// sweeps through some more of all the sessions, since a stuck one may be missing from every index.
func (w *watchdog) turn(ctx context.Context) error {
	_, runsErr := w.scan(ctx, redisq.SessionFilter{Phase: redisq.PhaseRunning}, "", math.MaxInt)
	var sweepErr error
	w.swept, sweepErr = w.scan(ctx, redisq.SessionFilter{}, w.swept, sweepPages)
	return cmp.Or(runsErr, sweepErr)
}

// scan examines some pages of a listing, and returns the cursor of the next.
func (w *watchdog) scan(ctx context.Context, filter redisq.SessionFilter, cursor string, pages int) (next string, failed error) {
	for range pages {
		page, err := w.queue.Sessions(ctx, filter, redisq.PageRequest{Cursor: cursor, Limit: w.pageSize})
		if err != nil {
			return cursor, err
		}
		// Together, the sessions of a page share their calls to Redis. One that fails hides no other.
		var group errgroup.Group
		for _, session := range page.Items {
			if session.Phase != redisq.PhaseIdle || session.WaitingCount > 0 {
				group.Go(func() error { return w.examine(ctx, session) })
			}
		}
		failed = cmp.Or(group.Wait(), failed)
		if cursor = page.Next; cursor == "" {
			break
		}
	}
	return cursor, failed
}

func (w *watchdog) examine(ctx context.Context, s redisq.Session) error {
	if s.Now.Sub(s.Since) <= w.thresholds.Warn {
		return nil
	}
	// Only Redis can tell whether a lock has an owner and a turn its place in line.
	fault, err := w.queue.Repair(ctx, s.Key)
	if err != nil {
		return err
	}
	if fault != "" {
		w.logFinding(ctx, s, Verdict{Class: Stuck, Text: fault})
		return nil
	}
	verdict := w.thresholds.Classify(s)
	if verdict.Class == "" {
		return nil
	}
	// Report does nothing if the run has made progress since s was read, however long ago that was.
	reported, err := w.queue.Report(ctx, redisq.Finding{
		Session: s, Class: string(verdict.Class), Text: verdict.Text, Backoff: w.thresholds.Warn, Abort: verdict.Abort,
	})
	if reported {
		w.logFinding(ctx, s, verdict)
	}
	return err
}

func (w *watchdog) logFinding(ctx context.Context, s redisq.Session, verdict Verdict) {
	level := slog.LevelWarn
	if verdict.Class == LongRunning {
		level = slog.LevelInfo
	}
	attrs := []any{"session", s.Key, "lane", s.Lane, "waiting", s.WaitingCount, "detail", verdict.Text}
	if s.Run != nil {
		attrs = append(attrs, "run", s.Run.ID, "worker", s.Run.Worker, "aborted", verdict.Abort)
	}
	w.queue.Config().Logger.Log(ctx, level, string(verdict.Class), attrs...)
}
