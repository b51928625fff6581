package transport

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// replicaTimeout is how long one WAIT blocks. It is well below any usual read timeout.
const replicaTimeout = 500 * time.Millisecond

var errNotReplicated = errors.New("no replica has confirmed the write")

// Past these shares of Redis's memory, sends are refused and new turns wait, so that what has begun can finish.
const (
	sendsStopAt = 90
	turnsStopAt = 97
)

// A Conn reaches the master that has a key.
type Conn struct {
	rdb    redis.UniversalClient
	key    string
	health health
	// scriptsOnly is set once the server has refused functions.
	scriptsOnly atomic.Bool
}

// NewConn returns a connection that follows a key from master to master.
func NewConn(rdb redis.UniversalClient, key string) *Conn {
	c := &Conn{rdb: rdb, key: key}
	c.health.read = func(ctx context.Context) (Server, error) {
		master, err := c.master(ctx)
		if err != nil {
			return Server{}, err
		}
		server, err := describeServer(ctx, master)
		if err != nil {
			c.suspect(ctx)
		}
		return server, err
	}
	return c
}

func (c *Conn) master(ctx context.Context) (redis.UniversalClient, error) {
	if cluster, ok := c.rdb.(*redis.ClusterClient); ok {
		return cluster.MasterForKey(ctx, c.key)
	}
	return c.rdb, nil
}

// suspect drops what is known of the master, after a failure that a failover or a migration might explain.
func (c *Conn) suspect(ctx context.Context) {
	c.health.forget()
	if cluster, ok := c.rdb.(*redis.ClusterClient); ok {
		cluster.ReloadState(ctx)
	}
}

// Replicated reports whether a call counts only once a replica has it.
func (c *Conn) Replicated(ctx context.Context) (bool, error) {
	health, err := c.health.current(ctx)
	return health.replicated, err
}

// Admit counts a call that writes, and refuses one that sends if Redis is short of memory.
func (c *Conn) Admit(ctx context.Context, call *Call, sends bool) error {
	health, err := c.health.current(ctx)
	if err == nil && sends && health.usesOver(sendsStopAt) {
		return fmt.Errorf("%w: it uses %d of %d bytes, and sends stop at %d%%", ErrNoMemory, health.UsedMemory, health.MaxMemory, sendsStopAt)
	}
	c.health.wrote(len(call.ops), call.bytes)
	return err
}

// IsFull reports whether Redis, when last asked, had too little memory for new turns.
func (c *Conn) IsFull() bool {
	c.health.mu.Lock()
	defer c.health.mu.Unlock()
	return c.health.last.usesOver(turnsStopAt)
}

func (c *Conn) roundTrip(ctx context.Context, words []any, replicated bool) ([]any, error) {
	if !replicated {
		return c.rdb.Do(ctx, words...).Slice()
	}
	// WAIT must follow on the same connection.
	master, err := c.master(ctx)
	if err != nil {
		return nil, err
	}
	pipeline := master.Pipeline()
	result, wait := pipeline.Do(ctx, words...), pipeline.Do(ctx, "wait", 1, replicaTimeout.Milliseconds())
	if _, err := pipeline.Exec(ctx); err != nil {
		return nil, err
	}
	if replicas, _ := wait.Int(); replicas == 0 {
		return nil, errNotReplicated
	}
	return result.Slice()
}
