package agent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/internal/truncation"
)

// output is what the agent has said in this run, and what it is doing.
type output struct {
	closed     [][]string // the whole messages of each earlier segment
	current    segment
	inherited  int // messages from earlier attempts
	tools      int // running now
	usedTool   bool
	mayBeEmpty bool
}

// segment is what the agent has said since a steer last entered.
type segment struct {
	messages  []string
	written   bool // readers have seen text
	streaming bool // a message has had deltas and has not ended
	// Of the message that ended last: readers have seen some of it, and it is in messages.
	lastShown, lastKept bool
}

func (o *output) segments() [][]string { return append(slices.Clip(o.closed), o.current.messages) }

func (o *output) count() (messages int) {
	for _, segment := range o.segments() {
		messages += len(segment)
	}
	return messages
}

// advanced reports whether this attempt has finished a message or a tool call.
func (o *output) advanced() bool { return o.usedTool || o.count() > o.inherited }

// responded is also true while its first tool call runs.
func (o *output) responded() bool { return o.advanced() || o.tools > 0 }

// Progress notes a sign of life. A tool may be silent for long, so the stall timer stands still while one runs.
func (t *Turn) Progress() {
	if t.Stopped() == nil { // the answer to an interrupt does not undo its cause
		t.waitingOut = nil
	}
	if t.output.tools > 0 {
		t.stall.Stop()
		t.run.Progress(redisq.ActivityTool)
		return
	}
	t.stall.Reset(t.options.StallTimeout)
	t.run.Progress(redisq.ActivityModel)
}

// Say streams a piece of a message.
func (t *Turn) Say(delta string) {
	s := &t.output.current
	if delta == "" {
		return
	}
	if s.written && !s.streaming {
		delta = "\n\n" + delta
	}
	s.written, s.streaming = true, true
	t.run.Write(delta)
}

// Said ends a message, with the text that the reply should have for it: none, if the message broke off.
func (t *Turn) Said(text string) {
	s := &t.output.current
	if !s.streaming {
		t.Say(text)
	}
	s.lastShown, s.lastKept, s.streaming = s.streaming, strings.TrimSpace(text) != "", false
	if s.lastKept {
		s.messages = append(s.messages, text)
	}
}

// MarkCut reports that the model's limit on output has cut the message that ended last.
// It returns false if that has no text, to which a notice could be added.
func (t *Turn) MarkCut() bool {
	s := &t.output.current
	if s.lastKept {
		s.messages[len(s.messages)-1] += truncation.Notice
		t.run.Write(truncation.Notice)
	}
	return s.lastKept
}

// Discarded reports that the agent has thrown away the message that ended last, and will call the model again.
// If readers have seen some of it the attempt ends, since only a new one can take text back.
func (t *Turn) Discarded(cause error) {
	s := &t.output.current
	if s.lastKept {
		s.messages = s.messages[:len(s.messages)-1]
	}
	if s.lastShown {
		t.brokeOff = fmt.Errorf("%w: %w", errBrokeOff, cause)
	}
	s.lastShown, s.lastKept = false, false
}

// ToolStarted reports the start of a tool call.
func (t *Turn) ToolStarted(name string) {
	t.output.tools++
	t.run.Tool(name, "start")
	t.Progress()
}

// ToolEnded reports the end of a tool call.
func (t *Turn) ToolEnded(name string) {
	t.output.tools, t.output.usedTool = max(0, t.output.tools-1), true
	t.run.Tool(name, "end")
	t.Progress()
}

// Entered reports that the agent has put a user message before the model. What it says after a steer is a new segment.
func (t *Turn) Entered(id, text string) {
	if t.batches.markEntered(id, text) > 0 {
		t.nextSegment()
	}
}

func (t *Turn) nextSegment() {
	t.output.closed, t.output.current = t.output.segments(), segment{}
	t.run.NextSegment()
}

func (t *Turn) sayAgain(segments [][]string) {
	for i, messages := range segments {
		if i > 0 {
			t.nextSegment()
		}
		for _, text := range messages {
			t.Said(text)
		}
	}
	t.output.inherited = t.output.count()
}

func (t *Turn) reply() redisq.Reply {
	reply := redisq.Reply{Text: paragraphs(t.output.current.messages...)}
	if slices.ContainsFunc(slices.Concat(t.output.segments()...), func(text string) bool { return strings.HasSuffix(text, truncation.Notice) }) {
		reply.Data = []byte(truncation.Data)
	}
	return reply
}
