package redisq

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// formatVersion numbers the layout of what is stored in Redis.
const formatVersion = 1

// replyMemory is how long Redis keeps a caller's last reply, which must outlast its retries.
const replyMemory = time.Minute

var errFormat = errors.New("the stored queue does not match")

// A shard is a share of the sessions, with all their keys in one hash slot.
type shard struct {
	queue  *Queue
	index  int
	format string // "VERSION SHARDS", which every call checks against the stored one
	keys   keys
	health health
	// scriptsOnly is set once the server has refused functions.
	scriptsOnly atomic.Bool
	// Sends have a pipe of their own because Redis may refuse them for lack of memory.
	sends, controls, reads *pipe
}

func newShard(q *Queue, index, shards int) *shard {
	s := &shard{
		queue: q, index: index, keys: newKeys(q.config.Namespace, index, shards),
		format: fmt.Sprintf("%d %d", formatVersion, shards),
	}
	s.health.read = func(ctx context.Context) (Server, error) {
		master, err := s.master(ctx)
		if err != nil {
			return Server{}, err
		}
		server, err := describeServer(ctx, master)
		if err != nil {
			s.suspect(ctx)
		}
		return server, err
	}
	pipe := func(kind string) *pipe {
		return newPipe(newCaller(s, kind, rand.Text(), max(replyMemory, 2*q.config.CallTimeout)), q.config.CallTimeout)
	}
	s.sends, s.controls, s.reads = pipe(kindSend), pipe(kindControl), pipe(kindRead)
	return s
}

func (s *shard) master(ctx context.Context) (redis.UniversalClient, error) {
	if cluster, ok := s.queue.rdb.(*redis.ClusterClient); ok {
		return cluster.MasterForKey(ctx, s.keys.prefix)
	}
	return s.queue.rdb, nil
}

func (s *shard) loadLibrary(ctx context.Context) error {
	master, err := s.master(ctx)
	if err != nil {
		return err
	}
	return master.FunctionLoadReplace(ctx, program().library).Err()
}

// suspect drops what is known of the shard's master, after a failure that a failover or a migration might explain.
func (s *shard) suspect(ctx context.Context) {
	s.health.forget()
	if cluster, ok := s.queue.rdb.(*redis.ClusterClient); ok {
		cluster.ReloadState(ctx)
	}
}

// setupCall runs ops that may be repeated freely, on a shard that may be empty. It returns the first one's answer.
func (s *shard) setupCall(ctx context.Context, ops ...*op) (string, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	p := newPipe(newCaller(s, kindSetup, kindSetup, replyMemory), s.queue.config.CallTimeout)
	go p.run(ctx) //nolint:errcheck // only a worker's pipe can be fenced
	answers, err := p.doAll(ctx, ops)
	if err != nil {
		return "", err
	}
	return string(answers[0].line), nil
}

// setUp prepares the shard and stores the process's fleet-wide settings.
// Without overrule, it stores them only if Redis has none.
func (s *shard) setUp(ctx context.Context, overrule bool) error {
	config := s.queue.config
	ops := []*op{shardOp("setup.shard", DefaultRetention().encode())}
	if config.Retention != (Retention{}) {
		ops = append(ops, shardOp("setup.retention", flag(overrule), config.Retention.encode()))
	}
	if config.Lanes != nil {
		ops = append(ops, shardOp("setup.lanes", flag(overrule), s.encodeLanes(config.Lanes)))
	}
	stored, err := s.setupCall(ctx, ops...)
	if err == nil && stored != s.format {
		return s.wrongFormat(stored)
	}
	return err
}

func (s *shard) encodeLanes(lanes map[string]LaneConfig) string {
	type stored struct {
		Limit  int   `json:"limit,omitempty"`
		Starts int   `json:"starts,omitempty"`
		Per    int64 `json:"per,omitempty"`
	}
	homed := map[string]stored{}
	for name, lane := range lanes {
		if token := escape(name); s.queue.shardOf(token) == s && lane != (LaneConfig{}) {
			homed[token] = stored{lane.Limit, lane.Rate.Starts, number(millis(lane.Rate.Per))}
		}
	}
	encoded, _ := json.Marshal(homed) // strings and integers always encode
	return string(encoded)
}

func (s *shard) wrongFormat(stored string) error {
	theirs, ours := tokens(stored), tokens(s.format)
	return fmt.Errorf("%w: namespace %q has format version %d with %d shards, and this process has version %d with %d",
		errFormat, s.queue.config.Namespace, theirs.int(), theirs.int(), ours.int(), ours.int())
}
