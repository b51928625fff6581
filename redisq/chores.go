package redisq

import (
	"context"
	"strconv"
	"strings"
)

// doChores does the shard's upkeep whenever some is due. Every worker does it, and doing it twice is harmless.
func (l *link) doChores() {
	w := l.worker
	for {
		select {
		case <-w.ctx.Done():
			return
		case <-l.chores:
		}
		more, err := l.choreRound(w.ctx)
		if err != nil && w.ctx.Err() == nil {
			w.queue.config.Logger.Warn("upkeep failed; it will be tried again", "worker", w.config.Name, "error", err)
		} else if more {
			poke(l.chores)
		}
	}
}

func (l *link) choreRound(ctx context.Context) (more bool, err error) {
	a := l.shard.controls.do(ctx, shardOp("workers.chores", millis(l.worker.config.Lease)))
	due := a.line.section()
	overdue, untidy := splitList(due.next()), splitList(due.next())
	more = len(untidy) > 0 || a.line != ""
	for _, token := range overdue {
		if err := l.sweep(ctx, token); err != nil {
			return false, err
		}
	}
	for a.line != "" {
		if err := l.abortOrphan(ctx, string(a.line.section())); err != nil {
			return false, err
		}
	}
	var tidies []*op
	for _, session := range untidy {
		tidies = append(tidies, sessionOp("tidy.session", session).withKey(l.shard.keys.store(session)))
	}
	if _, err := l.shard.controls.doAll(ctx, tidies); err != nil {
		return false, err
	}
	return more, a.err
}

func (l *link) abortOrphan(ctx context.Context, child string) error {
	session, id, _ := strings.Cut(child, " ")
	if a := l.worker.queue.shardOf(session).controls.do(ctx, sessionOp("abort.orphan", session, id)); a.err != nil {
		return a.err
	}
	return l.shard.controls.do(ctx, shardOp("abort.forget_orphan", child)).err
}

// sweep recovers an overdue worker if its lease has really run out.
func (l *link) sweep(ctx context.Context, token string) error {
	w := l.worker
	defer w.pulse() // to learn of the new deadline, or of the recovered runs
	a := l.shard.controls.do(ctx, shardOp("workers.check", token).withKey(l.shard.keys.lease(token)))
	if a.line != "expired" {
		return a.err
	}
	w.queue.config.Logger.Info("recovering a worker whose lease ran out", "lease", token)
	return w.queue.recoverWorker(ctx, token, w.config.MaxFailures)
}

// recoverWorker frees all that a worker held. It is fenced off every shard
// before any slot is freed, so a lane's limit holds; and its runs are back in
// line by then, so they get those slots. It stays listed until the last step.
func (q *Queue) recoverWorker(ctx context.Context, token string, maxFailures int) error {
	for _, step := range []func(*shard) error{
		func(s *shard) error {
			return s.controls.do(ctx, shardOp("workers.revoke").withKey(s.keys.lease(token)).withKey(s.keys.call(token))).err
		},
		func(s *shard) error { return s.recoverSessions(ctx, token, maxFailures) },
		func(s *shard) error { return s.controls.do(ctx, shardOp("workers.retire", token)).err },
	} {
		for _, s := range q.shards {
			if err := step(s); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *shard) recoverSessions(ctx context.Context, token string, maxFailures int) error {
	for cursor := ""; cursor != "0"; {
		a := s.reads.do(ctx, shardOp("read.locked_by", token, cursor))
		if a.err != nil {
			return a.err
		}
		cursor = a.line.next()
		var ops []*op
		for _, session := range splitList(a.line.next()) {
			ops = append(ops, sessionOp("workers.recover", session, token, strconv.Itoa(maxFailures)))
		}
		if _, err := s.controls.doAll(ctx, ops); err != nil {
			return err
		}
	}
	return nil
}
