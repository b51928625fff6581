package redisq

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/session"
)

// A Child is a message that a run has sent.
type Child struct {
	Receipt
	Lane string
}

// asParent is what a child that is sent now knows of the runs above it.
func (r *Run) asParent() *schema.Parent {
	lanes, sessions := r.heldLanes(), []string{r.Session}
	for _, m := range r.Messages {
		lanes, sessions = append(lanes, m.parent.GetLanes()...), append(sessions, m.parent.GetSessions()...)
	}
	slices.Sort(lanes)
	slices.Sort(sessions)
	return &schema.Parent{Session: r.Session, Run: r.ID, Lanes: slices.Compact(lanes), Sessions: slices.Compact(sessions)}
}

// SendChild sends a message as this run's child: it is listed as a task, and
// aborted if the run is. Its text is never a command.
//
// The lane defaults to "subagent" and the owner and tenant to the run's. The
// default id counts the children of this run, so an attempt that sends them in
// the same order finds those of the attempt before instead of doubling them.
func (r *Run) SendChild(ctx context.Context, m Message) (Child, error) {
	if m.ID == "" {
		m.ID = r.ID + "." + strconv.FormatInt(r.children.Add(1), 10)
	}
	first := &r.Messages[0]
	m.Lane, m.Owner, m.Tenant = cmp.Or(m.Lane, LaneSubagent), cmp.Or(m.Owner, first.Owner), cmp.Or(m.Tenant, first.Tenant)
	m.parent = r.asParent()
	q := r.worker.queue
	if err := q.prepare(&m); err != nil {
		return Child{}, err
	}
	adopted, err := r.step(ctx, nil, func(s *session.Session) bool { return s.Adopt(m.Session, m.ID) })
	if !adopted {
		return Child{}, cmp.Or(err, ErrAborted)
	}
	// A running turn may go on when Redis is too full for sends, so its child does not go with those.
	stored, err := q.store.ShardOf(m.Session).Controls.Arrive(ctx, m.Session, q.arrival(&m))
	if stored.Refusal != 0 || stored.Record.GetFinished() != 0 {
		r.apply(func(s *session.Session) { s.Disown(m.Session, m.ID) }, nil)
	}
	receipt, err := q.receipt(ctx, &m, stored, err)
	return Child{Receipt: receipt, Lane: m.Lane}, err
}

// Await waits for a child's final state. It returns [ErrDeadlock] if the child
// needs a lane or a session that this run or one above it holds.
func (r *Run) Await(ctx context.Context, child Child) (Status, error) {
	held := r.asParent()
	if slices.Contains(held.Lanes, child.Lane) {
		return Status{}, fmt.Errorf("awaiting the child %w: an ancestor holds its lane, %q", ErrDeadlock, child.Lane)
	}
	if slices.Contains(held.Sessions, child.Session) {
		return Status{}, fmt.Errorf("awaiting the child %w: an ancestor holds its session, %q", ErrDeadlock, child.Session)
	}
	defer r.output.during(ActivityChild)()
	return r.worker.queue.Wait(ctx, child.Session, child.ID)
}
