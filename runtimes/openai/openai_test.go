package openai_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/laneq/laneq/internal/modeltest"
	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/internal/agenttest"
	"github.com/laneq/laneq/runtimes/openai"
)

type rig struct {
	*agenttest.Stage
	t     *testing.T
	model *modeltest.Server
	cfg   openai.Config
	stop  func()
	log   lockedBuffer
}

type lockedBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func start(t *testing.T, cfg openai.Config) *rig { return startOn(t, modeltest.Start(t), cfg) }

func startOn(t *testing.T, model *modeltest.Server, cfg openai.Config) *rig {
	r := &rig{Stage: agenttest.NewStage(t), t: t, model: model}
	cfg.BaseURL, cfg.Model, cfg.RetryBackoff = r.model.URL, "test-model", time.Millisecond
	cfg.Logger = slog.New(slog.NewTextHandler(&r.log, nil))
	r.cfg, r.stop = cfg, func() {}
	r.replaceWorker()
	return r
}

// replaceWorker starts a worker that shares nothing with the last one but Redis.
func (r *rig) replaceWorker() {
	r.stop()
	runtime, err := openai.New(r.t.Context(), r.cfg)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(runtime.Close)
	r.stop = r.Work(runtime.Handle, nil)
}

// asked waits for a model call with exactly this conversation.
func (r *rig) asked(want ...string) *modeltest.Call {
	r.t.Helper()
	call := r.model.Next()
	equal(r.t, "conversation", call.Transcript(), want...)
	if err := checkStrictly(call.Request); err != nil {
		r.t.Fatal(err)
	}
	return call
}

// fails waits for a message to fail with this reason.
func (r *rig) fails(id, reason string) redisq.Status {
	r.t.Helper()
	status := r.Ends(id, redisq.Failed)
	equal(r.t, "reason", []string{status.Reason}, reason)
	return status
}

func (r *rig) exchange(question, answer string) *modeltest.Call {
	r.t.Helper()
	r.Say(question)
	call := r.model.Next()
	call.Answer(answer)
	r.Ends(question, redisq.Completed)
	return call
}

func equal(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\n got %q\nwant %q", what, got, want)
	}
}

func contains(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%.300q does not contain %q", text, want)
	}
}

func TestAnAnswerStreamsAndTheNextWorkerKnowsIt(t *testing.T) {
	r := start(t, openai.Config{APIKey: "secret", SystemPrompt: "Be brief."})
	r.Send(redisq.Message{ID: "a", Text: "¿Qué tal?", Sender: "Ana"})
	first := "user: " + modes.Attribute(modes.Line{Sender: "Ana", Text: "¿Qué tal?"})
	call := r.asked("system: Be brief.", first)
	equal(t, "request", []string{call.Model, call.Header.Get("Authorization")}, "test-model", "Bearer secret")
	call.Write("Bien, ")
	equal(t, "first delta", []string{r.Event(redisq.EventDelta).Text}, "Bien, ")
	call.Answer("gracias")
	equal(t, "reply", r.Ends("a", redisq.Completed).Reply.Segments, "Bien, gracias")

	r.cfg.SystemPrompt = "Be kind."
	r.replaceWorker()
	r.Say("b")
	r.asked("system: Be kind.", first, "assistant: Bien, gracias", "user: b")
}

func TestParamsReachTheRequest(t *testing.T) {
	r := start(t, openai.Config{Params: map[string]any{"temperature": 0.25}})
	contains(t, string(r.exchange("a", "A").Body), `"temperature":0.25`)
}

func TestSteersEnterAfterAFinalAnswer(t *testing.T) {
	r := start(t, openai.Config{})
	r.Say("a")
	call := r.model.Next()
	r.Say("b")
	r.Send(redisq.Message{ID: "c", Text: "c", Sender: "Bo"})
	call.Answer("A")
	r.asked("user: a", "assistant: A", "user: b\n\n(from Bo) c").Answer("BC")
	equal(t, "reply", r.Ends("c", redisq.Completed).Reply.Segments, "A", "BC")
}

func TestQueueModeEntersOneMessagePerBoundary(t *testing.T) {
	r := start(t, openai.Config{})
	r.Say("a")
	call := r.model.Next()
	for _, id := range []string{"b", "c"} {
		r.Send(redisq.Message{ID: id, Text: id, Queue: modes.Settings{Mode: modes.Queue}})
	}
	call.Answer("A")
	r.asked("user: a", "assistant: A", "user: b").Answer("B")
	r.model.Next().Answer("C")
	equal(t, "reply", r.Ends("a", redisq.Completed).Reply.Segments, "A", "B", "C")
}

func TestSteersThatRaceTheEndOfATurnAreHeardOnceAndInOrder(t *testing.T) {
	r := start(t, openai.Config{})
	var sent []string
	var call *modeltest.Call
	for i := range 40 {
		if call != nil {
			go call.Answer("ok")
		}
		sent = append(sent, fmt.Sprint(i))
		r.Say(sent[i])
		call = r.model.Next()
		equal(t, "questions", call.Texts("user"), sent...)
	}
}

func TestALaterAttemptAddsOnlyWhatIsMissing(t *testing.T) {
	r := start(t, openai.Config{})
	r.Say("a")
	call := r.model.Next()
	r.Say("b")
	call.Answer("A")
	r.model.Next().Write("half of ")
	r.replaceWorker()
	r.asked("user: a", "assistant: A", "user: b").Answer("B")
	equal(t, "reply", r.Ends("b", redisq.Completed).Reply.Segments, "A\n\nB")
}

func TestAnAbortKeepsWhatWasSaid(t *testing.T) {
	r := start(t, openai.Config{})
	r.Say("a")
	call := r.model.Next()
	call.Write("Once upon")
	r.Event(redisq.EventDelta)
	r.Abort()
	<-call.Gone()
	r.Ends("a", redisq.Aborted)
	r.Say("b")
	r.asked("user: a", "assistant: Once upon", "user: b")
}

func TestAServerErrorIsRepeatedWithinTheAttempt(t *testing.T) {
	r := start(t, openai.Config{})
	r.Say("a")
	r.model.Next().Fail(http.StatusBadGateway, "oops")
	r.model.Next().Cut()
	r.asked("user: a").Answer("A")
	if status := r.Ends("a", redisq.Completed); status.Attempt != 1 {
		t.Errorf("it took %d attempts", status.Attempt)
	}
}

func TestABrokenStreamDoublesNoText(t *testing.T) {
	for name, breakStream := range map[string]func(*modeltest.Call){
		"cut":           (*modeltest.Call).Cut,
		"done too soon": func(c *modeltest.Call) { c.Event("[DONE]") },
		"error":         func(c *modeltest.Call) { c.Event(`{"error":{"message":"overloaded"}}`) },
		"garbage":       func(c *modeltest.Call) { c.Event("<html>") },
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, openai.Config{})
			r.Say("a")
			call := r.model.Next()
			call.Write("Hel")
			breakStream(call)
			r.Event(redisq.EventRetrying)
			r.asked("user: a").Answer("Hello")
			equal(t, "reply", r.Ends("a", redisq.Completed).Reply.Segments, "Hello")
		})
	}
}

func TestRetriesAreBounded(t *testing.T) {
	r := start(t, openai.Config{})
	r.Say("a")
	for range 9 {
		r.model.Next().Fail(http.StatusInternalServerError, "on fire")
	}
	r.fails("a", "unavailable")
	contains(t, r.log.String(), "on fire")
}

func TestARefusedMessageFailsAtOnceAndStaysOutOfTheConversation(t *testing.T) {
	for _, c := range []struct {
		status        int
		words, reason string
	}{
		{400, "content policy", "content_filter"},
		{403, "Your input was flagged", "content_filter"},
		{400, "Prompt exceeds max length", "context_overflow"},
		{413, "no", "context_overflow"},
		{401, "bad key sk-secret", "unauthorized"},
		{400, "API key not valid", "unauthorized"},
		{429, "insufficient_quota", "quota_exceeded"},
		{402, "pay first", "quota_exceeded"},
		{404, "no such model", "refused"},
		{422, "no", "refused"},
	} {
		r := start(t, openai.Config{APIKey: "sk-secret"})
		r.Say("a")
		r.model.Next().Fail(c.status, c.words)
		r.fails("a", c.reason)
		contains(t, r.log.String(), strings.ReplaceAll(c.words, "sk-secret", "[key]"))
		r.Say("b")
		r.asked("user: b")
	}
}

func TestRetryAfterHoldsTheLane(t *testing.T) {
	r := start(t, openai.Config{})
	r.Say("a")
	r.model.Next().Fail(http.StatusTooManyRequests, "slow down", "Retry-After", "1800")
	r.Event(redisq.EventRetrying)
	lane, err := r.Queue.Lane(t.Context(), "main")
	if err != nil || lane.HeldFor < 20*time.Minute || lane.HeldFor > 30*time.Minute || lane.Active != 0 {
		t.Errorf("lane %+v, %v", lane, err)
	}
}

func TestRetryAfterCountsNoFailure(t *testing.T) {
	r := start(t, openai.Config{})
	r.Say("a")
	for range 4 {
		r.model.Next().Fail(http.StatusTooManyRequests, "slow down", "Retry-After", "0")
	}
	r.asked("user: a").Answer("A")
	r.Ends("a", redisq.Completed)
}

func TestARateLimitWithoutATimeHoldsTheLaneOnceItPersists(t *testing.T) {
	r := start(t, openai.Config{})
	r.Say("a")
	for range 3 {
		r.model.Next().Fail(http.StatusTooManyRequests, "slow down")
	}
	r.LiftHold()
	r.asked("user: a").Answer("A")
	r.Ends("a", redisq.Completed)
}

func TestAKeepAliveIsNoBreakInTheStream(t *testing.T) {
	r := start(t, openai.Config{})
	r.Say("a")
	call := r.model.Next()
	call.Event("")
	call.Answer("A")
	r.Ends("a", redisq.Completed)
}

func TestTheOldestExchangesAreForgotten(t *testing.T) {
	r := start(t, openai.Config{HistoryBytes: 3000})
	var call *modeltest.Call
	for i := range 6 {
		call = r.exchange(fmt.Sprint("q", i), strings.Repeat("x", 1000))
	}
	equal(t, "questions", call.Texts("user"), "q3", "q4", "q5")
	equal(t, "first message", call.Transcript()[:1], "user: q3")

	huge := strings.Repeat("y", 5000)
	r.Send(redisq.Message{Text: huge})
	r.asked("user: " + huge)
}

func TestTheModelLearnsOfEachMessageWithoutText(t *testing.T) {
	const note = "[A message without text.]"
	r := start(t, openai.Config{})
	photo := redisq.Message{Data: []byte(`{"photo":1}`), Queue: modes.Settings{Mode: modes.Collect}}
	r.Send(photo)
	call := r.asked("user: " + note)
	photo.Sender = "Ana"
	r.Send(photo)
	r.Send(photo)
	call.Answer("A")
	call = r.model.Next()
	equal(t, "album", call.Texts("user")[1:],
		"[Queued messages while agent was busy]\n\n---\nQueued #1 (from Ana)\n"+note+"\n\n---\nQueued #2 (from Ana)\n"+note)
	r.Send(photo)
	call.Answer("B")
	equal(t, "single photo", r.model.Next().Texts("user")[2:], "(from Ana) "+note)
}

func TestAnEndlessResponseFails(t *testing.T) {
	r := start(t, openai.Config{})
	r.Send(redisq.Message{ID: "a", Text: "a", Stream: redisq.StreamOff})
	call := r.model.Next()
	for range 5 {
		call.Event(`{"choices":[{"delta":{"reasoning_content":"` + strings.Repeat("x", 1<<20) + `"}}]}`)
	}
	r.fails("a", "output_limit")
	contains(t, r.log.String(), "limit of 4 MiB")
}

func TestBadSettingsAreNamed(t *testing.T) {
	servers := func(s openai.MCPServer) openai.Config {
		return openai.Config{Model: "m", MCPServers: map[string]openai.MCPServer{"files": s}}
	}
	for want, cfg := range map[string]openai.Config{
		"no model":                    {},
		"http or https":               {Model: "m", BaseURL: "localhost:11434"},
		`must not set "stream"`:       {Model: "m", Params: map[string]any{"stream": false}},
		"negative":                    {Model: "m", HistoryBytes: -1},
		`"files": it needs either`:    servers(openai.MCPServer{}),
		"its URL must be":             servers(openai.MCPServer{URL: "localhost:3000"}),
		"no-such-program":             servers(openai.MCPServer{Command: "no-such-program"}),
		"the reason that it gave":     servers(openai.MCPServer{Command: "sh", Args: []string{"-c", "echo the reason that it gave >&2; exit 3"}}),
		`it has no tool "ecco", only`: servers(openai.MCPServer{URL: serveTools(t).URL, Tools: []string{"ecco"}}),
	} {
		_, err := openai.New(t.Context(), cfg)
		contains(t, fmt.Sprint(err), want)
	}
}
