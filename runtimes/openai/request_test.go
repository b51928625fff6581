package openai_test

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/laneq/laneq/internal/modeltest"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/openai"
)

// store puts data where the runtime keeps the session's conversation.
func (r *rig) store(data string) {
	r.stop()
	r.stop = r.Work(func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		return redisq.Reply{}, run.Save(ctx, "openai", []byte(data))
	}, nil)
	r.Say("store")
	r.Ends("store", redisq.Completed)
	r.replaceWorker()
}

func TestAStopDuringAToolLeavesNoUserAfterAResult(t *testing.T) {
	r, tools, call := startWithTools(t, openai.Config{}, openai.MCPServer{})
	call.UseTools(use("t__echo", ""), use("t__wait", ""))
	<-tools.waiting
	r.Say("/stop")
	r.Ends("a", redisq.Aborted)
	r.Say("b")
	r.asked("user: a", "assistant: ", "tool: [Empty.]",
		"tool: Error: the run was stopped before this call returned. It may or may not have taken effect.", interrupted, "user: b")
}

func TestAStopBeforeTheFirstTokenLeavesRolesAlternating(t *testing.T) {
	r := start(t, openai.Config{})
	for _, text := range []string{"a", "b"} {
		r.Say(text)
		r.model.Next().Write("\n")
		r.Abort()
		r.Ends(text, redisq.Aborted)
	}
	r.Say("c")
	r.asked("user: a", interrupted, "user: b", interrupted, "user: c")
}

func TestReasoningGoesBackWithEveryMessageOfTheModel(t *testing.T) {
	r, tools, call := startWithTools(t, openai.Config{}, openai.MCPServer{})
	call.Think("need a tool")
	call.UseTools(use("t__wait", ""))
	<-tools.waiting
	r.Say("b")
	tools.release <- "done"
	call = r.model.Next()
	call.Think("now ")
	call.Think("I know")
	call.Answer("A")
	r.Ends("b", redisq.Completed)

	var reasoning []string
	for _, m := range r.exchange("c", "C").Messages {
		reasoning = append(reasoning, m.Reasoning)
	}
	equal(t, "reasoning", reasoning, "", "need a tool", "", "(none)", "", "now I know", "")
}

func TestReasoningDetailsGoBackAsWholeBlocks(t *testing.T) {
	r := start(t, openai.Config{})
	r.Say("a")
	call := r.model.Next()
	for _, fragment := range []string{
		`{"type":"reasoning.text","index":0,"text":"Let ","signature":""}`,
		`{"type":"reasoning.text","index":0,"text":"me see"}`,
		`{"type":"reasoning.text","index":0,"text":null,"signature":"s1"}`,
		`{"type":"reasoning.text","index":0,"text":"Another"}`,
		`{"type":"reasoning.encrypted","index":0,"data":"one"},{"type":"reasoning.encrypted","index":0,"data":"two"}`,
	} {
		call.Event(`{"choices":[{"delta":{"reasoning":"for show","reasoning_details":[` + fragment + `]}}]}`)
	}
	call.Answer("A")
	r.Ends("a", redisq.Completed)
	contains(t, string(r.exchange("b", "B").Body), `{"role":"assistant","content":"A","reasoning_details":[`+
		`{"index":0,"signature":"s1","text":"Let me see","type":"reasoning.text"},{"index":0,"text":"Another","type":"reasoning.text"},`+
		`{"data":"one","index":0,"type":"reasoning.encrypted"},{"data":"two","index":0,"type":"reasoning.encrypted"}]}`)
}

// Messages as the first release stored them.
const (
	storedCall   = `{"role":"assistant","content":"\n\n","reasoning_content":"hmm","tool_calls":[{"id":"abcdefghi","type":"function","function":{"name":"f","arguments":"{}"}}]}`
	storedResult = `{"role":"tool","content":"found","tool_call_id":"abcdefghi"}`
)

func user(text string) string      { return fmt.Sprintf(`{"role":"user","content":%q}`, text) }
func assistant(text string) string { return fmt.Sprintf(`{"role":"assistant","content":%q}`, text) }

func stored(messages ...string) string {
	return `{"earlier":null,"run_id":"old","current":[` + strings.Join(messages, ",") + `]}`
}

func TestConversationsThatTheFirstReleaseBrokeAreValidAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		data string
		want []string
	}{
		"a stop before the first token": {stored(user("a")), []string{"user: a", interrupted}},
		"two steers":                    {stored(user("a"), user("b"), assistant("A")), []string{"user: a\n\nb", "assistant: A"}},
		"blank answers": {
			stored(user("a"), assistant(""), user("b"), assistant("\n\n")),
			[]string{"user: a", "assistant: [Empty.]", "user: b", "assistant: [Empty.]"},
		},
		"a steer during a tool, a repeated id, and an answer without its reasoning": {
			stored(user("a"), storedCall, storedResult, user("b"), storedCall, storedResult, assistant("A")),
			[]string{"user: a", "assistant: ", "tool: found", interrupted, "user: b", "assistant: ", "tool: found", "assistant: A"},
		},
		"not a conversation at all": {`{"earlier":7`, nil},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, openai.Config{})
			r.store(c.data)
			r.Say("next")
			r.asked(append(c.want, "user: next")...).Answer("ok")
			r.Ends("next", redisq.Completed)
		})
	}
}

// longConversations have the shapes that cost the most to make valid.
var longConversations = map[string][]string{
	"tools and steers": {user(strings.Repeat("x", 200)), storedCall, storedResult, user("steer"), assistant("A")},
	"only steers":      {user(strings.Repeat("x", 200))},
}

func longConversation(pattern []string, messages int) []byte {
	return []byte(stored(slices.Repeat(pattern, messages/len(pattern))...))
}

// cost returns the least time and memory that preparing a request took in several tries.
func cost(t *testing.T, data []byte) (elapsed time.Duration, allocated uint64) {
	elapsed, allocated = time.Hour, 1<<63
	for range 30 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		began := time.Now()
		body, err := openai.NextRequest(data)
		elapsed = min(elapsed, time.Since(began))
		runtime.ReadMemStats(&after)
		allocated = min(allocated, after.TotalAlloc-before.TotalAlloc)

		var request modeltest.Request
		if err != nil || json.Unmarshal(body, &request) != nil || checkStrictly(request) != nil || len(body) < len(data)/2 {
			t.Fatalf("a request of %d bytes, %v", len(body), err)
		}
	}
	return elapsed, allocated
}

func TestPreparingARequestCostsInProportionToTheConversation(t *testing.T) {
	for name, pattern := range longConversations {
		shortTime, shortBytes := cost(t, longConversation(pattern, 200))
		longTime, longBytes := cost(t, longConversation(pattern, 2000))
		t.Logf("%s: 200 messages take %s and %d bytes, and 2,000 take %s and %d bytes", name, shortTime, shortBytes, longTime, longBytes)
		// Proportion gives ten times as much, and a square a hundred. Time has more room, for a busy machine.
		if longBytes > 20*shortBytes || longTime > 40*shortTime {
			t.Errorf("%s: the cost grows faster than the conversation", name)
		}
	}
}
