package openclaw

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/laneq/laneq/internal/api"
	"github.com/laneq/laneq/internal/client"
)

const tickInterval = 15 * time.Second

type object = map[string]any

type request struct {
	Type   string         `json:"type"`
	ID     string         `json:"id"`
	Method string         `json:"method"`
	Params jsontext.Value `json:"params"`
}

// method answers a request. What it returns as then is started once the answer is written.
type method func(c *connection, ctx context.Context, req request) (payload any, then func(), err error)

var methods = map[string]method{
	"chat.send":     (*connection).chatSend,
	"chat.abort":    (*connection).chatAbort,
	"sessions.list": (*connection).sessionsList,
}

func methodNames() []string { return slices.Sorted(maps.Keys(methods)) }

type connection struct {
	*gateway
	socket *websocket.Conn
	id     string

	// Set by the handshake.
	owner string
	role  api.Role

	writing sync.Mutex // keeps seq in the order of the frames
	seq     int

	mu      sync.Mutex
	chats   map[chatKey]bool // the unfinished messages that the client hears about
	claimed []chatKey        // the latest runs whose text one of them carries
}

// serve answers requests one at a time, so that sends keep their order.
func (c *connection) serve(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()

	if err := c.handshake(ctx); err != nil {
		_ = c.socket.Close(websocket.StatusPolicyViolation, "connect failed")
		return
	}
	background.Go(func() { c.tick(ctx) })
	for {
		req, err := c.read(ctx)
		if err != nil {
			return
		}
		handle, known := methods[req.Method]
		if !known {
			c.respond(ctx, req, nil, invalidf("unknown method %.100q: laneq serves %s", req.Method, strings.Join(methodNames(), ", ")))
			continue
		}
		payload, then, err := handle(c, ctx, req)
		c.respond(ctx, req, payload, err)
		if then != nil {
			background.Go(then)
		}
	}
}

// read returns the next request. A frame that is none cannot be answered, so it ends the connection.
func (c *connection) read(ctx context.Context) (req request, err error) {
	_, frame, err := c.socket.Read(ctx)
	if err != nil {
		return req, err
	}
	// Bad text in the params is refused later, in an answer to the request.
	if json.Unmarshal(frame, &req, jsontext.AllowInvalidUTF8(true)) != nil || req.Type != "req" {
		err = invalidf(`expected {"type":"req","id","method","params"}`)
		_ = c.socket.Close(websocket.StatusPolicyViolation, err.Error())
	}
	return req, err
}

// decode ignores unknown params: they are options of OpenClaw's own agent.
func (r request) decode(params any) error {
	if len(r.Params) == 0 {
		return nil
	}
	if err := json.Unmarshal(r.Params, params); err != nil {
		return invalidf("invalid %s params: %v", r.Method, err)
	}
	return nil
}

func (c *connection) respond(ctx context.Context, req request, payload any, err error) {
	frame := object{"type": "res", "id": req.ID, "ok": err == nil}
	if err != nil {
		frame["error"] = failureOf(err)
	} else {
		frame["payload"] = payload
	}
	c.write(ctx, frame)
}

func (c *connection) emit(ctx context.Context, event string, payload any) {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.seq++
	c.write(ctx, object{"type": "event", "event": event, "payload": payload, "seq": c.seq})
}

// write closes the socket if the client does not read, which ends serve.
func (c *connection) write(ctx context.Context, frame object) {
	ctx, cancel := context.WithTimeout(ctx, api.IOTimeout)
	defer cancel()
	message := &messageWriter{ctx: ctx, socket: c.socket}
	if client.Encode(message, frame) != nil || message.Close() != nil {
		_ = c.socket.CloseNow()
	}
}

func (c *connection) tick(ctx context.Context) {
	for ticks := time.Tick(tickInterval); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-ticks:
			c.emit(ctx, "tick", object{"ts": now.UnixMilli()})
		}
	}
}
