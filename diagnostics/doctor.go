package diagnostics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/redisq"
)

// Level grades a [Check].
type Level string

// The levels.
const (
	OK   Level = "ok"
	Warn Level = "warn" // the queue works, with a risk or a delay
	Fail Level = "fail" // the queue does not work, or can break a promise
)

// Check is one finding about a deployment.
type Check struct {
	Name  string // what was checked, such as "eviction"
	Level Level
	Text  string // what was found
	Fix   string // what to do about it, unless the level is OK
}

const oldestRedis = 7

// Doctor checks the Redis behind rdb and the fleet that uses it. It also
// explains a Redis that cannot be reached, or that [redisq.Open] refuses.
// It creates or migrates no queue, and leaves the stored lane limits and retention alone, whatever cfg says.
func Doctor(ctx context.Context, rdb redis.UniversalClient, cfg redisq.Config) []Check {
	servers, err := redisq.Servers(ctx, rdb)
	if err != nil {
		return []Check{{"connection", Fail, err.Error(), "Check that Redis is running, and the address, user, password and TLS settings."}}
	}
	workers, lanes, err := readFleet(ctx, rdb, cfg)
	if err != nil {
		fix := "No ingress or worker can start until this is put right."
		if errors.Is(err, redisq.ErrNotFound) {
			fix = "Check the namespace and the database. If they are right, start an ingress or a worker, which creates the queue."
		} else if errors.Is(err, errNotMigrated) {
			fix = "Stop the workers of the earlier version, then start an ingress or a worker of this one, which migrates the queue."
		}
		return append(examineServers(servers), Check{"queue", Fail, err.Error(), fix})
	}
	return Examine(servers, workers, lanes)
}

var errNotMigrated = errors.New("the queue has yet to be migrated from an earlier format")

func readFleet(ctx context.Context, rdb redis.UniversalClient, cfg redisq.Config) ([]redisq.Worker, []redisq.Lane, error) {
	// Open would create a missing queue, and so fix its number of shards.
	if err := redisq.Exists(ctx, rdb, cfg); err != nil {
		return nil, nil, err
	}
	if needed, err := redisq.NeedsMigration(ctx, rdb, cfg); needed || err != nil {
		return nil, nil, cmp.Or(err, errNotMigrated)
	}
	cfg.Lanes, cfg.Retention = nil, redisq.Retention{}
	q, err := redisq.Open(ctx, rdb, cfg)
	if err != nil {
		return nil, nil, err
	}
	defer q.Close()
	workers, err := q.Workers(ctx)
	if err != nil {
		return nil, nil, err
	}
	lanes, err := q.Lanes(ctx)
	return workers, lanes, err
}

// Examine makes the checks of [Doctor] on facts that the caller has read.
func Examine(servers []redisq.Server, workers []redisq.Worker, lanes []redisq.Lane) []Check {
	return slices.Concat(examineServers(servers), []Check{checkWorkers(workers)}, checkLanes(lanes, workers))
}

func examineServers(servers []redisq.Server) []Check {
	var checks []Check
	for _, examine := range []func(redisq.Server) Check{checkVersion, checkPersistence, checkEviction, checkMemory, checkReplicas} {
		for _, server := range servers {
			check := examine(server)
			if len(servers) > 1 {
				check.Text = server.Addr + ": " + check.Text
			}
			checks = append(checks, check)
		}
	}
	return checks
}

func checkVersion(s redisq.Server) Check {
	first, _, _ := strings.Cut(s.Version, ".")
	switch major, err := strconv.Atoi(first); {
	case err != nil:
		return Check{"version", Warn, "the server does not tell its version or settings", "Outside development, use Redis 7.0 or later, or Valkey, and allow the user INFO."}
	case major < oldestRedis:
		return Check{"version", Fail, "Redis " + s.Version + " is too old", "Upgrade to Redis 7.0 or later, or Valkey."}
	}
	return Check{"version", OK, "Redis " + s.Version, ""}
}

func checkPersistence(s redisq.Server) Check {
	if !s.AppendOnly {
		return Check{"persistence", Warn, "no append-only file: a restart loses acknowledged messages", "Set appendonly yes and appendfsync always."}
	}
	return Check{"persistence", OK, "the append-only file is on", ""}
}

func checkEviction(s redisq.Server) Check {
	const fix = "Set maxmemory-policy noeviction."
	switch {
	case s.EvictionPolicy == "noeviction":
		return Check{"eviction", OK, "noeviction", ""}
	case s.EvictionPolicy == "":
		return Check{"eviction", Warn, "the policy is unknown", fix}
	case s.CanEvict():
		return Check{"eviction", Fail, s.EvictionPolicy + " can discard queued work", fix}
	}
	return Check{"eviction", Warn, s.EvictionPolicy + " can discard keys once memory is full", fix}
}

func checkMemory(s redisq.Server) Check {
	const fix = "Raise maxmemory, shorten the retention, or purge dead letters."
	if s.MaxMemory == 0 {
		return Check{"memory", OK, fmt.Sprintf("%d MiB used, no maxmemory", s.UsedMemory>>20), ""}
	}
	percent := 100 * s.UsedMemory / s.MaxMemory
	text := fmt.Sprintf("%d%% of %d MiB used", percent, s.MaxMemory>>20)
	switch {
	case percent >= 90:
		return Check{"memory", Fail, text + ": sends are refused", fix}
	case percent >= 75:
		return Check{"memory", Warn, text + ": sends are refused above 90%", fix}
	}
	return Check{"memory", OK, text, ""}
}

func checkReplicas(s redisq.Server) Check {
	if s.Replicas == 0 {
		return Check{"replicas", Warn, "none: the queue stops while this server is down", "To ride out its loss, add a replica under Sentinel or Cluster."}
	}
	return Check{"replicas", OK, fmt.Sprintf("%d connected; acknowledgements wait for one", s.Replicas), ""}
}

func checkWorkers(workers []redisq.Worker) Check {
	n := len(working(workers))
	if n == 0 {
		return Check{"workers", Fail, "none is taking work", "Start a worker with the same Redis and namespace."}
	}
	return Check{"workers", OK, fmt.Sprintf("%d taking work", n), ""}
}

// checkLanes speaks only of lanes whose turns cannot start.
func checkLanes(lanes []redisq.Lane, workers []redisq.Worker) []Check {
	var checks []Check
	for _, lane := range lanes {
		waiting := fmt.Sprintf("%d ready, the oldest for %s", lane.Ready, lane.OldestWait.Round(time.Second))
		if lane.Paused {
			checks = append(checks, Check{"lanes", Warn, lane.Name + " is paused: " + waiting, "Resume the lane."})
		} else if (lane.Ready > 0 || lane.Depth > 0 && lane.Active == 0) && serving(workers, lane.Name) == 0 {
			text := fmt.Sprintf("no worker serves %s: %d unfinished, %s", lane.Name, lane.Depth, waiting)
			checks = append(checks, Check{"lanes", Fail, text, "Start a worker that serves the lane. If its name is mistyped, abort its messages."})
		}
	}
	return checks
}
