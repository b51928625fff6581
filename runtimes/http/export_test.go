package http

import "time"

// SetPatience shortens the waits for an agent. Call it before the first turn.
func (r *Runtime) SetPatience(d time.Duration) { r.patience = patience{events: d, windDown: d} }
