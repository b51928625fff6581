package modeltest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"
)

type object = map[string]any

// A step writes part of the response and reports whether it was the last.
type step func(http.ResponseWriter) (last bool)

// Call is one open model call. Answer, UseTools, Finish, Cut and Fail end it.
// Once the agent has hung up, every method does nothing.
type Call struct {
	Request
	Header http.Header
	Body   []byte

	gone  <-chan struct{}
	steps chan step
}

// Gone is closed when the call has ended or the agent has hung up.
func (c *Call) Gone() <-chan struct{} { return c.gone }

// Write streams a piece of the answer.
func (c *Call) Write(text string) { c.delta(object{"role": "assistant", "content": text}, nil) }

// Think streams a piece of reasoning_content.
func (c *Call) Think(text string) {
	c.delta(object{"role": "assistant", "reasoning_content": text}, nil)
}

// Answer streams text and ends the call as a final answer.
func (c *Call) Answer(text string) {
	c.Write(text)
	c.Finish("stop")
}

var toolCallCount atomic.Int64

// UseTools ends the call with one batch of tool calls.
func (c *Call) UseTools(functions ...Function) {
	c.WriteTools(functions...)
	c.Finish("tool_calls")
}

// WriteTools streams a batch of tool calls.
func (c *Call) WriteTools(functions ...Function) {
	for i, f := range functions {
		id := fmt.Sprintf("call%05d", toolCallCount.Add(1)%1e5) // nine letters or digits, as Mistral wants
		c.delta(object{"role": "assistant", "tool_calls": []object{{"index": i, "id": id, "type": "function", "function": object{"name": f.Name}}}}, nil)
		c.delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": f.Arguments}}}}, nil)
	}
}

// Finish ends the call with this finish_reason.
func (c *Call) Finish(reason string) {
	c.delta(object{}, reason)
	c.Event("[DONE]")
	c.Cut()
}

// Cut ends the response where it is, with no finish_reason.
func (c *Call) Cut() { c.do(func(http.ResponseWriter) bool { return true }) }

// Fail answers with an HTTP error, and with headers given as name, value pairs.
func (c *Call) Fail(status int, reason string, headers ...string) {
	c.do(func(w http.ResponseWriter) bool {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		refuse(w, status, reason)
		return true
	})
}

// Event streams data as it is, to imitate a server's quirks.
func (c *Call) Event(data string) {
	c.do(func(w http.ResponseWriter) bool {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: %s\n\n", data)
		return http.NewResponseController(w).Flush() != nil
	})
}

func (c *Call) delta(delta object, finishReason any) {
	chunk, _ := json.Marshal(object{
		"id": "chatcmpl-test", "object": "chat.completion.chunk", "model": c.Model,
		"choices": []object{{"index": 0, "delta": delta, "finish_reason": finishReason}},
	})
	c.Event(string(chunk))
}

// do hands s to the request's goroutine, the only one that may write the response.
func (c *Call) do(s step) {
	select {
	case c.steps <- s:
	case <-c.gone:
	}
}

func (c *Call) serve(w http.ResponseWriter) {
	for {
		select {
		case s := <-c.steps:
			if s(w) {
				return
			}
		case <-c.gone:
			return
		}
	}
}
