package pi

import (
	"encoding/json"
	"slices"
	"strings"
)

// message has the same form in events and in the session file.
type message struct {
	Role, StopReason, RawStopReason, ErrorMessage string
	Content                                       content
}

// failed is true for a response that Pi never shows the model again.
func (m message) failed() bool { return m.StopReason == "error" || m.StopReason == "aborted" }

// content is given as a string or in blocks.
type content []block

type block struct {
	Type, Text, Name string
	Arguments        json.RawMessage
}

func (b block) isToolCall() bool { return b.Type == "toolCall" }

func (c *content) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*c = content{{Text: text}}
		return nil
	}
	return json.Unmarshal(data, (*[]block)(c))
}

func (c content) text() string {
	var text strings.Builder
	for _, b := range c {
		text.WriteString(b.Text)
	}
	return text.String()
}

func (c content) callsTool() bool { return slices.ContainsFunc(c, block.isToolCall) }
