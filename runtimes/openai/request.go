package openai

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// These stand where a strict server wants words and the conversation has none.
const (
	noAnswer    = "[Interrupted before answering.]"
	noContent   = "[Empty.]"
	noReasoning = "(none)"

	transcriptStart = "[A record of the conversation so far follows.]"
	transcriptEnd   = "[End of the record. Go on from here, as the assistant.]"
)

// wireMessage is a message of a request.
type wireMessage struct {
	Role string `json:"role"`
	// Content is null beside tool calls that came without text.
	Content    *string    `json:"content"`
	ToolCalls  []toolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
	reasoning
}

// requestBody is the one place where a conversation becomes a request.
func requestBody(cfg Config, history []message, tools []toolDefinition) ([]byte, error) {
	fields := map[string]any{"model": cfg.Model, "messages": prepare(cfg.SystemPrompt, history), "stream": true}
	if len(tools) > 0 {
		fields["tools"] = tools
	}
	maps.Copy(fields, cfg.Params)
	return json.Marshal(fields)
}

// prepare returns messages that the strictest servers accept, whatever the history holds:
//
//   - Users and the model take turns, and no user follows a tool result.
//   - No text is blank.
//   - Each tool call has an id of its own.
//   - If one of the model's messages has reasoning_content, all do.
func prepare(systemPrompt string, history []message) []wireMessage {
	messages := alternating(shown(history))
	identifyCalls(messages)
	reasons := slices.ContainsFunc(messages, func(m message) bool { return m.Reasoning != "" })

	wire := make([]wireMessage, 0, len(messages)+1)
	if !blank(systemPrompt) {
		wire = append(wire, wireMessage{Role: roleSystem, Content: &systemPrompt})
	}
	for _, m := range messages {
		w := wireMessage{Role: m.Role, ToolCalls: m.ToolCalls, ToolCallID: m.ToolCallID, reasoning: m.reasoning}
		if !blank(m.Content) {
			w.Content = new(m.Content)
		} else if len(m.ToolCalls) == 0 {
			w.Content = new(noContent)
		}
		if reasons && m.Role == roleAssistant {
			w.Reasoning = cmp.Or(m.Reasoning, noReasoning)
		}
		wire = append(wire, w)
	}
	return wire
}

// shown applies each message's visibility. Those that are retold come before all others.
func shown(history []message) (messages []message) {
	var retold []message
	for _, m := range history {
		switch {
		case m.Shown.Omitted:
		case m.Shown.Retold:
			retold = append(retold, m.visible())
		default:
			messages = append(messages, m.visible())
		}
	}
	if len(retold) > 0 {
		return slices.Insert(messages, 0, message{Role: roleUser, Content: transcript(retold)})
	}
	return messages
}

// transcript quotes each text, so that none can pose as a line of its own.
func transcript(messages []message) string {
	lines := []string{transcriptStart}
	for _, m := range messages {
		if !blank(m.Content) || m.Role == roleTool {
			lines = append(lines, fmt.Sprintf("%s: %q", m.Role, m.Content))
		}
		for _, call := range m.ToolCalls {
			lines = append(lines, fmt.Sprintf("assistant called the tool %s: %q", call.Function.Name, call.Function.Arguments))
		}
		if m.Unanswered {
			lines = append(lines, noAnswer)
		}
	}
	return strings.Join(append(lines, transcriptEnd), "\n")
}

// alternating joins the user messages that wait for one answer. A user message that follows
// a tool result or a run without an answer gets a note from the assistant before it.
func alternating(history []message) (messages []message) {
	for i := 0; i < len(history); i++ {
		m := history[i]
		if m.Role == roleUser {
			if len(messages) > 0 && messages[len(messages)-1].Role != roleAssistant {
				messages = append(messages, message{Role: roleAssistant, Content: noAnswer})
			}
			texts := []string{m.Content}
			for ; !history[i].Unanswered && i+1 < len(history) && history[i+1].Role == roleUser; i++ {
				texts = append(texts, history[i+1].Content)
			}
			m.Content = strings.Join(texts, "\n\n")
		}
		messages = append(messages, m)
	}
	return messages
}

// identifyCalls replaces ids that are missing or repeated. Others stay, since some models read theirs.
func identifyCalls(messages []message) {
	taken := map[string]bool{"": true}
	var awaited []toolCall
	for i := range messages {
		m := &messages[i]
		if m.Role == roleTool && len(awaited) > 0 {
			m.ToolCallID, awaited = awaited[0].ID, awaited[1:]
			continue
		}
		m.ToolCalls = slices.Clone(m.ToolCalls)
		for j := range m.ToolCalls {
			id := &m.ToolCalls[j].ID
			for taken[*id] {
				// Mistral wants nine letters or digits, and a prompt cache wants the same each time.
				*id = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, *id, len(taken))))[:9]
			}
			taken[*id] = true
		}
		awaited = m.ToolCalls
	}
}
