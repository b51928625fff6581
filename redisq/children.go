package redisq

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
)

// lineage is what a child knows of the runs above it.
type lineage struct {
	parentSession, parentRun string
	// lanes and sessions are what those runs held when it was sent.
	lanes, sessions []string
}

func (l lineage) encodeHeld() string {
	if l.parentRun == "" {
		return ""
	}
	return escapeList(l.lanes) + " " + escapeList(l.sessions)
}

func (l *lineage) decodeHeld(held string) {
	t := tokens(held)
	l.lanes, l.sessions = unescapeList(t.next()), unescapeList(t.next())
}

// A Child is a message that a run has sent.
type Child struct {
	Receipt
	Lane string
}

// lineageBelow is the lineage of a child sent now.
func (r *Run) lineageBelow() lineage {
	l := lineage{parentSession: r.Session, parentRun: r.ID, lanes: r.heldLanes(), sessions: []string{r.Session}}
	for _, m := range r.Messages {
		l.lanes, l.sessions = append(l.lanes, m.lineage.lanes...), append(l.sessions, m.lineage.sessions...)
	}
	slices.Sort(l.lanes)
	slices.Sort(l.sessions)
	l.lanes, l.sessions = slices.Compact(l.lanes), slices.Compact(l.sessions)
	return l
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
	m.Commands, m.lineage = []string{}, r.lineageBelow()
	if err := r.worker.queue.prepare(&m); err != nil {
		return Child{}, err
	}
	a := r.do(ctx, r.op("run.adopt", escape(m.Session)+" "+escape(m.ID)))
	if a.err != nil {
		return Child{}, a.err
	}
	if a.line == "stopped" {
		return Child{}, ErrAborted
	}
	receipt, err := r.worker.queue.Send(ctx, m)
	return Child{Receipt: receipt, Lane: m.Lane}, err
}

// Await waits for a child's final state. It returns [ErrDeadlock] if the child
// needs a lane or a session that this run or one above it holds.
func (r *Run) Await(ctx context.Context, child Child) (Status, error) {
	held := r.lineageBelow()
	if slices.Contains(held.lanes, child.Lane) {
		return Status{}, fmt.Errorf("awaiting the child %w: an ancestor holds its lane, %q", ErrDeadlock, child.Lane)
	}
	if slices.Contains(held.sessions, child.Session) {
		return Status{}, fmt.Errorf("awaiting the child %w: an ancestor holds its session, %q", ErrDeadlock, child.Session)
	}
	defer r.output.during(ActivityChild)()
	return r.worker.queue.Wait(ctx, child.Session, child.ID)
}
