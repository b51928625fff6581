package redisq

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/json/jsontext"
	"time"
	"unicode/utf8"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/session"
)

// A Message is what a gateway sends and a handler gets. Only Session and Text are required.
type Message struct {
	// Session names the conversation. Any UTF-8 will do.
	Session string
	// ID makes sending safe to repeat: within the session it is taken until a
	// day after the message's end. Default: a random one.
	ID string
	// Text may be empty only if there is Data.
	Text string
	// Data is any JSON, passed on untouched.
	Data json.RawMessage
	// Sender is the name that a model is shown.
	Sender string
	// Owner is who may cancel the message. With none, anyone may.
	Owner string
	// Scope is the gateway's label for permissions. Messages of different scopes never share a run.
	Scope string
	Route Route
	// Lane is where the turn takes its slot. Default "main".
	Lane string
	// Tenant names a group of sessions. Tenants take turns at a lane's slots, and never share a run.
	Tenant string
	// Queue holds the message's own settings. A handler finds the resolved mode and debounce here.
	Queue modes.Settings
	// Commands lists those that the sender may use, of "queue", "steer", "tell"
	// and "stop". With nil all are allowed, and with an empty list none.
	Commands []string
	// IfIdle has the message refused with [ErrBusy] unless its session is idle.
	IfIdle bool
	// OnLost says what follows if the run is cut off. Default [OnLostRetry].
	OnLost OnLost
	// Stream says how the reply's text reaches readers. Default [StreamPartial].
	Stream Stream
	// Timeout bounds the run that this message starts, over all its attempts. Default [Config.RunTimeout].
	Timeout time.Duration
	// Deliver names a destination whose outbox gets the outcome; see [Queue.Deliver].
	Deliver string
	// Trace carries a trace context, such as a W3C traceparent, to the handler.
	Trace string

	parent *schema.Parent
}

// A Route says where a reply goes. Messages of different routes never share a run.
type Route struct {
	Channel, Account, To, Thread string
}

// OnLost is what follows when a worker dies or shuts down during a run.
type OnLost string

// The choices of [Message.OnLost].
const (
	OnLostRetry OnLost = "retry" // the run starts again on another worker
	OnLostFail  OnLost = "fail"  // the run fails, for work that must not be repeated
)

// Stream is how a run's text becomes [EventDelta] events.
type Stream string

// The choices of [Message.Stream].
const (
	StreamPartial Stream = "partial" // as it comes
	StreamBlock   Stream = "block"   // in blocks of valid Markdown; see [WorkerConfig.BlockSize]
	StreamOff     Stream = "off"     // not at all: only the final reply has it
)

func checkName(field, value string) error {
	if len(value) > maxNameBytes {
		return tooLarge(field, len(value), maxNameBytes)
	}
	if !utf8.ValidString(value) {
		return invalid("%s: it is not UTF-8", field)
	}
	return nil
}

func checkRequired(field, value string) error {
	if value == "" {
		return invalid("%s: it is empty", field)
	}
	return checkName(field, value)
}

func checkID(session, id string) error {
	return cmp.Or(checkRequired("session", session), checkRequired("id", id))
}

func (m *Message) validate(limits Limits) error {
	if err := checkID(m.Session, m.ID); err != nil {
		return err
	}
	for _, field := range [...]struct{ name, value string }{
		{"sender", m.Sender}, {"owner", m.Owner}, {"scope", m.Scope}, {"lane", m.Lane}, {"tenant", m.Tenant},
		{"channel", m.Route.Channel}, {"account", m.Route.Account}, {"to", m.Route.To}, {"thread", m.Route.Thread},
		{"deliver", m.Deliver}, {"trace", m.Trace},
	} {
		if err := checkName(field.name, field.value); err != nil {
			return err
		}
	}
	switch size := len(m.Text) + len(m.Data); {
	case size > limits.MessageBytes:
		return tooLarge("the message", size, limits.MessageBytes)
	case size == 0:
		return invalid("text: it may be empty only with data")
	case !utf8.ValidString(m.Text):
		return invalid("text: it is not UTF-8")
	case len(m.Data) > 0 && !json.Valid(m.Data) || !utf8.Valid(m.Data):
		return invalid("data: it is not JSON")
	case nestsTooDeep(m.Data):
		return invalid("data: it is nested more than %d deep", maxDataDepth)
	case m.OnLost != "" && m.OnLost != OnLostRetry && m.OnLost != OnLostFail:
		return invalid("on_lost %.40q: use retry or fail", m.OnLost)
	case m.Stream != "" && m.Stream != StreamPartial && m.Stream != StreamBlock && m.Stream != StreamOff:
		return invalid("stream %.40q: use partial, block or off", m.Stream)
	case m.Timeout < 0:
		return invalid("timeout: it is negative")
	}
	if err := modes.CheckCommands(m.Commands); err != nil {
		return invalid("commands: %w", err)
	}
	return nil
}

// maxDataDepth leaves room for whatever wraps the data on its way to a reader.
const maxDataDepth = 100

func nestsTooDeep(data json.RawMessage) bool {
	if len(data) <= 2*maxDataDepth {
		return false
	}
	tokens := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for tokens.StackDepth() <= maxDataDepth {
		if _, err := tokens.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// stored returns the message as its inbox holds it, but for the settings that are resolved on arrival.
func (m *Message) stored() *schema.Message {
	stored := &schema.Message{
		Id: m.ID, Text: m.Text, Data: m.Data, Sender: m.Sender, Owner: m.Owner, Scope: m.Scope, Lane: m.Lane, Tenant: m.Tenant,
		OnLost: string(m.OnLost), Stream: string(m.Stream), Timeout: session.Millis(m.Timeout), Deliver: m.Deliver, Trace: m.Trace,
		Parent: m.parent, Task: m.isTask(),
	}
	if r := m.Route; r != (Route{}) {
		stored.Route = &schema.Route{Channel: r.Channel, Account: r.Account, To: r.To, Thread: r.Thread}
	}
	return stored
}

func messageOf(key string, m *schema.Message) Message {
	return Message{
		Session: key, ID: m.Id, Text: m.Text, Data: bytes.Clone(m.Data), Sender: m.Sender, Owner: m.Owner, Scope: m.Scope,
		Route: routeOf(m.Route), Lane: m.Lane, Tenant: m.Tenant,
		Queue:  modes.Settings{Mode: modes.Mode(m.Mode), Debounce: new(durationOf(m.Debounce))},
		OnLost: cmp.Or(OnLost(m.OnLost), OnLostRetry), Stream: cmp.Or(Stream(m.Stream), StreamPartial),
		Timeout: durationOf(m.Timeout), Deliver: m.Deliver, Trace: m.Trace, parent: m.Parent,
	}
}

func messagesOf(key string, entries []*session.Entry) (messages []Message) {
	for _, e := range entries {
		messages = append(messages, messageOf(key, e.Message))
	}
	return messages
}

func routeOf(r *schema.Route) Route {
	return Route{Channel: r.GetChannel(), Account: r.GetAccount(), To: r.GetTo(), Thread: r.GetThread()}
}

func durationOf(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond }

func timeOf(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms)
}
