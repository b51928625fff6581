package redisq

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/store"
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
	// Data is any JSON that the handler returned. Readers may share its bytes, so clone it before changing it.
	Data json.RawMessage
	// Silent says that the agent chose to say nothing: the reply had only [WorkerConfig.SilentWord].
	// A handler may set it in place of returning that word.
	Silent bool

	// shared keeps a large reply in memory for other readers, for as long as this one is.
	shared *Reply
}

func replyOf(stored *schema.Reply) *Reply {
	reply := &Reply{Segments: slices.Clone(stored.GetSegments()), Data: bytes.Clone(stored.GetData()), Silent: stored.GetSilent()}
	reply.Text = strings.Join(slices.DeleteFunc(slices.Clone(reply.Segments), func(s string) bool { return s == "" }), "\n\n")
	return reply
}

// runID names a run by its shard and the fence of its first attempt.
func (q *Queue) runID(key string, run int64) string {
	if run == 0 {
		return ""
	}
	return strconv.Itoa(q.store.ShardOf(key).Index) + "-" + strconv.FormatInt(run, 10)
}

// status fetches the reply if the record does not hold it.
func (q *Queue) status(ctx context.Context, key, id string, r *schema.Record) (status Status, err error) {
	status = Status{
		Session: key, ID: id, State: State(r.State), Mode: modes.Mode(r.Mode), RunID: q.runID(key, r.Run), Attempt: int(r.Attempt),
		Summarized: r.Summarized, Reason: r.Reason, Accepted: timeOf(r.Accepted), Finished: timeOf(r.Finished),
	}
	if r.Seq != 0 {
		status.Cursor = formatCursor(session.Cursor{At: r.Accepted, Chunk: r.Chunk, Seq: r.Seq})
	}
	switch {
	case r.Answer != nil:
		status.Reply = &Reply{Text: r.Answer.Text, Segments: []string{r.Answer.Text}}
	case status.State.Final() && r.Run != 0:
		status.Reply, err = q.replies.of(ctx, key, r)
	}
	return status, err
}

// beginLookup returns a function that waits for an id's record, which is nil if there is none.
func (q *Queue) beginLookup(ctx context.Context, key, id string) func() (*schema.Record, error) {
	return q.store.ShardOf(key).Reads.Begin(ctx, key, store.ForRecord(id), func(s *session.Session) *schema.Record { return s.Status(id) })
}

// Lookup returns a message's status, or [ErrNotFound].
func (q *Queue) Lookup(ctx context.Context, session, id string) (Status, error) {
	if err := checkID(session, id); err != nil {
		return Status{}, err
	}
	record, err := q.beginLookup(ctx, session, id)()
	if record == nil {
		return Status{}, cmp.Or(err, fmt.Errorf("message %q: %w", id, ErrNotFound))
	}
	return q.status(ctx, session, id, record)
}

// Wait returns a message's status once it is final. If ctx ends first, it
// returns the last status that it saw, and ctx's error. Once it has seen one,
// it rides out Redis outages.
func (q *Queue) Wait(ctx context.Context, session, id string) (Status, error) {
	watch := q.watchers.watch(topic{session, id})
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
