package api

import (
	"context"
	"net/http"
	"time"

	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/redisq"
)

// MountHealth adds /healthz, which answers while the process lives, and
// /readyz, which answers 503 unless Redis does.
func MountHealth(mux *http.ServeMux, q *redisq.Queue) {
	healthy := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = Encode(w, map[string]bool{"ok": true})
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
