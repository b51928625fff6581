package client

import "time"

// Session is the state of one conversation.
type Session struct {
	Session      string    `json:"session"`
	Phase        string    `json:"phase" doc:"idle, debounce, retry, ready or running"`
	Lane         string    `json:"lane,omitzero"`
	Tenant       string    `json:"tenant,omitzero"`
	Due          time.Time `json:"due,omitzero" doc:"When the debounce or retry pause ends."`
	Since        time.Time `json:"since,omitzero" doc:"When this phase began."`
	LastMessage  time.Time `json:"last_message,omitzero"`
	Now          time.Time `json:"now,omitzero" doc:"Redis's clock, which all times come from."`
	ActiveRun    *Run      `json:"active_run"`
	WaitingCount int       `json:"waiting_count"`
	Waiting      []Waiting `json:"waiting" doc:"The first 200, in running order. Empty in listings."`
	Settings     Settings  `json:"settings" doc:"For a message with no channel and no settings of its own."`
	Override     Settings  `json:"override,omitzero" doc:"What /queue has stored."`
	Cursor       string    `json:"cursor,omitzero" doc:"The end of the event log."`
}

// Waiting is a message that has not run yet.
type Waiting struct {
	Message
	Input Input `json:"input"`
}

// Run is a session's current run.
type Run struct {
	RunID           string    `json:"run_id"`
	Attempt         int       `json:"attempt"`
	Active          bool      `json:"active" doc:"False between attempts."`
	Fence           int64     `json:"fence"`
	Worker          string    `json:"worker,omitzero"`
	Lane            string    `json:"lane"`
	Owner           string    `json:"owner,omitzero"`
	MessageIDs      []string  `json:"message_ids" doc:"Empty in listings."`
	Started         time.Time `json:"started,omitzero"`
	Progress        time.Time `json:"progress,omitzero"`
	Activity        string    `json:"activity,omitzero"`
	AcceptsSteering bool      `json:"accepts_steering"`
	Stopping        string    `json:"stopping,omitzero" doc:"Why the run has been told to stop."`
	Diagnostic      string    `json:"diagnostic,omitzero" doc:"The class last reported."`
}

// Lane is a pool of run slots.
type Lane struct {
	Lane            string `json:"lane"`
	Limit           int    `json:"limit"`
	ConfiguredLimit int    `json:"configured_limit"`
	Active          int    `json:"active"`
	Ready           int    `json:"ready" doc:"Turns that lack only a slot or a worker."`
	Depth           int    `json:"depth" doc:"Unfinished messages."`
	Paused          bool   `json:"paused"`
	Rate            Rate   `json:"rate,omitzero"`
	HeldForMS       int64  `json:"held_for_ms" doc:"What is left of a provider's Retry-After."`
	OldestWaitMS    int64  `json:"oldest_wait_ms"`
}

// Rate bounds the run starts of a lane.
type Rate struct {
	Starts int   `json:"starts"`
	PerMS  int64 `json:"per_ms"`
}

// LaneUpdate changes a lane until it is reset.
type LaneUpdate struct {
	Limit  *int  `json:"limit,omitzero"`
	Paused *bool `json:"paused,omitzero"`
	Reset  bool  `json:"reset,omitzero" doc:"Go back to the configured values."`
}

// Worker is a live worker process.
type Worker struct {
	ID          string    `json:"id"`
	Name        string    `json:"name"`
	Lanes       []string  `json:"lanes,omitzero" doc:"Absent: all."`
	Concurrency int       `json:"concurrency"`
	Active      int       `json:"active"`
	Draining    bool      `json:"draining"`
	Started     time.Time `json:"started,omitzero"`
	Expires     time.Time `json:"expires,omitzero"`
}

// Task is a child run, or a message on a background lane.
type Task struct {
	Message
	Lane          string `json:"lane"`
	ParentSession string `json:"parent_session,omitzero"`
	ParentRunID   string `json:"parent_run_id,omitzero"`
}

// DeadLetter is a failed message, kept whole.
type DeadLetter struct {
	Session string    `json:"session"`
	ID      string    `json:"id"`
	RunID   string    `json:"run_id,omitzero"`
	Attempt int       `json:"attempt"`
	Reason  string    `json:"reason"`
	Failed  time.Time `json:"failed"`
	Input   Input     `json:"input"`
}

// Delivery is an outbox entry, and the body of a webhook.
type Delivery struct {
	DeliveryID  string    `json:"delivery_id"`
	Kind        string    `json:"kind" doc:"outcome, answer, queued, started or preview"`
	Destination string    `json:"destination"`
	Session     string    `json:"session"`
	RunID       string    `json:"run_id,omitzero"`
	MessageIDs  []string  `json:"message_ids"`
	Route       Route     `json:"route"`
	State       string    `json:"state,omitzero"`
	Reason      string    `json:"reason,omitzero"`
	Reply       *Reply    `json:"reply,omitzero"`
	Segment     int       `json:"segment"`
	Memo        string    `json:"memo,omitzero" doc:"What the destination answered earlier in this run."`
	Attempt     int       `json:"attempt"`
	Created     time.Time `json:"created,omitzero"`
	SetAside    bool      `json:"set_aside,omitzero"`
	LastError   string    `json:"last_error,omitzero"`
}

// Server describes the ingress, and what it allows the caller.
type Server struct {
	Version   string `json:"version"`
	Namespace string `json:"namespace"`
	Shards    int    `json:"shards"`
	Admin     bool   `json:"admin" doc:"Whether the caller is an admin."`
}

// Redis describes one Redis master.
type Redis struct {
	Addr           string `json:"addr"`
	Version        string `json:"version"`
	EvictionPolicy string `json:"eviction_policy"`
	UsedMemory     int64  `json:"used_memory"`
	MaxMemory      int64  `json:"max_memory"`
	Replicas       int    `json:"replicas"`
	AppendOnly     bool   `json:"append_only"`
}

// Page is part of a list.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitzero" doc:"The cursor of the next page. Absent on the last."`
}

// PageRequest picks a page.
type PageRequest struct {
	Cursor string `query:"cursor" doc:"The next of the page before."`
	Limit  int    `query:"limit" minimum:"1" maximum:"1000"`
}

// SessionQuery filters sessions.
type SessionQuery struct {
	PageRequest
	Phase  string `query:"phase" enum:"idle,debounce,retry,ready,running"`
	Busy   bool   `query:"busy" doc:"Only sessions that are not idle."`
	Lane   string `query:"lane"`
	Tenant string `query:"tenant"`
	Prefix string `query:"prefix"`
}

// TaskQuery filters tasks.
type TaskQuery struct {
	PageRequest
	State  string `query:"state" enum:"waiting,running,completed,failed,timed_out,aborted,cancelled,superseded,dropped"`
	Lane   string `query:"lane"`
	Parent string `query:"parent" doc:"The parent's session."`
}

// DeadQuery filters dead letters.
type DeadQuery struct {
	PageRequest
	Session string `query:"session"`
}

// OutboxQuery filters outbox entries.
type OutboxQuery struct {
	PageRequest
	Destination string `query:"destination"`
	Session     string `query:"session"`
	SetAside    bool   `query:"set_aside" doc:"Only entries that were given up on."`
}

// DeadSelection picks one dead letter (Session and ID), a session's, or all.
type DeadSelection struct {
	Session Selector `json:"session,omitzero"`
	ID      Selector `json:"id,omitzero" doc:"Needs session."`
	All     bool     `json:"all,omitzero" doc:"Required when nothing else is given."`
}

// OutboxSelection picks one outbox entry by its id, or else set-aside entries:
// those of a destination, of a session, or all.
type OutboxSelection struct {
	DeliveryID  Selector `json:"delivery_id,omitzero"`
	Destination Selector `json:"destination,omitzero"`
	Session     Selector `json:"session,omitzero"`
	All         bool     `json:"all,omitzero" doc:"Required when nothing else is given."`
}

// Count says how many entries were resent or purged.
type Count struct {
	Count int `json:"count"`
}
