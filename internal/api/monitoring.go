package api

import (
	"context"
	"net/http"
	"time"

	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/redisq"
)

// Monitoring returns what a worker serves: health, and metrics for the bearers of the tokens, or for anyone if there are none.
func Monitoring(q *redisq.Queue, metrics http.Handler, tokens []string) http.Handler {
	mux := http.NewServeMux()
	mountHealth(mux, q)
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
// /readyz, which answers 503 unless Redis does.
func mountHealth(mux *http.ServeMux, q *redisq.Queue) {
	healthy := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = client.Encode(w, map[string]bool{"ok": true})
	}
	mux.HandleFunc("GET /healthz", healthy)
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
		defer cancel()
		if err := q.Ping(ctx); err != nil {
			// No token is needed here, so the cause and its addresses stay private.
			w.Header().Set("Retry-After", "1")
			writeProblem(w, problem(http.StatusServiceUnavailable, client.CodeUnavailable, "Redis does not answer"))
			return
		}
		healthy(w, r)
	})
}
