package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"

	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/laneq/laneq/runtimes/internal/reason"
)

const maxResponseBytes = 4 << 20

type chunk struct {
	Object  string
	Error   any
	Choices []struct {
		Delta        delta
		FinishReason string `json:"finish_reason"`
		Error        json.RawMessage
	}
}

// An ending is what a finish_reason means. Of several in one response, the greatest counts.
type ending int

const (
	unfinished ending = iota
	finished
	truncated
	filtered
	errored
)

// Beside OpenAI's own values, these cover those of Gemini, Mistral, DeepSeek, Z.ai and vLLM.
var (
	erroredFinish   = regexp.MustCompile(`(?i)error|malformed|insufficient|abort`)
	filteredFinish  = regexp.MustCompile(`(?i)filter|refusal|safety|sensitive|recitation|blocklist|prohibited|spii|guardrail`)
	truncatedFinish = regexp.MustCompile(`(?i)length|max_tokens|context_window`)
)

func endingOf(finishReason string) ending {
	switch {
	case finishReason == "":
		return unfinished
	case erroredFinish.MatchString(finishReason):
		return errored
	case filteredFinish.MatchString(finishReason):
		return filtered
	case truncatedFinish.MatchString(finishReason):
		return truncated
	}
	return finished
}

// streamReader follows one response.
type streamReader struct {
	accumulator
	onChunk      func(text string)
	finishReason string
}

// readStream returns a response that has text or tool calls. With an error it returns the text that had arrived.
func readStream(stream *http.Response, onChunk func(text string)) (message, error) {
	r := streamReader{onChunk: onChunk}
	f := r.readEvents(ssestream.NewDecoder(stream))
	response := r.message()
	// A context that fills up in the middle of an answer cuts it as the limit on output does.
	if f != nil && f.code == reason.ContextOverflow && r.speaks {
		f, r.finishReason = nil, "length"
	}
	if endingOf(r.finishReason) == truncated {
		response.Truncated, response.ToolCalls = true, nil // any call may lack its end
	}
	if f = cmp.Or(f, r.judge(response)); f != nil {
		return message{Role: roleAssistant, Content: response.Content}, f
	}
	return response, nil
}

func (r *streamReader) readEvents(events ssestream.Decoder) *failure {
	for events.Next() {
		event := events.Event()
		data := bytes.TrimSpace(event.Data)
		switch {
		case event.Type == "error":
			return errorInStream(data)
		case bytes.HasPrefix(data, []byte("[DONE]")):
			return r.checkFinished(io.EOF)
		case len(data) > 0: // anything else is a keep-alive
			if f := r.readChunk(data); f != nil {
				return f
			}
		}
	}
	return r.checkFinished(cmp.Or(events.Err(), io.EOF))
}

func (r *streamReader) checkFinished(end error) *failure {
	if r.finishReason == "" {
		return brokenStream("the model's response ended without a finish_reason: %v", end)
	}
	return nil
}

func (r *streamReader) readChunk(data []byte) *failure {
	var c chunk
	if err := json.Unmarshal(data, &c); err != nil {
		return brokenStream("the model's stream is malformed: %v", err)
	}
	if c.Error != nil || c.Object == "error" {
		return errorInStream(data)
	}
	for _, choice := range c.Choices {
		if len(choice.Error) > 0 && string(choice.Error) != "null" {
			return errorInStream(choice.Error)
		}
		r.onChunk(r.add(choice.Delta))
		if endingOf(choice.FinishReason) > endingOf(r.finishReason) {
			r.finishReason = choice.FinishReason
		}
	}
	if r.size > maxResponseBytes {
		return &failure{code: reason.OutputLimit, detail: fmt.Sprintf("the model's response is over the limit of %d MiB", maxResponseBytes>>20)}
	}
	return nil
}

// judge returns nil if a response that has come to its end is of use.
func (r *streamReader) judge(response message) *failure {
	f := &failure{detail: fmt.Sprintf("the model gave no answer, and finished with %q", r.finishReason)}
	switch ending := endingOf(r.finishReason); {
	case ending == errored:
		return brokenStream("%s", f.detail)
	case ending == filtered:
		f.code = reason.ContentFilter
	case response.Content != "" || len(response.ToolCalls) > 0:
		return nil
	case ending == truncated:
		f.code = reason.OutputLimit
	default:
		f.code = reason.EmptyReply
	}
	// A model that has reasoned or begun a call has read the conversation.
	if r.size == r.text.Len() {
		f.symptom = silent
	}
	return f
}
