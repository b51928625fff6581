package openai_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/laneq/laneq/internal/modeltest"
	"github.com/laneq/laneq/runtimes/openai"
)

func callsTool(request *http.Request) bool {
	body, _ := io.ReadAll(request.Body)
	request.Body = io.NopCloser(bytes.NewReader(body))
	return bytes.Contains(body, []byte(`"tools/call"`))
}

func TestACallThatItsServerMayHaveRunIsNotRepeated(t *testing.T) {
	for name, breakOff := range map[string]func(http.ResponseWriter){
		"it restarts, and resuming gets 404": func(w http.ResponseWriter) {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, "id: 1\nretry: 1\ndata:\n\n")
		},
		"it ends the stream":    func(w http.ResponseWriter) { w.Header().Set("Content-Type", "text/event-stream") },
		"it hangs up":           func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
		"its proxy answers 502": func(w http.ResponseWriter) { w.WriteHeader(http.StatusBadGateway) },
	} {
		t.Run(name, func(t *testing.T) {
			r, tools, call := startWithTools(t, openai.Config{}, openai.MCPServer{})
			var calls atomic.Int32
			tools.intercept.Store(new(func(w http.ResponseWriter, request *http.Request) bool {
				if !callsTool(request) || calls.Add(1) > 1 {
					return false
				}
				tools.restart()
				breakOff(w)
				return true
			}))
			call.UseTools(use("t__echo", "pay"), use("t__echo", "back"))
			results := r.model.Next().Texts("tool")
			contains(t, results[0], "may or may not have taken effect")
			equal(t, "second result and calls", []string{results[1], fmt.Sprint(calls.Load())}, "back", "2")
		})
	}
}

func TestACallThatAForgottenSessionTurnedAwayIsRepeated(t *testing.T) {
	r, tools, call := startWithTools(t, openai.Config{}, openai.MCPServer{})
	tools.intercept.Store(new(func(w http.ResponseWriter, _ *http.Request) bool {
		tools.intercept.Store(nil)
		http.Error(w, `{"jsonrpc":"2.0","id":1,"error":{"code":-32001,"message":"Session not found"}}`, http.StatusNotFound)
		return true
	}))
	call.UseTools(use("t__echo", "back"))
	equal(t, "results", r.model.Next().Texts("tool"), "back")
}

// startWithTool offers the model one tool, t__x, and returns its first call.
func startWithTool(t *testing.T, schema string, result *mcp.CallToolResult) (*rig, *modeltest.Call) {
	tools := serveTools(t)
	tools.mcp.AddTool(&mcp.Tool{Name: "x", InputSchema: json.RawMessage(schema)},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return result, nil })
	r := start(t, openai.Config{MCPServers: map[string]openai.MCPServer{"t": {URL: tools.URL, Tools: []string{"x"}}}})
	r.Say("a")
	return r, r.model.Next()
}

func TestSchemasAreFittedToProviders(t *testing.T) {
	for schema, want := range map[string]string{
		`{"type":"object"}`: `{"properties":{},"type":"object"}`,
		`{"type":"object","properties":null,"required":null}`: `{"properties":{},"type":"object"}`,

		`{"type":"object","properties":{"items":{"anyOf":[{"type":["array","null"]}],"default":{"type":"array"}}}}`: `{"properties":` +
			`{"items":{"anyOf":[{"items":{},"type":["array","null"]}],"default":{"type":"array"}}},"type":"object"}`,

		`{"type":"object","oneOf":[{"properties":{"op":{"const":"a"},"n":{}}},{"properties":{"op":{"const":"b"},"n":{}}}]}`: `{"properties":` +
			`{"n":{},"op":{"anyOf":[{"const":"a"},{"const":"b"}]}},"type":"object"}`,
	} {
		_, call := startWithTool(t, schema, nil)
		equal(t, "parameters", []string{string(call.Tools[0].Function.Parameters)}, want)
	}
}

func TestTheModelGetsTheStructuredContentThatTheTextLacks(t *testing.T) {
	for _, c := range []struct{ text, structured, want string }{
		{"Found 1 order.", `{"orders":["A&B"]}`, "Found 1 order.\n" + `{"orders":["A&B"]}`},
		{`{"a":1}`, `{"a":1,"b":2}`, `{"a":1}` + "\n" + `{"a":1,"b":2}`},
		{`{ "b": 2, "a": 1 }`, `{"a":1,"b":2}`, `{ "b": 2, "a": 1 }`},
		{"sunny", `{"result":"sunny"}`, "sunny"},
	} {
		result := &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: c.text}}, StructuredContent: json.RawMessage(c.structured)}
		r, call := startWithTool(t, `{"type":"object"}`, result)
		call.UseTools(modeltest.Function{Name: "t__x"})
		equal(t, "results", r.model.Next().Texts("tool"), c.want)
	}
}
