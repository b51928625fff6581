package redisq

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strconv"

	"github.com/laneq/laneq/modes"
)

// A Receipt is the answer to a send.
type Receipt struct {
	Status
	// Duplicate says that the session had this id already. Nothing changed, and the receipt is the first message's.
	Duplicate bool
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
	arrival := ""
	if m.IfIdle {
		arrival = "if_idle"
	}
	switch command := modes.ParseCommand(m.Text, m.Commands, q.config.BotName); command.Action {
	case modes.Plain:
	case modes.SendInline:
		m.Text, m.Queue = command.Text, command.Settings.Or(m.Queue)
	case modes.SendSteer:
		m.Text, arrival = command.Text, cmp.Or(arrival, "tell")
	default:
		return q.runCommand(ctx, &m, command)
	}
	return q.enqueue(ctx, "send.message", &m, arrival)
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

func (q *Queue) enqueue(ctx context.Context, operation string, m *Message, arrival string) (Receipt, error) {
	settings := m.Queue.Or(q.config.Policy.For(m.Route.Channel))
	o := sessionOp(operation, escape(m.Session), m.content(settings))
	o.setting = ownSettings(m.Queue) + " " + strconv.Itoa(settings.Cap) + " " + string(settings.Drop) + " " + arrival + " " + q.sessionLimits
	a := q.shardOf(o.session).sends.do(ctx, o)
	return q.receipt(ctx, m, a, func(t tokens) Receipt {
		status := Status{Session: m.Session, ID: m.ID, State: Waiting, Cursor: t.next(), Mode: cmp.Or(modes.Mode(t.next()), settings.Mode)}
		status.Accepted = timeOf(status.Cursor)
		return Receipt{Status: status}
	})
}

// receipt handles the answers that sends and commands have in common, and leaves the rest to accepted.
func (q *Queue) receipt(ctx context.Context, m *Message, a answer, accepted func(tokens) Receipt) (Receipt, error) {
	switch t := a.line; t.next() {
	case "":
		return Receipt{}, a.err
	case "refused":
		return Receipt{}, q.refusal(t.next())
	case "missing":
		return Receipt{}, noDeadLetter(m.ID)
	case "duplicate":
		first, err := q.lookup(ctx, m.Session, m.ID)
		return Receipt{Status: first.Status, Duplicate: err == nil, Command: first.command}, err
	}
	return accepted(a.line), nil
}

func (q *Queue) refusal(why string) error {
	switch why {
	case "busy":
		return ErrBusy
	case "queue_full":
		return fmt.Errorf(`%w: the session is at its cap, and its drop policy is "new"`, ErrQueueFull)
	case "session_messages":
		return fmt.Errorf("%w: a session may hold %d unfinished messages", ErrLimit, q.config.Limits.SessionMessages)
	case "session_bytes":
		return fmt.Errorf("%w: a session may hold %d bytes of unfinished messages", ErrLimit, q.config.Limits.SessionBytes)
	}
	return fmt.Errorf("%w: %d %s may be in use", ErrLimit, maxLanes, why)
}

// ownSettings has a letter for each setting that the session's override must leave alone.
func ownSettings(s modes.Settings) (letters string) {
	for i, set := range [...]bool{s.Mode != "", s.Debounce != nil, s.Cap > 0, s.Drop != ""} {
		if set {
			letters += "mwcd"[i : i+1]
		}
	}
	return letters
}

// encodeSettings gives "MODE WINDOW CAP DROP", with unset fields empty.
func encodeSettings(s modes.Settings) string {
	var window, limit string
	if s.Debounce != nil {
		window = millis(*s.Debounce)
	}
	if s.Cap > 0 {
		limit = strconv.Itoa(s.Cap)
	}
	return string(s.Mode) + " " + window + " " + limit + " " + string(s.Drop)
}

func (t *tokens) settings() modes.Settings {
	s := modes.Settings{Mode: modes.Mode(t.next())}
	if window := tokens(t.next()); window != "" {
		s.Debounce = new(window.duration())
	}
	s.Cap, s.Drop = t.int(), modes.Drop(t.next())
	return s
}
