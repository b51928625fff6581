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
	Waiting      []Waiting `json:"waiting" doc:"The first 200, or fewer if they are large, in running order. Empty in listings."`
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

// Task is a child run, or a message on a background lane.
type Task struct {
	Message
	Lane          string `json:"lane"`
	ParentSession string `json:"parent_session,omitzero"`
	ParentRunID   string `json:"parent_run_id,omitzero"`
}
