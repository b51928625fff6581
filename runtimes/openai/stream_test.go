package openai_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/laneq/laneq/internal/modeltest"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/openai"
)

const cutNotice = "\n\n[The answer was cut off at the model's length limit.]"

func TestAResponseThatEndsInAnErrorIsAskedForAgain(t *testing.T) {
	for _, finish := range []string{"error", "network_error", "insufficient_system_resource", "function_call_filter: MALFORMED_FUNCTION_CALL"} {
		r := start(t, openai.Config{})
		r.Say("a")
		r.model.Next().Finish(finish)
		call := r.asked("user: a")
		call.Write("Hel")
		call.Finish(finish)
		r.asked("user: a").Answer("Hello")
		equal(t, "reply after "+finish, r.Ends("a", redisq.Completed).Reply.Segments, "Hello")
	}
}

func TestAResponseWithoutAnAnswerFailsWithItsReason(t *testing.T) {
	const removed = "user: [This message was removed because the model's server refused it.]"
	for _, c := range []struct {
		text, finish, reason string
		kept                 string
	}{
		{"", "stop", "empty_reply", "user: a"},
		{"\n\n", "stop", "empty_reply", "user: a"},
		{"", "tool_calls", "empty_reply", "user: a"},
		{"", "length", "output_limit", "user: a"},
		{"", "content_filter", "content_filter", removed},
		{"Here is how", "content_filter", "content_filter", removed},
		{"", "SAFETY", "content_filter", removed},
		{"", "sensitive", "content_filter", removed},
	} {
		r := start(t, openai.Config{})
		r.Say("a")
		call := r.model.Next()
		call.Write(c.text)
		call.Finish(c.finish)
		r.fails("a", c.reason)
		r.Say("b")
		r.asked(c.kept, interrupted, "user: b").Answer("B")
		r.Ends("b", redisq.Completed)
	}
}

func TestACutAnswerSaysSo(t *testing.T) {
	for name, cut := range map[string]func(*modeltest.Call){
		"length":         func(c *modeltest.Call) { c.Finish("length") },
		"model_length":   func(c *modeltest.Call) { c.Finish("model_length") },
		"a full context": func(c *modeltest.Call) { c.Event(`{"error":{"message":"Context size has been exceeded."}}`) },
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, openai.Config{})
			r.Say("a")
			call := r.model.Next()
			r.Say("b")
			call.Write("Once upon")
			cut(call)
			r.model.Next()
			r.replaceWorker()
			r.asked("user: a", "assistant: Once upon", "user: b").Answer("B")
			reply := r.Ends("a", redisq.Completed).Reply
			equal(t, "reply", []string{reply.Text, string(reply.Data)}, "Once upon"+cutNotice+"\n\nB", `{"truncated":true}`)
		})
	}
}

func TestACutToolCallNeverRuns(t *testing.T) {
	for _, arguments := range []string{"", `{"text":"cut o`, `{}`} {
		r, tools, call := startWithTools(t, openai.Config{}, openai.MCPServer{})
		call.WriteTools(modeltest.Function{Name: "t__wait", Arguments: arguments})
		call.Finish("length")
		r.fails("a", "output_limit")

		r.Say("b")
		call = r.asked("user: a", interrupted, "user: b")
		call.Write("Booking.")
		call.WriteTools(modeltest.Function{Name: "t__wait", Arguments: arguments})
		call.Finish("length")
		equal(t, "reply", r.Ends("b", redisq.Completed).Reply.Segments, "Booking."+cutNotice)
		if len(tools.waiting) > 0 {
			t.Errorf("the tool ran with %q", arguments)
		}
	}
}

func TestContentInPartsIsRead(t *testing.T) {
	r := start(t, openai.Config{})
	r.Say("a")
	call := r.model.Next()
	for _, content := range []string{
		`[{"type":"thinking","thinking":[{"type":"text","text":"private"}]}]`,
		`" "`, `[{"type":"text","text":"He"},{"type":"reference","reference_ids":[1]},{"type":"text","text":"ll"}]`, `[]`, `null`, `"o"`,
	} {
		call.Event(`{"choices":[{"delta":{"content":` + content + `}}]}`)
	}
	call.Finish("stop")
	equal(t, "reply", r.Ends("a", redisq.Completed).Reply.Segments, " Hello")
}

func TestARateLimitInsideAStreamHoldsTheLane(t *testing.T) {
	for _, event := range []string{
		`{"error":{"code":429,"message":"slow down"}}`,
		`{"error":"Rate limit reached"}`,
		`{"object":"error","code":"429"}`,
		`{"choices":[{"delta":{},"finish_reason":"error","error":{"code":429}}]}`,
	} {
		r := start(t, openai.Config{})
		r.Say("a")
		for range 3 {
			r.model.Next().Event(event)
		}
		equal(t, "reason for "+event, []string{r.Event(redisq.EventRetrying).Reason}, "rate_limited")
		r.LiftHold()
		r.asked("user: a").Answer("A")
		r.Ends("a", redisq.Completed)
	}
}

func TestAnErrorWithStatus200IsReadInEachForm(t *testing.T) {
	for _, body := range []string{
		`{"error":{"code":401,"message":"who is sk-secret?"}}`,
		`data: {"error":{"status":401,"message":"who is sk-secret?"}}`,
		"event: error\ndata: {\"code\":401,\"message\":\"who is sk-secret?\"}\n\n",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(body)) }))
		t.Cleanup(server.Close)
		r := startOn(t, &modeltest.Server{URL: server.URL}, openai.Config{APIKey: "sk-secret"})
		r.Say("a")
		r.fails("a", "unauthorized")
		contains(t, r.log.String(), "who is [key]?")
	}
}
