package client

import (
	"encoding/json"
	"errors"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ID is a string that may arrive as a JSON number, as chat platforms' ids do.
// A number is kept digit for digit.
type ID string

// UnmarshalJSON implements [json.Unmarshaler].
func (id *ID) UnmarshalJSON(data []byte) error {
	switch jsontext.Value(data).Kind() {
	case '0':
		*id = ID(data)
		return nil
	case '"', 'n':
		return jsonv2.Unmarshal(data, (*string)(id))
	}
	return errors.New("expected a string or a number")
}

// Selector is an [ID] that narrows what a request destroys. An empty one is
// refused, since it would pass for an absent one and select everything.
type Selector string

// UnmarshalJSON implements [json.Unmarshaler].
func (s *Selector) UnmarshalJSON(data []byte) error {
	if string(data) == `""` {
		return errors.New("it is empty: give a value, or leave the field out")
	}
	return (*ID)(s).UnmarshalJSON(data)
}

// Route says where a reply goes.
type Route struct {
	Channel ID `json:"channel,omitzero"`
	Account ID `json:"account,omitzero"`
	To      ID `json:"to,omitzero"`
	Thread  ID `json:"thread,omitzero"`
}

// Settings are queue settings; a zero field is unset.
type Settings struct {
	Mode       string `json:"mode,omitzero" doc:"steer, queue, steer-backlog, followup, collect or interrupt"`
	DebounceMS *int64 `json:"debounce_ms,omitzero"`
	Cap        int    `json:"cap,omitzero"`
	Drop       string `json:"drop,omitzero" doc:"summarize, old or new"`
}

// Input is a message as it is sent.
type Input struct {
	Text   string          `json:"text,omitzero" doc:"May be empty only with data."`
	ID     ID              `json:"id,omitzero" doc:"Sending an id again changes nothing. Generated if absent."`
	Data   json.RawMessage `json:"data,omitzero" doc:"Any JSON, passed on to the agent."`
	Sender ID              `json:"sender,omitzero" doc:"A display name."`
	Owner  ID              `json:"owner,omitzero" doc:"Who may cancel the message."`
	Scope  ID              `json:"scope,omitzero" doc:"Messages of different scopes never share a turn."`
	Route
	Lane      string   `json:"lane,omitzero"`
	Queue     Settings `json:"queue,omitzero" doc:"Settings for this message alone."`
	Tenant    ID       `json:"tenant,omitzero" doc:"Tenants take turns at a lane's slots."`
	Commands  []string `json:"commands,omitzero" doc:"The commands that this sender may use. Absent: all. Empty: none."`
	IfIdle    bool     `json:"if_idle,omitzero" doc:"Refuse the message as busy unless the session is idle."`
	OnLost    string   `json:"on_lost,omitzero" doc:"retry or fail: what happens if the worker dies."`
	Stream    string   `json:"stream,omitzero" doc:"partial, block or off"`
	TimeoutMS int64    `json:"timeout_ms,omitzero"`
	Deliver   string   `json:"deliver,omitzero" doc:"The destination that gets the outcome."`
}

// Message is the state of an accepted message.
type Message struct {
	ID         string    `json:"id"`
	Session    string    `json:"session"`
	State      string    `json:"state" doc:"waiting, running, or one of the final states completed, failed, timed_out, aborted, cancelled, superseded and dropped"`
	Mode       string    `json:"mode"`
	Cursor     string    `json:"cursor" doc:"Read events from here to see all that happens to the message."`
	RunID      string    `json:"run_id,omitzero"`
	Attempt    int       `json:"attempt,omitzero"`
	Summarized bool      `json:"summarized,omitzero"`
	Reason     string    `json:"reason,omitzero"`
	Reply      *Reply    `json:"reply,omitzero"`
	Accepted   time.Time `json:"accepted,omitzero"`
	Finished   time.Time `json:"finished,omitzero"`
	Duplicate  bool      `json:"duplicate,omitzero" doc:"In the answer to a send: this id was sent before."`
}

// Final reports whether the state can no longer change.
func (m Message) Final() bool { return m.State != "waiting" && m.State != "running" }

// Reply is what a run answered.
type Reply struct {
	Text     string          `json:"text"`
	Segments []string        `json:"segments" doc:"The text, split where steers entered."`
	Data     json.RawMessage `json:"data,omitzero"`
}

// Answer is the response to a command such as /queue or /stop.
type Answer struct {
	Command   string `json:"command"`
	OK        bool   `json:"ok"`
	Reply     string `json:"reply" doc:"A short text for the chat."`
	Duplicate bool   `json:"duplicate,omitzero"`
}

// Receipt is the result of a send: a message, or else a command's answer.
type Receipt struct {
	Message
	Answer *Answer
}

// MarshalJSON writes whichever of the two the receipt holds.
func (r Receipt) MarshalJSON() ([]byte, error) {
	if r.Answer != nil {
		return jsonv2.Marshal(r.Answer)
	}
	return jsonv2.Marshal(r.Message)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (r *Receipt) UnmarshalJSON(data []byte) error {
	// Only an answer can fail to be a message (its reply is a string) or lack a state.
	if err := jsonv2.Unmarshal(data, &r.Message); err == nil && r.State != "" {
		return nil
	}
	*r = Receipt{}
	return jsonv2.Unmarshal(data, &r.Answer)
}

// AbortRequest names what to abort, and who asks.
type AbortRequest struct {
	ID        Selector `json:"id,omitzero" doc:"One message. Absent: all of the session's work that the requester may cancel."`
	Requester ID       `json:"requester,omitzero" doc:"Compared with each message's owner."`
	Admin     bool     `json:"admin,omitzero" doc:"Cancel anyone's work. Needs the admin token."`
}

// AbortResult says what an abort stopped.
type AbortResult struct {
	Aborted bool     `json:"aborted"`
	IDs     []string `json:"ids"`
	RunID   string   `json:"run_id,omitzero"`
}

// Event is one entry of a session's log.
type Event struct {
	Cursor     string    `json:"cursor" doc:"Resume from here to read what follows."`
	Type       string    `json:"type" doc:"queued, started, delta, tool, steered, retrying, finished, removed, summarized, diagnostic or gap"`
	At         time.Time `json:"at,omitzero"`
	Session    string    `json:"session"`
	MessageIDs []string  `json:"message_ids"`
	RunID      string    `json:"run_id,omitzero"`
	Attempt    int       `json:"attempt,omitzero"`
	Segment    int       `json:"segment"`
	Text       string    `json:"text,omitzero" doc:"A delta's text, a tool's name or a diagnostic's text."`
	State      string    `json:"state,omitzero"`
	Reason     string    `json:"reason,omitzero" doc:"Also a tool's phase or a diagnostic's class."`
	Lane       string    `json:"lane,omitzero"`
	WaitedMS   *int64    `json:"waited_ms,omitzero" doc:"On started: how long the turn waited."`
	Reply      *Reply    `json:"reply,omitzero"`
	Current    *Session  `json:"current,omitzero" doc:"On gap: the state that the lost events led to."`
}
