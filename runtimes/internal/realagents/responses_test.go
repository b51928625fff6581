//go:build agents

package realagents

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/laneq/laneq/internal/modeltest"
)

// codeTool is the tool through which Codex's own models run the others, as JavaScript.
const codeTool = "exec"

// serveResponses puts the Responses API, which Codex needs, in front of a chat server, so that one script drives both agents.
func serveResponses(t *testing.T, chatURL string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		chat, err := chatRequest(body)
		if err != nil {
			t.Errorf("%s: %v", r.URL, err)
			return
		}
		request, _ := http.NewRequestWithContext(r.Context(), http.MethodPost, chatURL+"/chat/completions", strings.NewReader(chat))
		request.Header.Set("Authorization", r.Header.Get("Authorization"))
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return
		}
		defer response.Body.Close()
		w.Header().Set("Content-Type", response.Header.Get("Content-Type"))
		w.WriteHeader(response.StatusCode)
		if response.StatusCode != http.StatusOK {
			_, _ = io.Copy(w, response.Body)
			return
		}
		relayStream(w, response.Body)
	}))
	t.Cleanup(func() { _ = server.Config.Close() })
	return server.URL + "/v1"
}

func chatRequest(body []byte) (string, error) {
	var request struct {
		Model string
		Tools []struct{ Name string }
		Input []struct {
			Type, Role, Name string
			CallID           string `json:"call_id"`
			Content, Output  modeltest.Text
		}
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return "", err
	}
	var messages, tools []object
	for _, item := range request.Input {
		switch {
		case item.Type == "message":
			messages = append(messages, object{"role": item.Role, "content": item.Content})
		case strings.HasSuffix(item.Type, "_call"):
			messages = append(messages, object{"role": "assistant", "tool_calls": []object{{"id": item.CallID, "function": object{"name": item.Name}}}})
		case strings.HasSuffix(item.Type, "_call_output"):
			messages = append(messages, object{"role": "tool", "tool_call_id": item.CallID, "content": item.Output})
		}
	}
	for _, tool := range request.Tools {
		tools = append(tools, object{"function": object{"name": tool.Name}})
	}
	return encode(object{"model": request.Model, "messages": messages, "tools": tools}), nil
}

// incompleteFor has the Responses API's words for a chat response that did not finish.
var incompleteFor = map[string]string{"length": "max_output_tokens", "content_filter": "content_filter"}

// relayStream handles one message or one tool call per response.
func relayStream(w http.ResponseWriter, chat io.Reader) {
	emit := func(kind string, event object) {
		event["type"] = "response." + kind
		fmt.Fprintf(w, "data: %s\n\n", encode(event))
		_ = http.NewResponseController(w).Flush()
	}
	id := rand.Text()
	message := func(text string) object {
		return object{"type": "message", "role": "assistant", "id": id, "content": []object{{"type": "output_text", "text": text}}}
	}
	emit("created", object{"response": object{"id": id}})
	var text string
	var call modeltest.Function
	lines := bufio.NewScanner(chat)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		var chunk struct {
			Choices []struct {
				Delta        modeltest.Message
				FinishReason string `json:"finish_reason"`
			}
		}
		if json.Unmarshal([]byte(strings.TrimPrefix(lines.Text(), "data: ")), &chunk) != nil {
			continue
		}
		choice := chunk.Choices[0]
		if delta := string(choice.Delta.Content); delta != "" {
			if text == "" {
				emit("output_item.added", object{"item": message("")})
			}
			text += delta
			emit("output_text.delta", object{"delta": delta})
		}
		for _, part := range choice.Delta.ToolCalls {
			call.Name = cmp.Or(call.Name, part.Function.Name)
			call.Arguments += part.Function.Arguments
		}
		if choice.FinishReason == "" {
			continue
		}
		item := message(text)
		if call.Name == codeTool {
			item = object{"type": "custom_tool_call", "call_id": id, "name": call.Name, "input": call.Arguments}
		} else if call.Name != "" {
			item = object{"type": "function_call", "call_id": id, "name": call.Name, "arguments": call.Arguments}
		}
		emit("output_item.done", object{"item": item})
		if cause, incomplete := incompleteFor[choice.FinishReason]; incomplete {
			emit("incomplete", object{"response": object{"id": id, "status": "incomplete", "incomplete_details": object{"reason": cause}}})
			return
		}
		emit("completed", object{"response": object{"id": id, "usage": object{"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}}})
	}
}
