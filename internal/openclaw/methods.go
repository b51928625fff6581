package openclaw

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"time"

	"github.com/laneq/laneq/internal/api"
	"github.com/laneq/laneq/redisq"
)

// In this protocol a run id is the idempotency key of a send, which is the queue's message id.

type sendParams struct {
	SessionKey     string           `json:"sessionKey"`
	Message        string           `json:"message"`
	IdempotencyKey string           `json:"idempotencyKey"`
	Attachments    []jsontext.Value `json:"attachments"`
	TimeoutMS      int64            `json:"timeoutMs"`
	NoCommands     bool             `json:"suppressCommandInterpretation"`
	Channel        string           `json:"originatingChannel"`
	Account        string           `json:"originatingAccountId"`
	To             string           `json:"originatingTo"`
	Thread         string           `json:"originatingThreadId"`
}

func (p sendParams) message(owner string) (m redisq.Message, err error) {
	if p.IdempotencyKey == "" {
		return m, invalidf("chat.send needs an idempotencyKey")
	}
	m = redisq.Message{
		Session: p.SessionKey, ID: p.IdempotencyKey, Text: p.Message, Owner: owner, Timeout: api.Milliseconds(p.TimeoutMS),
		Route: redisq.Route{Channel: cmp.Or(p.Channel, "webchat"), Account: p.Account, To: p.To, Thread: p.Thread},
	}
	if p.NoCommands {
		m.Commands = []string{}
	}
	if len(p.Attachments) > 0 {
		m.Data, err = json.Marshal(object{"attachments": p.Attachments})
	}
	return m, err
}

func (c *connection) chatSend(ctx context.Context, req request) (any, func(), error) {
	var p sendParams
	if err := req.decode(&p); err != nil {
		return nil, nil, err
	}
	message, err := p.message(c.owner)
	if err != nil {
		return nil, nil, err
	}
	if c.full() {
		return nil, nil, unavailable("too many unfinished messages on this connection")
	}
	receipt, err := c.Send(ctx, message)
	if err != nil {
		return nil, nil, err
	}
	status := "started"
	if receipt.Duplicate {
		status = "in_flight"
		if receipt.Command != nil || receipt.State.Final() {
			return object{"runId": message.ID, "status": "ok"}, nil, nil
		}
	}
	return object{"runId": message.ID, "status": status}, c.report(ctx, chatKey{message.Session, message.ID}, receipt), nil
}

func (c *connection) chatAbort(ctx context.Context, req request) (any, func(), error) {
	var p struct {
		SessionKey string `json:"sessionKey"`
		RunID      string `json:"runId"`
	}
	if err := req.decode(&p); err != nil {
		return nil, nil, err
	}
	result, err := c.Queue.Abort(ctx, redisq.AbortRequest{Session: p.SessionKey, ID: p.RunID, Requester: c.owner, Admin: c.role == api.RoleAdmin})
	return object{"ok": true, "aborted": result.Aborted, "runIds": result.IDs}, nil, err
}

// The protocol pages by offset and the queue by cursor, so a page costs its offset.
const defaultRows, maxRows, maxOffset = 100, 1000, 100_000

func (c *connection) sessionsList(ctx context.Context, req request) (any, func(), error) {
	var p struct {
		Limit  int    `json:"limit"`
		Offset int    `json:"offset"`
		Search string `json:"search"`
	}
	if err := req.decode(&p); err != nil {
		return nil, nil, err
	}
	if p.Limit < 0 || p.Offset < 0 || p.Offset > maxOffset {
		return nil, nil, invalidf("limit must be positive, and offset from 0 to %d", maxOffset)
	}
	limit := min(cmp.Or(p.Limit, defaultRows), maxRows)
	sessions, err := c.sessions(ctx, p.Search, p.Offset, limit+1)
	if err != nil {
		return nil, nil, err
	}
	rows := make([]object, min(len(sessions), limit))
	for i := range rows {
		if rows[i], err = c.row(ctx, sessions[i]); err != nil {
			return nil, nil, err
		}
	}
	list := object{
		"ts": time.Now().UnixMilli(), "sessions": rows, "count": len(rows), "defaults": object{},
		"limitApplied": limit, "hasMore": len(sessions) > limit, "nextOffset": nil,
	}
	if len(sessions) > limit {
		list["nextOffset"] = p.Offset + limit
	}
	return list, nil, nil
}

// sessions returns up to count sessions after the first skip.
func (c *connection) sessions(ctx context.Context, prefix string, skip, count int) (found []redisq.Session, err error) {
	for cursor := ""; ; {
		want := redisq.PageRequest{Cursor: cursor, Limit: min(skip+count-len(found), maxRows)}
		page, err := c.Queue.Sessions(ctx, redisq.SessionFilter{Prefix: prefix}, want)
		if err != nil {
			return nil, err
		}
		skipped := min(skip, len(page.Items))
		skip, found = skip-skipped, append(found, page.Items[skipped:]...)
		if cursor = page.Next; cursor == "" || len(found) >= count {
			return found, nil
		}
	}
}

func (c *connection) row(ctx context.Context, s redisq.Session) (row object, err error) {
	if s.Run != nil { // a listing leaves out the run's messages
		if s, err = c.Queue.Session(ctx, s.Key); err != nil {
			return nil, err
		}
	}
	var runIDs []string
	if s.Run != nil {
		runIDs = s.Run.MessageIDs
	}
	row = object{"key": s.Key, "kind": "direct", "updatedAt": nil, "hasActiveRun": s.Run != nil, "activeRunIds": runIDs}
	if !s.LastMessage.IsZero() {
		row["updatedAt"] = s.LastMessage.UnixMilli()
	}
	return row, nil
}
