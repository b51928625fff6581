// Package openclaw lets OpenClaw's own clients use the queue: it speaks the chat
// part of OpenClaw's Gateway protocol, version 4, over a WebSocket.
package openclaw

import (
	"context"
	"crypto/rand"
	"net/http"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sync/semaphore"

	"github.com/laneq/laneq/internal/api"
)

type gateway struct {
	api.Config
	lifetime    context.Context
	started     time.Time
	connections *semaphore.Weighted
}

// New is an [api.Config.WebSocket]. Its connections close when ctx ends.
func New(ctx context.Context, cfg api.Config) http.Handler {
	connections := semaphore.NewWeighted(int64(cfg.MaxReaders))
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
