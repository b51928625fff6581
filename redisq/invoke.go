package redisq

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// replicaTimeout is how long one WAIT blocks. It is well below any usual read timeout.
const replicaTimeout = 500 * time.Millisecond

var errNotReplicated = errors.New("no replica has confirmed the write")

// execute sends the call once, and returns an answer for each op.
func (c *call) execute(ctx context.Context) ([]answer, error) {
	health, err := c.shard.health.current(ctx)
	if err != nil {
		return nil, err
	}
	if c.kind == kindSend {
		if err := c.shard.health.admit(health, c.ops, c.bytes); err != nil {
			return nil, err
		}
	}
	if c.kind == kindRead {
		c.command[c.kindAt] = kindRead
		if health.replicated {
			c.command[c.kindAt] = kindReplicatedRead
		}
	}
	reply, err := c.invoke(ctx, health.replicated)
	if err != nil {
		return nil, c.interpret(ctx, err)
	}
	return c.answers(reply)
}

// invoke runs the program as a function, loading it if need be, or as a script on a server that will not have functions.
func (c *call) invoke(ctx context.Context, replicated bool) ([]any, error) {
	p := program()
	run := func(command, what string) ([]any, error) {
		c.command[0], c.command[1] = command, what
		return c.roundTrip(ctx, replicated)
	}
	if !c.shard.scriptsOnly.Load() {
		function := p.function
		if c.kind == kindSend {
			function += "_send"
		}
		reply, err := run("fcall", function)
		if redis.HasErrorPrefix(err, "Function not found") {
			if err = c.shard.loadLibrary(ctx); err == nil {
				reply, err = run("fcall", function)
			} else if redis.IsOOMError(err) {
				return run("eval", p.script)
			}
		}
		if !redis.HasErrorPrefix(err, "unknown command") && !redis.IsPermissionError(err) {
			return reply, err
		}
		c.shard.scriptsOnly.Store(true)
	}
	reply, err := run("evalsha", p.hash)
	if redis.HasErrorPrefix(err, "NOSCRIPT") {
		return run("eval", p.script)
	}
	return reply, err
}

func (c *call) roundTrip(ctx context.Context, replicated bool) ([]any, error) {
	if !replicated {
		return c.shard.queue.rdb.Do(ctx, c.command...).Slice()
	}
	// WAIT must follow on the same connection.
	master, err := c.shard.master(ctx)
	if err != nil {
		return nil, err
	}
	pipeline := master.Pipeline()
	result, wait := pipeline.Do(ctx, c.command...), pipeline.Do(ctx, "wait", 1, replicaTimeout.Milliseconds())
	if _, err := pipeline.Exec(ctx); err != nil {
		return nil, err
	}
	if replicas, _ := wait.Int(); replicas == 0 {
		return nil, errNotReplicated
	}
	return result.Slice()
}

// interpret turns Redis's refusals into the queue's errors, and prepares for a retry after any other.
func (c *call) interpret(ctx context.Context, err error) error {
	switch {
	case redis.HasErrorPrefix(err, "FENCED"):
		return fmt.Errorf("%w: %w", ErrFenced, err)
	case redis.HasErrorPrefix(err, "FORMAT"):
		_, stored, _ := strings.Cut(err.Error(), "FORMAT ")
		return c.shard.wrongFormat(stored)
	case redis.HasErrorPrefix(err, "EMPTY"):
		return errors.Join(errors.New("redis has lost the queue's data"), c.shard.setUp(ctx, false))
	case errors.Is(err, redis.ErrClosed):
		return ErrClosed
	case c.kind == kindSend && strings.Contains(err.Error(), "OOM command not allowed"):
		return ErrNoMemory
	}
	c.shard.suspect(ctx)
	return err
}

// isRefusal reports whether sending the call again would be of no use.
func isRefusal(err error) bool {
	return errors.Is(err, ErrFenced) || errors.Is(err, ErrNoMemory) || errors.Is(err, ErrClosed) || errors.Is(err, errFormat)
}
