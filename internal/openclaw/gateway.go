// Package openclaw lets OpenClaw's own clients use the queue: it speaks the chat
// part of OpenClaw's Gateway protocol, version 4, over a WebSocket.
package openclaw

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sync/semaphore"

	"github.com/laneq/laneq/internal/api"
	"github.com/laneq/laneq/redisq"
)

// Config configures the endpoint. Only Queue is required.
type Config struct {
	Queue   *redisq.Queue
	Access  api.Access
	Version string

	// Send replaces Queue.Send, to trace it.
	Send api.SendFunc

	// MaxConnections bounds the open WebSockets. Default: 10,000.
	MaxConnections int
}

type gateway struct {
	Config
	lifetime    context.Context
	started     time.Time
	connections *semaphore.Weighted
}

// New returns the handler for [api.Config.WebSocket]. Its connections close when ctx ends.
func New(ctx context.Context, cfg Config) http.Handler {
	if cfg.Send == nil {
		cfg.Send = cfg.Queue.Send
	}
	connections := semaphore.NewWeighted(int64(cmp.Or(cfg.MaxConnections, 10_000)))
	return &gateway{Config: cfg, lifetime: ctx, started: time.Now(), connections: connections}
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !g.connections.TryAcquire(1) {
		w.Header().Set("Retry-After", "1")
		http.Error(w, "this ingress is at its limit of connections", http.StatusServiceUnavailable)
		return
	}
	defer g.connections.Release(1)

	// A page cannot borrow a token as it can a cookie, and without tokens the API has checked the origin.
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return // Accept has answered
	}
	defer func() { _ = socket.CloseNow() }()
	c := &connection{gateway: g, socket: socket, id: rand.Text(), chats: map[chatKey]bool{}}
	c.serve(g.lifetime)
}
