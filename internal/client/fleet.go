package client

import "time"

// Lane is a pool of run slots.
type Lane struct {
	Lane            string `json:"lane"`
	Limit           int    `json:"limit"`
	ConfiguredLimit int    `json:"configured_limit"`
	Active          int    `json:"active"`
	Ready           int    `json:"ready" doc:"Turns that lack only a slot or a worker."`
	Depth           int    `json:"depth" doc:"Unfinished messages."`
	Paused          bool   `json:"paused"`
	Rate            Rate   `json:"rate,omitzero"`
	HeldForMS       int64  `json:"held_for_ms" doc:"What is left of a provider's Retry-After."`
	OldestWaitMS    int64  `json:"oldest_wait_ms"`
}

// Rate bounds the run starts of a lane.
type Rate struct {
	Starts int   `json:"starts"`
	PerMS  int64 `json:"per_ms"`
}

// LaneUpdate changes a lane until it is reset.
type LaneUpdate struct {
	Limit  *int  `json:"limit,omitzero"`
	Paused *bool `json:"paused,omitzero"`
	Reset  bool  `json:"reset,omitzero" doc:"Go back to the configured values."`
}

// Worker is a live worker process.
type Worker struct {
	ID          string    `json:"id"`
	Name        string    `json:"name"`
	Lanes       []string  `json:"lanes,omitzero" doc:"Absent: all."`
	Concurrency int       `json:"concurrency"`
	Active      int       `json:"active"`
	Draining    bool      `json:"draining"`
	Started     time.Time `json:"started,omitzero"`
	Expires     time.Time `json:"expires,omitzero"`
}

// Server describes the ingress, and what it allows the caller.
type Server struct {
	Version   string `json:"version"`
	Namespace string `json:"namespace"`
	Shards    int    `json:"shards"`
	Admin     bool   `json:"admin" doc:"Whether the caller is an admin."`
}

// Redis describes one Redis master.
type Redis struct {
	Addr           string `json:"addr"`
	Version        string `json:"version"`
	EvictionPolicy string `json:"eviction_policy"`
	UsedMemory     int64  `json:"used_memory"`
	MaxMemory      int64  `json:"max_memory"`
	Replicas       int    `json:"replicas"`
	AppendOnly     bool   `json:"append_only"`
}
