package redisq

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/laneq/laneq/modes"
)

// State is where a message is in its life.
type State string

// A message waits, may run, and ends in exactly one of the other states.
const (
	Waiting    State = "waiting"
	Running    State = "running"    // in a run, which may be between attempts
	Completed  State = "completed"  // its run returned a reply
	Failed     State = "failed"     // its run failed; it is a dead letter
	TimedOut   State = "timed_out"  // its run overran or stalled
	Aborted    State = "aborted"    // its run was stopped
	Cancelled  State = "cancelled"  // it was withdrawn before it ran
	Superseded State = "superseded" // an interrupt took its place
	Dropped    State = "dropped"    // the cap pushed it out
)

// commandState marks the record of a command, which callers see as completed.
const commandState State = "command"

// Final reports whether the state is the message's last.
func (s State) Final() bool { return s != "" && s != Waiting && s != Running }

// Status is what is known of a message.
type Status struct {
	Session, ID string
	State       State
	// Mode was resolved when the message arrived.
	Mode modes.Mode
	// Cursor is where [Queue.Events] starts with this message's first event.
	Cursor  string
	RunID   string
	Attempt int
	// Summarized says that the cap folded the message into a summary.
	Summarized bool
	// Reason says why the message did not complete.
	Reason string
	// Reply is set once the message's run has ended, however it ended.
	Reply              *Reply
	Accepted, Finished time.Time
}

// A Reply is a run's answer.
type Reply struct {
	// Text is the whole answer: the segments, parted by blank lines.
	Text string
	// Segments has the text before the first steer, and after each take of steering.
	Segments []string
	// Data is any JSON that the handler returned.
	Data json.RawMessage
	// Silent says that the agent chose to say nothing: the reply had only [WorkerConfig.SilentWord].
	// A handler may set it in place of returning that word.
	Silent bool
}

const silentMark = "!"

func encodeReply(segments []string, data json.RawMessage, silent bool) string {
	if silent {
		return pack(pack(silentMark, string(data)), segments...)
	}
	if len(data) == 0 && len(segments) == 1 && segments[0] == "" {
		return ""
	}
	return pack(pack("", string(data)), segments...)
}

func decodeReply(payload string) *Reply {
	payload, silent := strings.CutPrefix(payload, silentMark)
	t := tokens(payload)
	reply := &Reply{Data: rawJSON(t.field()), Silent: silent}
	for t != "" {
		reply.Segments = append(reply.Segments, t.field())
	}
	reply.Text = strings.Join(slices.DeleteFunc(slices.Clone(reply.Segments), func(s string) bool { return s == "" }), "\n\n")
	return reply
}

// A record is a status with what only some callers need.
type record struct {
	Status
	task    string
	command *Answer
}

func lookupOp(session, id string) *op { return sessionOp("read.message", escape(session), escape(id)) }

func decodeRecord(session, id string, a answer) (record, error) {
	if a.err != nil {
		return record{}, a.err
	}
	if a.line == "" {
		return record{}, fmt.Errorf("message %q: %w", id, ErrNotFound)
	}
	t := a.line
	r := record{Status: Status{Session: session, ID: id, State: State(t.next()), Cursor: t.next()}}
	r.Mode, r.Summarized, r.task = modes.Mode(t.next()), t.flag(), t.next()
	r.Accepted, r.Finished, r.RunID, r.Attempt, r.Reason = timeOf(r.Cursor), t.time(), t.next(), t.int(), t.text()
	switch payload := a.attached[0]; {
	case r.State == commandState:
		r.State, r.Accepted = Completed, r.Finished
		if payload != "" {
			r.command = decodeAnswer(tokens(payload))
			r.Reply = r.command.reply()
		}
	case r.State.Final() && r.RunID != "":
		r.Reply = decodeReply(payload)
	}
	return r, nil
}

func (q *Queue) lookup(ctx context.Context, session, id string) (record, error) {
	if err := checkID(session, id); err != nil {
		return record{}, err
	}
	o := lookupOp(session, id)
	return decodeRecord(session, id, q.shardOf(o.session).reads.do(ctx, o))
}

// Lookup returns a message's status, or [ErrNotFound].
func (q *Queue) Lookup(ctx context.Context, session, id string) (Status, error) {
	r, err := q.lookup(ctx, session, id)
	return r.Status, err
}

// Wait returns a message's status once it is final. If ctx ends first, it
// returns the last status that it saw, and ctx's error. Once it has seen one,
// it rides out Redis outages.
func (q *Queue) Wait(ctx context.Context, session, id string) (Status, error) {
	watch := q.watchers.watch(topic{escape(session), escape(id)})
	defer watch.stop()
	var last Status
	for {
		status, err := q.Lookup(ctx, session, id)
		switch {
		case err == nil && status.State.Final():
			return status, nil
		case err == nil:
			last = status
		case last.State == "" || !errors.Is(err, ErrUnavailable):
			return last, err
		}
		if err := watch.wait(ctx); err != nil {
			return last, err
		}
	}
}
