package transport

import (
	"fmt"
	"slices"
	"strings"
)

// An Op is one operation in a batch. Both methods are called on the batcher's goroutine, and must not block.
type Op interface {
	// Encode adds the operation to a call that is about to leave, or reports that there is nothing left to do.
	Encode(*Call) bool
	// Done gets the answer. Ops get theirs in the order of execution.
	Done(Answer)
}

// An Answer is what Redis said to an op.
type Answer struct {
	Line string
	// Results has one item for each read. Redis does not remember them, so a call that had to be repeated has none.
	Results []Result
	Err     error
}

// A Result is a command's reply as a flat list, in which nil is the empty string.
type Result struct {
	Items []string
	Err   error
}

// First returns the first item, if there is one.
func (r Result) First() string {
	if len(r.Items) == 0 {
		return ""
	}
	return r.Items[0]
}

// MaxWords is the most that one command may have.
const MaxWords = 255

// A Call is one batch, ready to be sent any number of times.
type Call struct {
	Sequence int64
	// Sessions has the session of each op that needs one, in order.
	Sessions []string
	// Words are those of all commands, and Shape has the length of each command.
	Words []string
	Shape []byte
	// Changed, Ended and Notices are published when the call has run.
	Changed, Ended, Notices []byte

	ops   []Op
	bytes int
}

// Add adds a command.
func (c *Call) Add(words ...string) {
	c.Shape = append(c.Shape, 0)
	c.Extend(words...)
}

// Extend adds words to the last command.
func (c *Call) Extend(words ...string) {
	c.Words = append(c.Words, words...)
	c.Shape[len(c.Shape)-1] += byte(len(words))
	for _, word := range words {
		c.bytes += len(word)
	}
}

// HasRoomFor reports whether the last command can take so many more words.
func (c *Call) HasRoomFor(words int) bool { return int(c.Shape[len(c.Shape)-1])+words <= MaxWords }

// AddEach adds a command for some items, or as many commands as they need.
func (c *Call) AddEach(command, key string, items []string) {
	for some := range slices.Chunk(items, MaxWords-3) { // an even number, so that pairs stay together
		c.Add(command, key)
		c.Extend(some...)
	}
}

// Include adds an op.
func (c *Call) Include(o Op) {
	if o.Encode(c) {
		c.ops = append(c.ops, o)
	}
}

// Answers reads the lines of a reply, and the results that follow them; see the store's lua/call.lua.
func (c *Call) Answers(lines string, results []any) ([]Answer, error) {
	if count := strings.Count(lines, "\n"); count != len(c.ops) {
		return nil, fmt.Errorf("%d answers to %d operations", count, len(c.ops))
	}
	answers := make([]Answer, len(c.ops))
	_, lines, _ = strings.Cut(lines, "\n") // the call's number
	for i := range answers {
		a := &answers[i]
		a.Line, lines, _ = strings.Cut(lines, "\n")
		if failure, failed := strings.CutPrefix(a.Line, "!"); failed {
			a.Line, a.Err = "", fmt.Errorf("redis: %s", failure)
		}
	}
	items := make([]string, len(results))
	for at := 0; at < len(results); {
		op, _ := results[at].(int64)
		from := at + 1
		for at = from; at < len(results); at++ {
			if _, startsNext := results[at].(int64); startsNext {
				break
			}
			items[at], _ = results[at].(string)
		}
		result := Result{Items: items[from:at:at]}
		if op < 0 {
			op, result = -op, Result{Err: fmt.Errorf("redis: %s", items[from])}
		}
		answers[op-1].Results = append(answers[op-1].Results, result)
	}
	return answers, nil
}

// A Script is an op whose commands are known beforehand.
type Script struct {
	Commands [][]string
	// Notice is published to workers and deliverers.
	Notice string
	// Then, if set, gets the answer.
	Then   func(Answer)
	waiter Waiter
}

// Command returns an op of one command.
func Command(words ...string) *Script { return &Script{Commands: [][]string{words}} }

// And adds a command.
func (s *Script) And(words ...string) *Script {
	s.Commands = append(s.Commands, words)
	return s
}

// Encode implements [Op].
func (s *Script) Encode(c *Call) bool {
	if s.waiter.Gone() {
		return false
	}
	for _, words := range s.Commands {
		c.Add(words...)
	}
	c.Notices = append(c.Notices, s.Notice...)
	return true
}

// Done implements [Op].
func (s *Script) Done(a Answer) {
	if s.Then != nil {
		s.Then(a)
	}
}
