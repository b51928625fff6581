package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// Request is what the agent sent to the model.
type Request struct {
	Model    string
	Messages []Message
	Tools    []struct{ Function Tool }
}

// Message is one entry of the conversation.
type Message struct {
	Role       string
	Content    Text
	ToolCalls  []ToolCall `json:"tool_calls"`
	ToolCallID string     `json:"tool_call_id"`
	Reasoning  string     `json:"reasoning_content"`
}

// Tool is a function offered to the model.
type Tool struct {
	Name, Description string
	Parameters        json.RawMessage
}

// ToolCall is the model's request to run a tool.
type ToolCall struct {
	ID       string
	Function Function
}

// Function names a tool and gives its arguments as JSON text.
type Function struct{ Name, Arguments string }

// Text is a message's content, whether it was sent as a string or in parts.
type Text string

// UnmarshalJSON joins the text of the parts.
func (t *Text) UnmarshalJSON(data []byte) error {
	var parts []struct{ Text Text }
	if json.Unmarshal(data, &parts) != nil {
		return json.Unmarshal(data, (*string)(t))
	}
	for _, part := range parts {
		*t += part.Text
	}
	return nil
}

// Texts returns the content of the messages with this role, in order.
func (r Request) Texts(role string) []string {
	var texts []string
	for _, message := range r.Messages {
		if message.Role == role {
			texts = append(texts, string(message.Content))
		}
	}
	return texts
}

// Transcript returns each message as "role: content".
func (r Request) Transcript() []string {
	var lines []string
	for _, message := range r.Messages {
		lines = append(lines, message.Role+": "+string(message.Content))
	}
	return lines
}

// Last returns the newest message.
func (r Request) Last() Message { return r.Messages[len(r.Messages)-1] }

// checkHistory refuses what providers refuse: tool calls and results that do not pair up.
func (r Request) checkHistory() error {
	if len(r.Messages) == 0 {
		return errors.New("no messages")
	}
	var open []string
	for i, message := range r.Messages {
		if message.Role == "tool" {
			at := slices.Index(open, message.ToolCallID)
			if at < 0 {
				return fmt.Errorf("message %d is the result of no open tool call: %q", i, message.ToolCallID)
			}
			open = slices.Delete(open, at, at+1)
			continue
		}
		if len(open) > 0 {
			break
		}
		for _, call := range message.ToolCalls {
			open = append(open, call.ID)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("tool calls %q have no result", open)
	}
	return nil
}
