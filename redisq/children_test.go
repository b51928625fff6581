package redisq_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

// spawn sends a child whose text is the name of its session.
func (t *turn) spawn(session string, options ...option) redisq.Child {
	t.r.t.Helper()
	m := redisq.Message{Session: session, Text: session}
	for _, f := range options {
		f(&m)
	}
	child, err := t.SendChild(t.r.ctx, m)
	t.r.ok(err)
	t.r.sessions[child.ID] = session
	return child
}

func (t *turn) await(child redisq.Child) (redisq.Status, error) {
	ctx, cancel := context.WithTimeout(t.ctx, patience)
	defer cancel()
	return t.Await(ctx, child)
}

func (r *rig) tasks(filter redisq.TaskFilter) []string {
	r.t.Helper()
	page, err := r.Tasks(r.ctx, filter, redisq.PageRequest{})
	r.ok(err)
	return slices.Sorted(slices.Values(pluck(page.Items, func(t redisq.Task) string {
		return fmt.Sprint(t.Session, " ", t.Lane, " ", t.State)
	})))
}

func TestAChildRunsOnSubagentAndCanBeAwaited(t *testing.T) {
	r := newRig(t)
	parent := r.busy()
	child := parent.spawn("child")
	run := r.next(child.ID)
	r.equal("lane", run.Lane, "subagent")
	outcome := make(chan redisq.Status, 1)
	go func() {
		status, _ := parent.await(child)
		outcome <- status
	}()
	r.until("the parent says that it awaits a child", func() bool { return r.session(chat).Run.Activity == redisq.ActivityChild })
	run.reply(redisq.Reply{Text: "found it"})
	status := receive(r, "the child's outcome", outcome)
	r.equal("state", status.State, redisq.Completed)
	r.equal("reply", status.Reply.Text, "found it")
}

func TestAChildsIDIsStableAcrossAttemptsOnly(t *testing.T) {
	r := newRig(t)
	r.pause("subagent")
	parent := r.busy()
	first, second := parent.spawn("child"), parent.spawn("child")
	r.expect(!second.Duplicate, "a run's second child is taken for its first")
	parent.retry()
	parent = r.next("a")
	for _, earlier := range []redisq.Child{first, second} {
		again := parent.spawn("child")
		r.equal("child", []any{again.ID, again.Duplicate}, []any{earlier.ID, true})
	}
	parent.finish()
	r.expect(!r.start("b").spawn("child").Duplicate, "another run's child is a duplicate")
}

func TestAwaitingWhatAnAncestorHoldsIsRefused(t *testing.T) {
	r := newRig(t)
	parent := r.busy(on("cron"))
	child := r.next(parent.spawn("child").ID)
	for _, lane := range []string{"cron", "subagent", "free"} {
		r.pause(lane)
	}
	for name, m := range map[string]redisq.Message{
		"own lane":           {Session: "x", Lane: "subagent"},
		"own session":        {Session: "child", Lane: "free"},
		"ancestor's lane":    {Session: "y", Lane: "cron"},
		"ancestor's session": {Session: chat, Lane: "free"},
	} {
		m.Text = name
		grandchild, err := child.SendChild(r.ctx, m)
		if err == nil {
			_, err = child.await(grandchild)
		}
		r.expect(errors.Is(err, redisq.ErrDeadlock), "%s: %v", name, err)
	}
}

func TestAwaitingAChildOnAFurtherLaneThatTheRunHoldsIsRefused(t *testing.T) {
	r := newRig(t)
	parent := r.busy()
	r.fails(parent.WithLane(parent.ctx, "nested", func(ctx context.Context) error {
		_, err := parent.await(parent.spawn("child", on("nested")))
		return err
	}), redisq.ErrDeadlock)
}

func TestAbortingARunAbortsItsDescendants(t *testing.T) {
	r := newRig(t)
	r.pause("paused")
	parent := r.busy(by("ana"))
	child := r.next(parent.spawn("child", by("agent")).ID)
	grandchild := r.next(child.spawn("grandchild", on("nested")).ID)
	waiting := parent.spawn("waiting", on("paused"))
	r.send("unrelated", in("child"), as(modes.Followup))
	_, err := r.abortAs("ana", "a")
	r.ok(err)
	parent.stops(redisq.ErrAborted)
	child.stops(redisq.ErrAborted)
	grandchild.stops(redisq.ErrAborted)
	r.ends(redisq.Cancelled, waiting.ID)
	r.drain("unrelated")
}

func TestAbortingARunBetweenAttemptsAbortsItsChildren(t *testing.T) {
	r := newRig(t)
	parent := r.busy()
	child := r.next(parent.spawn("child").ID)
	parent.fail(redisq.Postpone(errTool, forever))
	r.abort("a")
	child.stops(redisq.ErrAborted)
}

func TestAChildOutlivesAParentThatCompletes(t *testing.T) {
	r := newRig(t)
	parent := r.busy()
	child := r.next(parent.spawn("child").ID)
	parent.finish()
	r.stillWaiting()
	child.goesOn()
}

func TestChildrenAndBackgroundLanesAreListedAsTasks(t *testing.T) {
	r := newRig(t)
	parent := r.busy()
	r.next(parent.spawn("child", on("main")).ID)
	r.start("job", in("job"), on("cron")).finish()
	r.start("inner", in("inner"), on("nested")).fail(errTool)
	r.start("custom", in("custom"), on("custom"))
	r.pause("subagent")
	r.send("sub", in("sub"), on("subagent"))

	r.list("tasks", r.tasks(redisq.TaskFilter{}), "child main running", "inner nested failed", "job cron completed", "sub subagent waiting")
	r.list("by parent", r.tasks(redisq.TaskFilter{Parent: chat}), "child main running")
	r.list("by lane", r.tasks(redisq.TaskFilter{Lane: "cron"}), "job cron completed")
	r.list("by state", r.tasks(redisq.TaskFilter{State: redisq.Waiting}), "sub subagent waiting")
}

func TestAChildSentAsItsParentIsAbortedDoesNotSurvive(t *testing.T) {
	r := newRig(t)
	r.pause("subagent")
	r.work()
	for _, id := range numbered("m", 10) {
		parent := r.start(id)
		sent := make(chan error)
		go func() {
			_, err := parent.SendChild(r.ctx, redisq.Message{Session: "child", Text: "child"})
			sent <- err
		}()
		r.abort(id)
		_ = receive(r, "the send to end", sent) // it may win or lose
		parent.finish()
	}
	r.until("no child is left", func() bool { return r.lane("subagent").Depth == 0 })
}

func TestAbortingARunSparesAnotherRunThatItsChildSteered(t *testing.T) {
	r := newRig(t)
	parent := r.busy(by("guest"))
	other := r.start("other", in("other"), by("owner"))
	child := parent.spawn("other", on("main"), as(modes.Steer))
	other.take(child.ID)
	r.pause("subagent")
	marker := parent.spawn("marker")
	r.abort("a")
	r.ends(redisq.Cancelled, marker.ID)
	r.stillWaiting()
	other.goesOn()
}

func TestStopAbortsAChildWhoseParentsTurnHasEnded(t *testing.T) {
	r := newRig(t)
	parent := r.busy(by("ana"))
	child := r.next(parent.spawn("child").ID)
	parent.finish()

	r.equal("someone else's stop", r.command("/stop", by("bo")).OK, false)
	child.goesOn()
	answer := r.command("/stop", by("ana"))
	r.expect(answer.OK && answer.Text != r.command("/stop", in("idle")).Text, "the answer is %+v", answer)
	child.stops(redisq.ErrAborted)
	r.equal("reason", r.ends(redisq.Aborted, child.Messages[0].ID).Reason, "parent_aborted")
}
