package openai

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

type delta struct {
	Content, Refusal text
	ReasoningContent text `json:"reasoning_content"`
	ReasoningDetails any  `json:"reasoning_details"`
	// Reasoning is what other servers call it. They do not need it back.
	Reasoning text
	ToolCalls []toolFragment `json:"tool_calls"`
}

type toolFragment struct {
	Index    int
	ID       string
	Function struct {
		Name      string
		Arguments argumentsText
	}
	Extra map[string]any `json:"extra_content"`
}

// text is a string, or the text among parts such as Mistral's models send.
type text string

func (t *text) UnmarshalJSON(data []byte) error {
	var value any
	err := json.Unmarshal(data, &value)
	*t = text(textOf(value))
	return err
}

func textOf(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case []any:
		var whole strings.Builder
		for _, part := range value {
			whole.WriteString(textOf(part))
		}
		return whole.String()
	case map[string]any:
		if kind := value["type"]; kind == nil || kind == "text" || kind == "output_text" || kind == "refusal" {
			return textOf(value["text"]) + textOf(value["refusal"])
		}
	}
	return ""
}

// argumentsText is JSON in a string. Some servers send the JSON itself.
type argumentsText string

func (a *argumentsText) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(a)) != nil {
		*a = argumentsText(data)
	}
	return nil
}

// accumulator puts a response together. The SDK's is of no use here: compatible
// servers leave out tool call indexes and change the chunk id as they go.
type accumulator struct {
	text, reasoning strings.Builder
	// speaks is set once the text is more than white space.
	speaks  bool
	details []*partialDetail
	calls   []*partialCall
	size    int
}

type partialCall struct {
	toolCall
	index     int
	arguments strings.Builder
}

// partialDetail is an entry of reasoning_details. Its words are under the key wordsIn, if it has any.
type partialDetail struct {
	fields  map[string]any
	wordsIn string
	words   strings.Builder
}

// add returns the text to show. It holds back white space at the start, so a blank response shows nothing.
func (a *accumulator) add(d delta) string {
	a.reasoning.WriteString(string(d.ReasoningContent))
	a.size += len(d.ReasoningContent) + len(d.Reasoning)
	details, _ := d.ReasoningDetails.([]any)
	for _, detail := range details {
		if fragment, isObject := detail.(map[string]any); isObject {
			a.addDetail(fragment)
		}
	}
	for _, fragment := range d.ToolCalls {
		call := a.callFor(fragment)
		call.Function.Name = cmp.Or(call.Function.Name, fragment.Function.Name)
		call.arguments.WriteString(string(fragment.Function.Arguments))
		if fragment.Extra != nil {
			call.Extra = fragment.Extra
		}
		a.size += len(fragment.Function.Name) + len(fragment.Function.Arguments)
	}

	piece := string(d.Content + d.Refusal)
	a.text.WriteString(piece)
	a.size += len(piece)
	switch {
	case a.speaks:
		return piece
	case blank(piece):
		return ""
	}
	a.speaks = true
	return a.text.String()
}

// addDetail joins the fragments of one block of reasoning, since its signature is valid only for the whole.
func (a *accumulator) addDetail(fragment map[string]any) {
	if len(a.details) == 0 || !a.details[len(a.details)-1].continuesIn(fragment) {
		kind, _ := fragment["type"].(string)
		a.details = append(a.details, &partialDetail{fields: map[string]any{}, wordsIn: wordsOfDetail[kind]})
		a.size += framing
	}
	detail := a.details[len(a.details)-1]
	for key, value := range fragment {
		if words, isText := value.(string); isText && key == detail.wordsIn {
			detail.words.WriteString(words)
			detail.fields[key] = detail.words.String()
		} else if had := detail.fields[key]; had == nil || had == "" {
			detail.fields[key] = value
		}
	}
	a.size += detailSize(fragment)
}

var wordsOfDetail = map[string]string{"reasoning.text": "text", "reasoning.summary": "summary"}

func (d *partialDetail) continuesIn(fragment map[string]any) bool {
	index, _ := d.fields["index"].(float64)
	nextIndex, _ := fragment["index"].(float64)
	signature, _ := d.fields["signature"].(string)
	return d.wordsIn != "" && fragment["type"] == d.fields["type"] && nextIndex == index && (signature == "" || fragment["signature"] == signature)
}

// callFor finds the call that a fragment continues, or starts one. An id names
// its call. Without one, a fragment continues the latest call of its index,
// unless it names a function after that call's arguments are complete.
func (a *accumulator) callFor(f toolFragment) *partialCall {
	for _, call := range slices.Backward(a.calls) {
		if call.index != f.Index || f.ID != "" && f.ID != call.ID {
			continue
		}
		if f.ID != "" || f.Function.Name == "" || !json.Valid([]byte(call.arguments.String())) {
			return call
		}
		break
	}
	a.size += framing + len(f.ID)
	a.calls = append(a.calls, &partialCall{toolCall: toolCall{ID: f.ID, Type: "function"}, index: f.Index})
	return a.calls[len(a.calls)-1]
}

func (a *accumulator) message() message {
	m := message{Role: roleAssistant}
	if a.speaks {
		m.Content = a.text.String()
	}
	m.Reasoning = a.reasoning.String()
	for _, detail := range a.details {
		m.ReasoningDetails = append(m.ReasoningDetails, detail.fields)
	}
	for _, partial := range a.calls {
		call := partial.toolCall
		call.Function.Arguments = cmp.Or(strings.TrimSpace(partial.arguments.String()), "{}")
		m.ToolCalls = append(m.ToolCalls, call)
	}
	return m
}
