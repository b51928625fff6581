package api

import (
	"context"
	"net/http"
	"time"

	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/redisq"
)

// Monitoring returns what a worker serves: health, and metrics for the bearers of the tokens, or for anyone if there are none.
func Monitoring(q *redisq.Queue, gate *redisq.Gate, metrics http.Handler, tokens []string) http.Handler {
	mux := http.NewServeMux()
	mountHealth(mux, q, gate)
	mountMetrics(mux, metrics, Access{Tokens: tokens})
	return mux
}

// mountMetrics asks for a token, since metrics name the lanes and the Redis servers, and a scrape reads Redis.
func mountMetrics(mux *http.ServeMux, metrics http.Handler, access Access) {
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		if access.admit(RoleMonitor, w, r) {
			metrics.ServeHTTP(w, r)
		}
	})
}

// mountHealth adds /healthz, which answers while the process lives, and
// /readyz, which answers 503 unless Redis does and the gate is open.
func mountHealth(mux *http.ServeMux, q *redisq.Queue, gate *redisq.Gate) {
	healthy := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = client.Encode(w, map[string]bool{"ok": true})
	}
	mux.HandleFunc("GET /healthz", healthy)
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
		defer cancel()
		switch {
		case q.Ping(ctx) != nil:
			unready(w, "Redis does not answer")
		case !gate.IsOpen():
			unready(w, "the agent is down")
		default:
			healthy(w, r)
		}
	})
}

// unready answers a caller who needs no token, so the cause's details and addresses stay private.
func unready(w http.ResponseWriter, why string) {
	w.Header().Set("Retry-After", "1")
	writeProblem(w, problem(http.StatusServiceUnavailable, client.CodeUnavailable, why))
}
