package redisq

import (
	"context"
	"errors"
	"fmt"
	"strconv"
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
	identity any   // "FORMAT NAMESPACE SHARD ID MEMORY_MS"
	sequence int64
}

// newCaller makes a caller whose last reply Redis keeps for the time given as memory.
func newCaller(s *shard, kind, id string, memory time.Duration) *caller {
	c := &caller{shard: s, kind: kind}
	c.identity = fmt.Sprintf("%s %s %d %s %s", s.format, s.queue.config.Namespace, s.index, id, millis(memory))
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

// newCall lays a batch out as lua/main.lua reads it.
func (c *caller) newCall(batch []*op) *call {
	sessions, arguments, bytes := declaredSessions(batch), 0, 0
	for _, o := range batch {
		arguments += len(o.keys) + len(o.args)
		bytes += o.size()
	}
	command := make([]any, 3, len(c.keys)+4*len(sessions)+arguments+16)
	command = appendArguments(append(command, c.keys...), c.shard.keys.sessions(sessions))
	for _, o := range batch {
		command = appendArguments(command, o.keys)
	}
	kindAt := len(command)
	command[2] = kindAt - 3

	c.sequence++
	command = appendArguments(append(command, c.kind, c.identity, c.sequence, len(sessions)), sessions)
	for rest := batch; len(rest) > 0; {
		first, count := rest[0], 1
		for count < len(rest) && rest[count].name == first.name && len(rest[count].args) == len(first.args) {
			count++
		}
		command = append(command, first.name+" "+strconv.Itoa(count)+" "+strconv.Itoa(len(first.args))+" "+flag(first.session != ""))
		for _, o := range rest[:count] {
			command = appendArguments(command, o.args)
		}
		rest = rest[count:]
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

// maxDeclared keeps a call's sessions within what Lua can pass to one command. A dropped hint only costs a further call.
const maxDeclared = 1024

// declaredSessions returns each op's session in order, and then as many hints as fit.
func declaredSessions(batch []*op) []string {
	sessions := make([]string, 0, 2*len(batch))
	for _, o := range batch {
		if o.session != "" {
			sessions = append(sessions, o.session)
		}
	}
	for _, o := range batch {
		sessions = append(sessions, o.hints...)
	}
	return sessions[:min(len(sessions), maxDeclared)]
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
	payloads := make([]string, len(reply))
	for i, item := range reply {
		payloads[i], _ = item.(string)
	}
	for i := 1; i+1 < len(reply); {
		number, _ := reply[i].(int64)
		count, _ := reply[i+1].(int64)
		from := i + 2
		i = from + int(count)
		answers[number-1].attached = payloads[from:i:i]
	}
	return answers, nil
}
