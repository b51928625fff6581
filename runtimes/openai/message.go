package openai

import "strings"

const (
	roleSystem    = "system"
	roleUser      = "user"
	roleAssistant = "assistant"
	roleTool      = "tool"
)

// framing is about what JSON adds to a message or a tool call.
const framing = 64

// message is an entry of the stored conversation. [prepare] makes a request's messages of these.
type message struct {
	Role       string     `json:"role"`
	Content    string     `json:"content"`
	ToolCalls  []toolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
	reasoning
	// Truncated marks an answer that reached the model's limit on output.
	Truncated bool `json:"truncated,omitempty"`
	// Unanswered marks the last message of a run that ended without an answer.
	Unanswered bool       `json:"unanswered,omitempty"`
	Shown      visibility `json:"shown,omitzero"`
}

// reasoning goes back to the server in the fields in which it came.
type reasoning struct {
	Reasoning        string           `json:"reasoning_content,omitempty"`
	ReasoningDetails []map[string]any `json:"reasoning_details,omitempty"`
}

// visibility says how a message appears in requests since the server refused one.
// Its zero value is for a message that appears as it is.
type visibility struct {
	Omitted bool `json:"omitted,omitempty"`
	// Retold makes it a line of a transcript, which a user message quotes.
	Retold bool `json:"retold,omitempty"`
	// Note stands in for all that the message says.
	Note string `json:"note,omitempty"`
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

func blank(text string) bool { return strings.TrimSpace(text) == "" }

// visible returns the message with its note, if it has one, in place of what it says.
func (m message) visible() message {
	if m.Shown.Note == "" {
		return m
	}
	calls := make([]toolCall, len(m.ToolCalls))
	for i, call := range m.ToolCalls {
		call.Function.Arguments = "{}"
		calls[i] = call
	}
	m.Content, m.ToolCalls, m.reasoning = m.Shown.Note, calls, reasoning{}
	return m
}

// size is about how many bytes the message adds to a request.
func (m message) size() int {
	if m.Shown.Omitted {
		return 0
	}
	m = m.visible()
	size := framing + len(m.Content) + len(m.Reasoning)
	for _, detail := range m.ReasoningDetails {
		size += detailSize(detail)
	}
	for _, call := range m.ToolCalls {
		size += framing + len(call.Function.Name) + len(call.Function.Arguments)
	}
	return size
}

func detailSize(detail map[string]any) (size int) {
	for _, value := range detail {
		text, _ := value.(string)
		size += len(text)
	}
	return size
}

func sizeOf(messages []message) (size int) {
	for _, m := range messages {
		size += m.size()
	}
	return size
}
