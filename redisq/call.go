package redisq

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// The kinds of call; see lua/main.lua.
const (
	kindSetup          = "setup"
	kindRead           = "read"
	kindReplicatedRead = "replicated-read"
	kindSend           = "send"
	kindControl        = "control"
	kindWork           = "work"
)

// replicaTimeout is how long one WAIT blocks. It is well below any usual read timeout.
const replicaTimeout = 500 * time.Millisecond

var errNotReplicated = errors.New("no replica has confirmed the write")

// A caller makes numbered script calls of one kind to one shard.
type caller struct {
	shard    *shard
	kind     string
	keys     []any // the shard's, then the caller's own
	header   []any // what lies between the kind and the sequence number
	memory   any   // how long Redis keeps the last reply, in milliseconds
	sequence int64
	declared map[string]struct{}
}

func newCaller(s *shard, kind, id string, memory time.Duration) *caller {
	c := &caller{
		shard: s, kind: kind, memory: millis(memory), declared: map[string]struct{}{},
		header: []any{s.format, s.queue.config.Namespace, s.index, id},
	}
	for _, name := range shardKeyNames {
		c.keys = append(c.keys, s.keys.shared(name))
	}
	c.keys = append(c.keys, s.keys.call(id), s.keys.lease(id))
	return c
}

// A call is one batch as a Redis command, ready to be sent any number of times.
type call struct {
	*caller
	command []any
	kindAt  int
	ops     int
	bytes   int
}

func (c *caller) newCall(batch []*op) *call {
	sessions, arguments, bytes := c.sessionsOf(batch), 0, 0
	for _, o := range batch {
		arguments += len(o.keys) + len(o.args) + 2
		bytes += o.size()
	}
	command := make([]any, 3, len(c.keys)+4*len(sessions)+arguments+12)
	command = append(command, c.keys...)
	for _, session := range sessions {
		inbox, log, records := c.shard.keys.session(session)
		command = append(command, inbox, log, records)
	}
	for _, o := range batch {
		command = appendArguments(command, o.keys)
	}
	kindAt := len(command)
	command[2] = kindAt - 3

	c.sequence++
	command = append(append(command, c.kind), c.header...)
	command = appendArguments(append(command, c.sequence, c.memory, len(sessions)), sessions)
	for _, o := range batch {
		command = appendArguments(append(command, &o.name, len(o.args)), o.args)
	}
	return &call{caller: c, command: command, kindAt: kindAt, ops: len(batch), bytes: bytes}
}

// appendArguments passes pointers, which go-redis accepts and which box without allocating.
func appendArguments(command []any, arguments []string) []any {
	for i := range arguments {
		command = append(command, &arguments[i])
	}
	return command
}

func (c *caller) sessionsOf(batch []*op) []string {
	clear(c.declared)
	sessions := make([]string, 0, len(batch))
	declare := func(session string) {
		if _, done := c.declared[session]; !done && session != "" {
			c.declared[session] = struct{}{}
			sessions = append(sessions, session)
		}
	}
	for _, o := range batch {
		declare(o.session)
		for _, hint := range o.hints {
			declare(hint)
		}
	}
	return sessions
}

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
	c.command[0], c.command[1] = "evalsha", script().hash
	reply, err := c.roundTrip(ctx, health.replicated)
	if redis.HasErrorPrefix(err, "NOSCRIPT") {
		c.command[0], c.command[1] = "eval", script().source
		reply, err = c.roundTrip(ctx, health.replicated)
	}
	if err != nil {
		return nil, c.interpret(ctx, err)
	}
	return c.answers(reply)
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

func (c *call) answers(reply []any) ([]answer, error) {
	text, _ := reply[0].(string)
	if lines := strings.Count(text, "\n") + 1; lines != c.ops {
		return nil, fmt.Errorf("%d answers to %d operations", lines, c.ops)
	}
	answers, lines := make([]answer, c.ops), tokens(text)
	for i := range answers {
		line := lines.upTo("\n")
		if failure, failed := strings.CutPrefix(line, "!"); failed {
			answers[i].err = fmt.Errorf("redis script: %s", failure)
		} else {
			answers[i] = answer{line: tokens(line), repeated: len(reply) == 2}
		}
	}
	for i := 1; i+1 < len(reply); i += 2 {
		number, _ := reply[i].(int64)
		payloads, _ := reply[i+1].([]any)
		attached := make([]string, len(payloads))
		for j, payload := range payloads {
			attached[j], _ = payload.(string)
		}
		answers[number-1].attached = attached
	}
	return answers, nil
}
