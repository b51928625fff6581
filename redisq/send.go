package redisq

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq/internal/session"
)

// A Receipt is the answer to a send.
type Receipt struct {
	Status
	// Duplicate says that the session had this id already. Nothing changed, and the receipt is the first message's.
	Duplicate bool
	// Unserved says that the message waits in a lane that no worker serves, as when its name is mistyped.
	// It holds up its session until a worker does, or it is aborted. A worker that has just stopped may still count.
	Unserved bool
	// Command is set if the text was a command that acted instead of being queued.
	Command *Answer
}

// Send stores a message, or acts on it if it is a chat command. When Send
// returns nil the message is in Redis, and on a replica if there is one.
//
// After [ErrUnavailable], or if ctx ends, the message may or may not be stored:
// send it again with the same ID.
func (q *Queue) Send(ctx context.Context, m Message) (Receipt, error) {
	if err := q.prepare(&m); err != nil {
		return Receipt{}, err
	}
	tell := false
	switch command := modes.ParseCommand(m.Text, m.Commands, q.config.BotName); command.Action {
	case modes.Plain:
	case modes.SendInline:
		m.Text, m.Queue = command.Text, m.Queue.Or(command.Settings) // what the gateway has set outranks chat text
	case modes.SendSteer:
		m.Text, tell = command.Text, !m.IfIdle
	default:
		return q.runCommand(ctx, &m, command)
	}
	arrival := q.arrival(&m)
	arrival.Tell = tell
	receipt, err := q.store.ShardOf(m.Session).Sends.Arrive(ctx, m.Session, arrival)
	return q.receipt(ctx, &m, receipt, err)
}

func (q *Queue) prepare(m *Message) (err error) {
	if m.ID == "" {
		m.ID = rand.Text()
	}
	m.Lane = cmp.Or(m.Lane, LaneMain)
	m.Timeout = cmp.Or(m.Timeout, q.config.Lanes[m.Lane].Timeout, q.config.RunTimeout)
	if m.Queue, err = m.Queue.Canonical(); err != nil {
		return invalid("queue settings: %w", err)
	}
	return m.validate(q.config.Limits)
}

func (q *Queue) arrival(m *Message) *session.Arrival {
	return &session.Arrival{
		Message: m.stored(), Own: m.Queue, Configured: q.config.Policy.For(m.Route.Channel), IfIdle: m.IfIdle,
		MaxMessages: q.config.Limits.SessionMessages, MaxBytes: q.config.Limits.SessionBytes,
	}
}

func (q *Queue) receipt(ctx context.Context, m *Message, r session.Receipt, err error) (Receipt, error) {
	if err := cmp.Or(err, q.refusal(m, r.Refusal)); err != nil {
		return Receipt{}, err
	}
	status, err := q.status(ctx, m.Session, m.ID, r.Record)
	if err != nil {
		return Receipt{}, err
	}
	receipt := Receipt{Status: status, Duplicate: r.Duplicate}
	receipt.Unserved = status.State == Waiting && q.served.lacksWorker(ctx, m.Lane)
	if answer := r.Record.Answer; answer != nil {
		receipt.Command = &Answer{Command: answer.Command, OK: answer.Ok, Text: answer.Text}
	}
	return receipt, nil
}

var errTooManyLanes = fmt.Errorf("%w: %d lanes may be in use", ErrLimit, maxLanes)

func (q *Queue) refusal(m *Message, why session.Refusal) error {
	switch why {
	case session.Busy:
		return ErrBusy
	case session.QueueFull:
		return fmt.Errorf(`%w: the session is at its cap, and its drop policy is "new"`, ErrQueueFull)
	case session.TooManyMessages:
		return fmt.Errorf("%w: a session may hold %d unfinished messages", ErrLimit, q.config.Limits.SessionMessages)
	case session.TooManyBytes:
		return fmt.Errorf("%w: a session may hold %d bytes of unfinished messages", ErrLimit, q.config.Limits.SessionBytes)
	case session.TooManyLanes:
		return errTooManyLanes
	case session.NoSuchLetter:
		return noDeadLetter(m.ID)
	}
	return nil
}
