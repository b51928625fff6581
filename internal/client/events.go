package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json/v2"
	"errors"
	"iter"
	"net/http"
	"net/url"
	"time"
)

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
	Silent     bool      `json:"silent,omitzero" doc:"The reply is silent, so there is nothing to post."`
	Current    *Session  `json:"current,omitzero" doc:"On gap: the state that the lost events led to."`
}

// Heartbeat is how often a quiet event stream carries a comment.
const Heartbeat = 15 * time.Second

const minReconnect, maxReconnect = 100 * time.Millisecond, 3 * time.Second

// Events follows a session's log from after cursor ("" is the oldest kept) until ctx ends.
// Once it has connected, it resumes by itself after a cut or an outage, with
// no event lost or repeated. It ends with an error if the first connection
// fails or a later one is refused for good.
func (c *Client) Events(ctx context.Context, session, cursor string) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		f := follower{client: c, session: session, cursor: cursor, yield: yield}
		for {
			err := f.read(ctx)
			if errors.Is(err, errStopped) || ctx.Err() != nil {
				return
			}
			if !f.connected || isPermanent(err) {
				yield(Event{}, err)
				return
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(f.pause):
				f.pause = min(2*f.pause, maxReconnect)
			}
		}
	}
}

var errStopped = errors.New("the reader stopped")

type follower struct {
	client          *Client
	session, cursor string
	yield           func(Event, error) bool
	connected       bool
	pause           time.Duration
}

// read yields the events of one connection, and returns why it ended.
func (f *follower) read(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(3*Heartbeat, cancel)
	defer silence.Stop()

	resp, err := f.client.open(ctx, http.MethodGet, sessionPath(f.session)+"/events?cursor="+url.QueryEscape(f.cursor), nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	f.connected, f.pause = true, minReconnect

	lines := bufio.NewReader(resp.Body)
	for {
		silence.Reset(3 * Heartbeat)
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return err
		}
		// The ingress puts each event, with its type and cursor, on one data line.
		data, ok := bytes.CutPrefix(line, []byte("data:"))
		if !ok {
			continue
		}
		var event Event
		if err := json.Unmarshal(data, &event, lenient); err != nil {
			f.yield(Event{}, err)
			return errStopped
		}
		f.cursor = event.Cursor
		if !f.yield(event, nil) {
			return errStopped
		}
	}
}

func isPermanent(err error) bool {
	p, ok := errors.AsType[*Problem](err)
	return ok && p.Status < http.StatusInternalServerError && p.Status != http.StatusTooManyRequests
}
