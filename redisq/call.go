package redisq

import (
	"fmt"
	"strconv"
	"strings"
	"time"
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
	sessions, hints := declaredSessions(batch)
	arguments, bytes := 0, 0
	for _, o := range batch {
		arguments += len(o.keys) + len(o.args)
		bytes += o.size()
	}
	command := make([]any, 3, len(c.keys)+3*len(sessions)+arguments+16)
	command = appendArguments(append(command, c.keys...), c.shard.keys.sessions(sessions))
	for _, o := range batch {
		command = appendArguments(command, o.keys)
	}
	kindAt := len(command)
	command[2] = kindAt - 3

	c.sequence++
	command = append(command, c.kind, c.identity, c.sequence, len(sessions)-hints, hints)
	for rest := batch; len(rest) > 0; {
		first, count := rest[0], 1
		for count < len(rest) && rest[count].isLike(first) {
			count++
		}
		command = append(command, first.name+" "+strconv.Itoa(len(first.args))+" "+flag(first.session != "")+" "+first.setting, count)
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
func declaredSessions(batch []*op) (sessions []string, hints int) {
	sessions = make([]string, 0, 2*len(batch))
	for _, o := range batch {
		if o.session != "" {
			sessions = append(sessions, o.session)
		}
	}
	own := len(sessions)
	for _, o := range batch {
		sessions = append(sessions, o.hints...)
	}
	sessions = sessions[:min(len(sessions), maxDeclared)]
	return sessions, len(sessions) - own
}

func (c *call) answers(reply []any) ([]answer, error) {
	text, _ := reply[0].(string)
	if lines := strings.Count(text, "\n"); lines != c.ops {
		return nil, fmt.Errorf("%d answers to %d operations", lines, c.ops)
	}
	answers, lines := make([]answer, c.ops), tokens(text)
	lines.upTo("\n") // the call's number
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
