package client

import "time"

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
	Silent      bool      `json:"silent,omitzero" doc:"The reply is silent, so there is nothing to post."`
	Segment     int       `json:"segment"`
	Memo        string    `json:"memo,omitzero" doc:"What the destination answered earlier in this run."`
	Attempt     int       `json:"attempt"`
	Created     time.Time `json:"created,omitzero"`
	SetAside    bool      `json:"set_aside,omitzero"`
	LastError   string    `json:"last_error,omitzero"`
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
