package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/redisq/internal/transport"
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

// A Shard is a share of the sessions, with all their keys in one hash slot.
type Shard struct {
	Keys
	Index int
	// Sends have a caller of their own because Redis may refuse them for lack of memory.
	Sends, Controls, Reads *Caller

	store    *Store
	conn     *transport.Conn
	settings atomic.Pointer[settings]
	// offset is Redis's time less this process's monotonic time, in microseconds.
	offset atomic.Int64
}

var processStart = time.Now()

func uptime() time.Duration { return time.Since(processStart) }

// Now returns the shard's time in milliseconds: what Redis last said, and what has passed since that reply came.
func (s *Shard) Now() int64 {
	return (s.offset.Load() + s.store.options.Elapsed().Microseconds()) / 1000
}

// IsFull reports whether the shard's master is too short of memory for new turns.
func (s *Shard) IsFull() bool { return s.conn.IsFull() }

// A Caller makes numbered calls of one kind to one shard.
type Caller struct {
	*transport.Batcher
	Shard *Shard

	kind, id string
	// memory is how long Redis keeps its last reply, which must outlast its retries.
	memory string

	// backlogs is set for a worker.
	backlogs *backlogs

	mu      sync.Mutex
	handles map[string]*handle // by session token

	// These save work between the ops of a batch.
	lastAppend lastAppend
	lastTerms  string
	scratch    []byte
}

func (s *Shard) newCaller(kind, id string, timeout time.Duration) *Caller {
	c := &Caller{Shard: s, kind: kind, id: id, memory: itoa(max(time.Minute, 2*timeout).Milliseconds()), handles: map[string]*handle{}}
	c.Batcher = transport.NewBatcher(timeout, c.execute)
	return c
}

// NewWorker returns the caller for the holder of a lease. Its ops wait out any outage that the lease survives.
func (s *Shard) NewWorker(token string) *Caller {
	c := s.newCaller(kindWork, token, 0)
	c.backlogs = &backlogs{budget: backlogBytes / len(s.store.Shards)}
	return c
}

// Twin returns a second caller for a worker. It must make no call before the first has sent a heartbeat.
func (c *Caller) Twin() *Caller {
	twin := c.Shard.newCaller(kindWork, c.id+"+", 0)
	twin.backlogs = c.backlogs
	return twin
}

// execute sends a call once, laid out as lua/call.lua reads it.
func (c *Caller) execute(ctx context.Context, call *transport.Call) ([]transport.Answer, error) {
	s, kind := c.Shard, c.kind
	replicated, err := s.conn.Replicated(ctx)
	if err == nil && kind != kindRead {
		err = s.conn.Admit(ctx, call, kind == kindSend)
	}
	if err != nil {
		return nil, err
	}
	if kind == kindRead && replicated {
		kind = kindReplicatedRead
	}
	var events string
	if len(call.Changed)+len(call.Ended) > 0 {
		events = string(call.Changed) + "\n" + string(call.Ended)
	}
	header := []string{
		"", "", "2", s.Ledger, s.Prefix,
		kind, s.store.format, c.id, itoa(call.Sequence), c.memory, s.settings.Load().version, string(call.Shape),
		s.store.eventsChannel, events, s.store.workChannel, itoa(s.Index), string(call.Notices), itoa(len(call.Sessions)),
	}
	words := make([]any, 0, len(header)+len(call.Sessions)+len(call.Words))
	for _, part := range [...][]string{header, call.Sessions, call.Words} {
		for i := range part {
			words = append(words, &part[i]) // go-redis takes pointers, which box without allocating
		}
	}
	words[2], words[3] = 2, s.Ledger // but on a Cluster it routes by these two

	reply, err := s.conn.Eval(ctx, program(), words, replicated, kind == kindSend)
	if err != nil {
		return nil, c.interpret(ctx, err)
	}
	micros, _ := reply[1].(int64)
	s.offset.Store(micros - s.store.options.Elapsed().Microseconds())
	if version, stale := reply[2].(string); stale {
		encoded, _ := reply[3].(string)
		s.noteSettings(ctx, version, encoded, kind != kindSetup)
	}
	lines, _ := reply[0].(string)
	return call.Answers(lines, reply[4:])
}

// interpret turns Redis's refusals into the queue's errors, and prepares for a retry after any other.
func (c *Caller) interpret(ctx context.Context, err error) error {
	switch {
	case redis.HasErrorPrefix(err, "FENCED"):
		return fmt.Errorf("%w: %w", transport.ErrFenced, err)
	case redis.HasErrorPrefix(err, "FORMAT"):
		_, stored, _ := strings.Cut(err.Error(), "FORMAT ")
		return c.Shard.store.wrongFormat(stored)
	case redis.HasErrorPrefix(err, "EMPTY"):
		return errors.Join(errors.New("redis has lost the queue's data"), c.Shard.SetUp(ctx, false))
	case c.kind == kindSend && strings.Contains(err.Error(), "OOM command not allowed"):
		return transport.ErrNoMemory
	}
	return err
}

// startRead begins some read commands, which see one moment, and returns a function that waits for their results.
func (s *Shard) startRead(ctx context.Context, commands [][]string) func() ([]transport.Result, error) {
	start := func() func() transport.Answer {
		return s.Reads.Start(ctx, &transport.Script{Commands: append([][]string{{"call.read"}}, commands...)})
	}
	wait := start()
	return func() ([]transport.Result, error) {
		a := wait()
		for a.Line == "later" {
			a = start()()
		}
		for _, result := range a.Results {
			a.Err = cmp.Or(a.Err, result.Err)
		}
		return a.Results, a.Err
	}
}

func (s *Shard) read(ctx context.Context, commands ...[]string) ([]transport.Result, error) {
	return s.startRead(ctx, commands)()
}

// readOne returns the items of one command's result.
func (s *Shard) readOne(ctx context.Context, words ...string) ([]string, error) {
	results, err := s.read(ctx, words)
	if err != nil {
		return nil, err
	}
	return results[0].Items, nil
}
