package redisq

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// Server is what a Redis master says of itself.
type Server struct {
	Addr           string
	Version        string
	EvictionPolicy string
	// MaxMemory is zero if there is no limit.
	UsedMemory, MaxMemory int64
	// Replicas counts those that are online.
	Replicas   int
	AppendOnly bool

	runID string
}

// CanEvict reports whether the server may discard queued work to make room.
// The volatile policies cannot: only leases and remembered replies have an expiry.
func (s Server) CanEvict() bool { return strings.HasPrefix(s.EvictionPolicy, "allkeys") }

// Servers describes each master behind a client. It uses INFO, so it works where CONFIG is hidden.
func Servers(ctx context.Context, rdb redis.UniversalClient) ([]Server, error) {
	cluster, ok := rdb.(*redis.ClusterClient)
	if !ok {
		server, err := describeServer(ctx, rdb)
		// Under Sentinel go-redis has only this placeholder, so the master says where it was reached.
		if server.Addr == "FailoverClient" {
			if connection, err := rdb.ClientInfo(ctx).Result(); err == nil {
				server.Addr = connection.LAddr
			}
		}
		return []Server{server}, err
	}
	var mu sync.Mutex
	var servers []Server
	err := cluster.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error {
		server, err := describeServer(ctx, master)
		mu.Lock()
		defer mu.Unlock()
		servers = append(servers, server)
		return err
	})
	slices.SortFunc(servers, func(a, b Server) int { return strings.Compare(a.Addr, b.Addr) })
	return servers, err
}

func describeServer(ctx context.Context, master redis.Cmdable) (Server, error) {
	info, err := master.InfoMap(ctx).Result()
	if redis.HasErrorPrefix(err, "NOPERM") {
		return Server{}, fmt.Errorf("the queue watches memory and replicas through INFO, so give its user +info: %w", err)
	}
	memory := info["Memory"]
	server := Server{
		Version: info["Server"]["redis_version"], runID: info["Server"]["run_id"],
		EvictionPolicy: memory["maxmemory_policy"], AppendOnly: info["Persistence"]["aof_enabled"] == "1",
		UsedMemory: number(memory["used_memory"]), MaxMemory: number(memory["maxmemory"]),
	}
	if client, ok := master.(*redis.Client); ok {
		server.Addr = client.Options().Addr
	}
	for _, value := range info["Replication"] {
		if strings.Contains(value, "state=online") {
			server.Replicas++
		}
	}
	return server, err
}

const (
	// A reading older than healthFresh is renewed in the background, and one older than healthUsable before use.
	healthFresh  = time.Second
	healthUsable = 3 * time.Second
	// replicaGrace is how long a master must have been without its replicas before it
	// counts as alone. In a manual failover, clients need that long to find the new master.
	replicaGrace = 5 * time.Second
	// messageOverhead is a generous guess at the memory that a message takes beyond its text.
	messageOverhead = 8 << 10
)

type reading struct {
	Server
	// replicated says that a call counts only once a replica has it.
	replicated bool
	taken      time.Time
	aloneSince time.Time
}

// health keeps a recent reading of a shard's master, for the calls that depend on one.
type health struct {
	read func(context.Context) (Server, error)

	mu       sync.Mutex
	last     reading
	renewing bool
	admitted int64 // bytes, since the last reading
}

func (h *health) current(ctx context.Context) (reading, error) {
	h.mu.Lock()
	last, age := h.last, time.Since(h.last.taken)
	usable := age < healthUsable && (last.MaxMemory == 0 || h.admitted < last.MaxMemory/50)
	if usable && age > healthFresh && !h.renewing {
		h.renewing = true
		go h.renew(ctx) //nolint:errcheck // the next call finds the reading old, and asks again
	}
	h.mu.Unlock()
	if usable {
		return last, nil
	}
	return h.renew(ctx)
}

func (h *health) renew(ctx context.Context) (reading, error) {
	server, err := h.read(ctx)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.renewing = false
	if err != nil {
		return reading{}, err
	}
	next := reading{Server: server, replicated: server.Replicas > 0, taken: time.Now()}
	if !next.replicated && h.last.replicated && server.runID == h.last.runID {
		if next.aloneSince = h.last.aloneSince; next.aloneSince.IsZero() {
			next.aloneSince = next.taken
		}
		next.replicated = time.Since(next.aloneSince) < replicaGrace
	}
	h.last, h.admitted = next, 0
	return next, nil
}

func (h *health) forget() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.last.taken = time.Time{}
}

// admit keeps the last tenth of Redis's memory for finishing what was accepted.
func (h *health) admit(r reading, messages, bytes int) error {
	if r.MaxMemory > 0 && r.UsedMemory > r.MaxMemory/10*9 {
		return fmt.Errorf("%w: it uses %d of %d bytes, and sends stop at 90%%", ErrNoMemory, r.UsedMemory, r.MaxMemory)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.admitted += int64(bytes + messages*messageOverhead)
	return nil
}
