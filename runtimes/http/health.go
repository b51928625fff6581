package http

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/laneq/laneq/redisq"
)

const (
	probeEvery, probeTimeout = 500 * time.Millisecond, 2 * time.Second
	// longestRest is short, since only a turn can show that an agent behind a proxy is back.
	longestRest = 5 * time.Second
)

// health keeps the worker's gate closed while the agent is down.
//
// It probes by connecting and sending nothing, so an agent needs no endpoint for it.
// A proxy accepts connections for an agent that is down, which is why a turn can close the gate too.
type health struct {
	gate    *redisq.Gate // nil if the worker has none
	logger  *slog.Logger
	address string

	mu        sync.Mutex
	restUntil time.Time
	rests     int // since the agent last took a turn
}

// firstHop returns the address to which a turn connects: the agent's, or that of the proxy that the environment names.
func firstHop(agentURL string) (string, error) {
	target, err := url.Parse(agentURL)
	if err != nil {
		return "", err
	}
	proxy, err := http.ProxyFromEnvironment(&http.Request{URL: target})
	target = cmp.Or(proxy, target)
	return net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), target.Scheme)), err
}

func (h *health) watch(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(probeEvery):
			h.probe(ctx)
		}
	}
}

func (h *health) probe(ctx context.Context) {
	conn, err := (&net.Dialer{Timeout: probeTimeout}).DialContext(ctx, "tcp", h.address)
	if err == nil {
		conn.Close()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case ctx.Err() != nil:
	case err != nil:
		h.closeGate(err)
	case !h.gate.IsOpen() && time.Now().After(h.restUntil):
		h.logger.Info("the agent takes connections; this worker takes turns again")
		h.gate.Open()
	}
}

// missedTurn closes the gate for a time that doubles until the agent takes a turn.
func (h *health) missedTurn(cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.gate != nil && h.gate.IsOpen() { // turns that were claimed together count once
		h.restUntil = time.Now().Add(doubled(h.rests, longestRest))
		h.rests++
		h.closeGate(cause)
	}
}

func (h *health) tookTurn() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.rests = 0
}

func (h *health) closeGate(cause error) {
	if h.gate.IsOpen() {
		h.logger.Warn("the agent is down; this worker takes no turns until it is back", "error", cause)
		h.gate.Close()
	}
}
