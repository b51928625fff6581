package client

import (
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"time"
)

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
	Silent     bool      `json:"silent,omitzero" doc:"The reply is silent, so there is nothing to post."`
	Accepted   time.Time `json:"accepted,omitzero"`
	Finished   time.Time `json:"finished,omitzero"`
	Duplicate  bool      `json:"duplicate,omitzero" doc:"In the answer to a send: this id was sent before."`
	Unserved   bool      `json:"unserved,omitzero" doc:"In the answer to a send: the message waits in a lane that no worker serves."`
}

// Final reports whether the state can no longer change.
func (m Message) Final() bool { return m.State != "waiting" && m.State != "running" }

// Reply is what a run answered.
type Reply struct {
	Text     string          `json:"text"`
	Segments []string        `json:"segments" doc:"The text, split where steers entered."`
	Data     json.RawMessage `json:"data,omitzero"`
	Silent   bool            `json:"silent,omitzero" doc:"The agent chose to say nothing, so there is no text to post."`

	// Source is what a server made the reply from. While it is held, further readers share its text.
	Source any `json:"-"`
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
	return jsonv2.Marshal(r.Message, lenient)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (r *Receipt) UnmarshalJSON(data []byte) error {
	// Only an answer can fail to be a message (its reply is a string) or lack a state.
	if err := jsonv2.Unmarshal(data, &r.Message, lenient); err == nil && r.State != "" {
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
