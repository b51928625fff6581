package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// MaxWait is the longest that a request may wait for a final state.
const MaxWait = 10 * time.Minute

// Send sends a message or command. With a positive wait, the answer is held
// until the state is final or that time is up.
func (c *Client) Send(ctx context.Context, session string, in Input, wait time.Duration) (Receipt, error) {
	return call[Receipt](ctx, c, http.MethodPost, sessionPath(session)+"/messages"+waitQuery(wait), in)
}

// Lookup returns a message's state, waiting as [Client.Send] does.
func (c *Client) Lookup(ctx context.Context, session, id string, wait time.Duration) (Message, error) {
	return get[Message](ctx, c, sessionPath(session)+"/messages/"+segment(id)+waitQuery(wait))
}

// Wait returns a message once its state is final, however long that takes.
func (c *Client) Wait(ctx context.Context, session, id string) (Message, error) {
	for {
		// Short enough for the idle timeouts of common proxies.
		m, err := c.Lookup(ctx, session, id, 30*time.Second)
		if err != nil || m.Final() {
			return m, err
		}
	}
}

// Abort cancels one message or a session's work.
func (c *Client) Abort(ctx context.Context, session string, req AbortRequest) (AbortResult, error) {
	return call[AbortResult](ctx, c, http.MethodPost, sessionPath(session)+"/abort", req)
}

// Session returns a session's state. An unknown session is idle.
func (c *Client) Session(ctx context.Context, session string) (Session, error) {
	return get[Session](ctx, c, sessionPath(session))
}

// DeleteSession erases a session. It needs the admin token.
func (c *Client) DeleteSession(ctx context.Context, session string) error {
	_, err := call[struct{}](ctx, c, http.MethodDelete, sessionPath(session), nil)
	return err
}

// History returns a page of the events after cursor, without waiting for more.
func (c *Client) History(ctx context.Context, session, cursor string) (Page[Event], error) {
	return get[Page[Event]](ctx, c, sessionPath(session)+"/history?cursor="+url.QueryEscape(cursor))
}

// Sessions lists sessions.
func (c *Client) Sessions(ctx context.Context, q SessionQuery) (Page[Session], error) {
	return get[Page[Session]](ctx, c, "/v1/sessions"+q.encode(map[string]string{
		"phase": q.Phase, "busy": strconv.FormatBool(q.Busy), "lane": q.Lane, "tenant": q.Tenant, "prefix": q.Prefix,
	}))
}

// Tasks lists background tasks.
func (c *Client) Tasks(ctx context.Context, q TaskQuery) (Page[Task], error) {
	return get[Page[Task]](ctx, c, "/v1/tasks"+q.encode(map[string]string{"state": q.State, "lane": q.Lane, "parent": q.Parent}))
}

// Workers lists the live workers.
func (c *Client) Workers(ctx context.Context) ([]Worker, error) {
	page, err := get[Page[Worker]](ctx, c, "/v1/workers")
	return page.Items, err
}

// Lanes lists the lanes.
func (c *Client) Lanes(ctx context.Context) ([]Lane, error) {
	page, err := get[Page[Lane]](ctx, c, "/v1/lanes")
	return page.Items, err
}

// Lane returns one lane.
func (c *Client) Lane(ctx context.Context, name string) (Lane, error) {
	return get[Lane](ctx, c, "/v1/lanes/"+segment(name))
}

// UpdateLane changes, pauses, resumes or resets a lane. It needs the admin token.
func (c *Client) UpdateLane(ctx context.Context, name string, update LaneUpdate) (Lane, error) {
	return call[Lane](ctx, c, http.MethodPatch, "/v1/lanes/"+segment(name), update)
}

// DeadLetters lists failed messages.
func (c *Client) DeadLetters(ctx context.Context, q DeadQuery) (Page[DeadLetter], error) {
	return get[Page[DeadLetter]](ctx, c, "/v1/dead"+q.encode(map[string]string{"session": q.Session}))
}

// ResendDead sends dead letters again. It needs the admin token.
func (c *Client) ResendDead(ctx context.Context, s DeadSelection) (Count, error) {
	return call[Count](ctx, c, http.MethodPost, "/v1/dead/resend", s)
}

// PurgeDead discards dead letters. It needs the admin token.
func (c *Client) PurgeDead(ctx context.Context, s DeadSelection) (Count, error) {
	return call[Count](ctx, c, http.MethodPost, "/v1/dead/purge", s)
}

// Outbox lists undelivered outcomes.
func (c *Client) Outbox(ctx context.Context, q OutboxQuery) (Page[Delivery], error) {
	return get[Page[Delivery]](ctx, c, "/v1/outbox"+q.encode(map[string]string{
		"destination": q.Destination, "session": q.Session, "set_aside": strconv.FormatBool(q.SetAside),
	}))
}

// ResendOutbox tries deliveries again. It needs the admin token.
func (c *Client) ResendOutbox(ctx context.Context, s OutboxSelection) (Count, error) {
	return call[Count](ctx, c, http.MethodPost, "/v1/outbox/resend", s)
}

// PurgeOutbox discards deliveries. It needs the admin token.
func (c *Client) PurgeOutbox(ctx context.Context, s OutboxSelection) (Count, error) {
	return call[Count](ctx, c, http.MethodPost, "/v1/outbox/purge", s)
}

// Totals returns the fleet's counters.
func (c *Client) Totals(ctx context.Context) (map[string]int64, error) {
	return get[map[string]int64](ctx, c, "/v1/totals")
}

// Server describes the ingress.
func (c *Client) Server(ctx context.Context) (Server, error) {
	return get[Server](ctx, c, "/v1/server")
}

// Redis describes the Redis masters behind the ingress. It needs the admin token.
func (c *Client) Redis(ctx context.Context) ([]Redis, error) {
	page, err := get[Page[Redis]](ctx, c, "/v1/redis")
	return page.Items, err
}

// Ready returns nil if the ingress and its Redis answer.
func (c *Client) Ready(ctx context.Context) error {
	_, err := get[struct{}](ctx, c, "/readyz")
	return err
}

func waitQuery(wait time.Duration) string {
	if wait <= 0 {
		return ""
	}
	return "?wait=" + strconv.FormatInt(wait.Milliseconds(), 10) + "ms"
}
