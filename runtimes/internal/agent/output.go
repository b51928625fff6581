package agent

import (
	"strings"

	"github.com/laneq/laneq/redisq"
)

// output is what the agent has said since a steer last entered, and what it is doing.
type output struct {
	messages  []string
	written   bool // the segment has text
	streaming bool // a message has had deltas and has not ended
	tools     int
}

// Progress notes a sign of life. A tool may be silent for long, so the stall timer stands still while one runs.
func (t *Turn) Progress() {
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
	if delta == "" {
		return
	}
	if t.output.written && !t.output.streaming {
		delta = "\n\n" + delta
	}
	t.output.written, t.output.streaming = true, true
	t.run.Write(delta)
}

// Said ends a message, with the text that the reply should have for it: none, if the message broke off.
func (t *Turn) Said(text string) {
	if !t.output.streaming {
		t.Say(text)
	}
	t.output.streaming = false
	if text != "" {
		t.output.messages = append(t.output.messages, text)
	}
}

// ToolStarted reports the start of a tool call.
func (t *Turn) ToolStarted(name string) {
	t.output.tools++
	t.run.Tool(name, "start")
	t.Progress()
}

// ToolEnded reports the end of a tool call.
func (t *Turn) ToolEnded(name string) {
	t.output.tools = max(0, t.output.tools-1)
	t.run.Tool(name, "end")
	t.Progress()
}

// Entered reports that the agent has put a user message before the model. What it says after a steer is a new segment.
func (t *Turn) Entered(id, text string) {
	if t.batches.markEntered(id, text) > 0 {
		t.output = output{tools: t.output.tools}
		t.run.NextSegment()
	}
}

func (t *Turn) reply() redisq.Reply {
	return redisq.Reply{Text: strings.Join(t.output.messages, "\n\n")}
}
