package openai

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/openai/openai-go/v3/packages/ssestream"
)

const maxResponseBytes = 4 << 20

var errRunaway = fmt.Errorf("the model's response is over the limit of %d MiB", maxResponseBytes>>20)

type chunk struct {
	Error   any
	Choices []struct {
		Delta        delta
		FinishReason string `json:"finish_reason"`
	}
}

type delta struct {
	Content, Refusal string
	Reasoning        string         `json:"reasoning_content"`
	ToolCalls        []toolFragment `json:"tool_calls"`
}

type toolFragment struct {
	toolCall
	Index int
}

// readStream puts a response together. The SDK's accumulator is of no use here:
// compatible servers leave out tool call indexes and change the chunk id as they go.
func readStream(response *http.Response, onChunk func(text string)) (message, error) {
	var whole accumulator
	finished := false
	events := ssestream.NewDecoder(response)
	for events.Next() && !bytes.HasPrefix(events.Event().Data, []byte("[DONE]")) {
		if len(bytes.TrimSpace(events.Event().Data)) == 0 {
			continue // a keep-alive
		}
		var c chunk
		if err := json.Unmarshal(events.Event().Data, &c); err != nil {
			return whole.message(), fmt.Errorf("the model's stream is malformed: %w", err)
		}
		if c.Error != nil {
			return whole.message(), fmt.Errorf("the model's stream reported an error: %.500s", fmt.Sprint(c.Error))
		}
		for _, choice := range c.Choices {
			onChunk(whole.add(choice.Delta))
			finished = finished || choice.FinishReason != ""
		}
		if whole.size > maxResponseBytes {
			return whole.message(), errRunaway
		}
	}
	if !finished {
		return whole.message(), fmt.Errorf("the model's response (%s) ended without a finish_reason: %w",
			response.Header.Get("Content-Type"), cmp.Or(events.Err(), io.EOF))
	}
	return whole.message(), nil
}

type accumulator struct {
	text, reasoning strings.Builder
	calls           []*partialCall
	size            int
}

type partialCall struct {
	toolFragment
	arguments strings.Builder
}

// add returns the delta's visible text.
func (a *accumulator) add(d delta) string {
	text := d.Content + d.Refusal
	a.text.WriteString(text)
	a.reasoning.WriteString(d.Reasoning)
	a.size += len(text) + len(d.Reasoning)
	for _, fragment := range d.ToolCalls {
		call := a.callFor(fragment)
		call.Function.Name = cmp.Or(call.Function.Name, fragment.Function.Name)
		call.arguments.WriteString(fragment.Function.Arguments)
		if fragment.Extra != nil {
			call.Extra = fragment.Extra
		}
		a.size += len(fragment.Function.Name) + len(fragment.Function.Arguments)
	}
	return text
}

// callFor finds the call that a fragment continues, or starts one. An id names
// its call. Without one, a fragment continues the latest call of its index,
// unless it names a function after that call's arguments are complete.
func (a *accumulator) callFor(f toolFragment) *partialCall {
	for _, call := range slices.Backward(a.calls) {
		if call.Index != f.Index || f.ID != "" && f.ID != call.ID {
			continue
		}
		if f.ID != "" || f.Function.Name == "" || !json.Valid([]byte(call.arguments.String())) {
			return call
		}
		break
	}
	a.size += framing + len(f.ID)
	a.calls = append(a.calls, &partialCall{toolFragment: f})
	return a.calls[len(a.calls)-1]
}

func (a *accumulator) message() message {
	m := message{Role: roleAssistant, Content: a.text.String()}
	for _, partial := range a.calls {
		call := partial.toolCall
		call.ID = cmp.Or(call.ID, "call_"+rand.Text())
		call.Type = "function"
		call.Function.Arguments = cmp.Or(strings.TrimSpace(partial.arguments.String()), "{}")
		m.ToolCalls = append(m.ToolCalls, call)
		m.Reasoning = a.reasoning.String()
	}
	return m
}

// wellFormed is for the history: servers that check past tool calls would refuse
// every later request over a bad name, or arguments that are not a JSON object.
func wellFormed(calls []toolCall) []toolCall {
	calls = slices.Clone(calls)
	for i := range calls {
		f := &calls[i].Function
		f.Name = functionName(cmp.Or(f.Name, "unnamed"))
		if _, err := f.parseArguments(); err != nil {
			f.Arguments = "{}"
		}
	}
	return calls
}
