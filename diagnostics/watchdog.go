package diagnostics

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/laneq/laneq/redisq"
)

// One tick reads at most pagesPerTick pages of pageSize busy sessions. With
// more than that, the next tick goes on where this one stopped.
const (
	pageSize     = 100
	pagesPerTick = 50
)

// Watch classifies busy sessions until ctx ends. It reports each finding as a
// log line and a diagnostic event, aborts runs that stay silent, and repairs
// stuck sessions. Any number of processes may call it: they take turns, and the
// fleet reports a finding once, then ever more rarely while nothing changes.
func Watch(ctx context.Context, q *redisq.Queue, t Thresholds) {
	w := watchdog{queue: q, thresholds: t.withDefaults(), log: q.Config().Logger}
	period := min(max(w.thresholds.Warn/4, 10*time.Millisecond), 30*time.Second)
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(period):
		}
		if err := w.tick(ctx, period); err != nil && ctx.Err() == nil {
			w.log.Warn("diagnostics could not check every session", "error", err)
		}
	}
}

type watchdog struct {
	queue      *redisq.Queue
	thresholds Thresholds
	log        *slog.Logger
	cursor     string
}

func (w *watchdog) tick(ctx context.Context, period time.Duration) error {
	if mine, err := w.queue.TakeTurn(ctx, "diagnostics", period); !mine {
		return err
	}
	var failed error
	for range pagesPerTick {
		page, err := w.queue.Sessions(ctx, redisq.SessionFilter{Busy: true}, redisq.PageRequest{Cursor: w.cursor, Limit: pageSize})
		if err != nil {
			return err
		}
		for _, session := range page.Items {
			// One damaged session must not hide those after it.
			if err := w.examine(ctx, session); errors.Is(err, redisq.ErrUnavailable) {
				return err
			} else if err != nil {
				failed = err
			}
		}
		if w.cursor = page.Next; w.cursor == "" {
			break
		}
	}
	return failed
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
	w.log.Log(ctx, level, string(verdict.Class), attrs...)
}
