package openai

import "slices"

const (
	roleSystem    = "system"
	roleUser      = "user"
	roleAssistant = "assistant"
	roleTool      = "tool"

	forgottenResult = "[This result was removed to save space.]"
	refusedResult   = "[This result was removed because the model's server refused it.]"
)

// framing is about what JSON adds to a message or a tool call.
const framing = 64

// message has the same form in the store and on the wire.
type message struct {
	Role       string     `json:"role"`
	Content    string     `json:"content"`
	ToolCalls  []toolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
	// Reasoning is kept only beside tool calls, where servers that send it want it back.
	Reasoning string `json:"reasoning_content,omitempty"`
}

type toolCall struct {
	ID       string   `json:"id"`
	Type     string   `json:"type"`
	Function function `json:"function"`
	// Extra is a provider's own data, such as a thought signature, returned as it came.
	Extra map[string]any `json:"extra_content,omitempty"`
}

type function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

func (m message) size() int {
	size := framing + len(m.Content) + len(m.Reasoning)
	for _, call := range m.ToolCalls {
		size += framing + len(call.Function.Name) + len(call.Function.Arguments)
	}
	return size
}

// conversation is a session's history. Every tool call in it has a result at
// all times, so whatever was saved last is valid after an abort or a crash.
type conversation struct {
	Earlier []message `json:"earlier"`
	// Current holds what the run RunID has added, over all its attempts.
	RunID   string    `json:"run_id"`
	Current []message `json:"current"`
}

func (c *conversation) begin(runID string) {
	if c.RunID != runID {
		*c = conversation{Earlier: c.messages(), RunID: runID}
	}
}

func (c *conversation) add(m message) { c.Current = append(c.Current, m) }

func (c *conversation) messages() []message { return slices.Concat(c.Earlier, c.Current) }

// answered reports whether the model has had the last word in this run.
func (c *conversation) answered() bool {
	return len(c.Current) > 0 && c.Current[len(c.Current)-1].Role == roleAssistant
}

// toolRounds counts the tool batches since the latest user message.
func (c *conversation) toolRounds() (rounds int) {
	for _, m := range slices.Backward(c.Current) {
		if m.Role == roleUser {
			break
		}
		if len(m.ToolCalls) > 0 {
			rounds++
		}
	}
	return rounds
}

func (c *conversation) size() (size int) {
	for _, m := range c.messages() {
		size += m.size()
	}
	return size
}

// trim shrinks the conversation towards limit bytes, and reports whether it
// removed anything. It forgets whole exchanges of earlier runs, oldest first,
// and then this run's tool results that the model has already read. What users
// said in this run always stays.
func (c *conversation) trim(limit int) bool {
	before := c.size()
	size := before
	for len(c.Earlier) > 0 && (size > limit || c.Earlier[0].Role != roleUser) {
		size -= c.Earlier[0].size()
		c.Earlier = c.Earlier[1:]
	}
	read := len(c.Current)
	for read > 0 && c.Current[read-1].Role != roleAssistant {
		read--
	}
	for i := 0; i < read && size > limit; i++ {
		if m := &c.Current[i]; m.Role == roleTool && len(m.Content) > len(forgottenResult) {
			size -= len(m.Content) - len(forgottenResult)
			m.Content = forgottenResult
		}
	}
	return size < before
}

// withdrawUnreadResults replaces the tool results that follow the model's latest response, and
// reports whether there were any. A result is saved before the provider has seen it, so one that
// the provider refuses would otherwise fail every later turn.
func (c *conversation) withdrawUnreadResults() (withdrawn bool) {
	for _, part := range [][]message{c.Current, c.Earlier} {
		for i, m := range slices.Backward(part) {
			if m.Role == roleAssistant {
				return withdrawn
			}
			if m.Role == roleTool && m.Content != refusedResult {
				part[i].Content, withdrawn = refusedResult, true
			}
		}
	}
	return withdrawn
}
