package transport

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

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
// The volatile policies cannot: only locks and remembered replies have an expiry.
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

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64) // a field that the server lacks is zero
	return n
}
