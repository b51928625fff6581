package openai_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/laneq/laneq/internal/modeltest"
	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/internal/agenttest"
	"github.com/laneq/laneq/runtimes/openai"
)

const serveStdio = "LANEQ_TEST_MCP_SERVER"

// TestMain lets the test binary stand in for an MCP server on stdio.
func TestMain(m *testing.M) {
	if os.Getenv(serveStdio) == "" {
		os.Exit(m.Run())
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "local"}, nil)
	addTool(server, "env", func(context.Context, string) (string, error) { return strings.Join(os.Environ(), "\n"), nil })
	addTool(server, "crash", func(context.Context, string) (string, error) { os.Exit(1); return "", nil })
	addTool(server, "freeze", func(context.Context, string) (string, error) {
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		select {}
	})
	// A list that the client may cache says nothing about whether its server still lives.
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			result, err := next(ctx, method, request)
			if list, isList := result.(*mcp.ListToolsResult); isList && list != nil {
				list.TTLMs = int(time.Hour.Milliseconds())
			}
			return result, err
		}
	})
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
}

type arguments struct {
	Text string `json:"text,omitempty"`
}

func addTool(server *mcp.Server, name string, f func(context.Context, string) (string, error)) {
	mcp.AddTool(server, &mcp.Tool{Name: name, Description: "Does " + name},
		func(ctx context.Context, _ *mcp.CallToolRequest, in arguments) (*mcp.CallToolResult, any, error) {
			text, err := f(ctx, in.Text)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, err
		})
}

// toolServer is an MCP server on streamable HTTP.
type toolServer struct {
	URL string
	mcp *mcp.Server
	// The tool "wait" sends on waiting, then returns what it receives from release.
	waiting chan struct{}
	release chan string
	// restart forgets every MCP session.
	restart func()
	token   atomic.Value
	// intercept, if set, sees each request first and reports whether it has answered.
	intercept atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
}

func serveTools(t *testing.T) *toolServer {
	s := &toolServer{waiting: make(chan struct{}, 1), release: make(chan string)}
	server := mcp.NewServer(&mcp.Implementation{Name: "remote"}, nil)
	s.mcp = server
	addTool(server, "echo", func(_ context.Context, text string) (string, error) { return text, nil })
	addTool(server, "shout", func(_ context.Context, text string) (string, error) { return strings.ToUpper(text), nil })
	addTool(server, "fail", func(context.Context, string) (string, error) { return "", errors.New("no such city") })
	addTool(server, "a.b", func(context.Context, string) (string, error) { return "dot", nil })
	addTool(server, "a_b", func(context.Context, string) (string, error) { return "underscore", nil })
	addTool(server, "wait", func(ctx context.Context, _ string) (string, error) {
		s.waiting <- struct{}{}
		select {
		case text := <-s.release:
			return text, nil
		case <-ctx.Done():
		case <-t.Context().Done():
		}
		return "", errors.New("cancelled")
	})
	var handler atomic.Pointer[mcp.StreamableHTTPHandler]
	s.restart = func() {
		handler.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	}
	s.restart()
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.token.Store(r.Header.Get("Authorization"))
		if intercept := s.intercept.Load(); intercept == nil || !(*intercept)(w, r) {
			handler.Load().ServeHTTP(w, r)
		}
	}))
	t.Cleanup(listener.Close)
	s.URL = listener.URL
	return s
}

// startWithTools sends the message "a", and returns its first model call.
func startWithTools(t *testing.T, cfg openai.Config, server openai.MCPServer) (*rig, *toolServer, *modeltest.Call) {
	tools := serveTools(t)
	server.URL = tools.URL
	cfg.MCPServers = map[string]openai.MCPServer{"t": server}
	r := start(t, cfg)
	r.Say("a")
	return r, tools, r.model.Next()
}

func use(name, text string) modeltest.Function {
	return modeltest.Function{Name: name, Arguments: fmt.Sprintf(`{"text":%q}`, text)}
}

func (r *rig) awaitActivity(want redisq.Activity) {
	testredis.Eventually(r.t, "the run reports "+string(want), func() bool {
		session, err := r.Queue.Session(r.t.Context(), agenttest.Session)
		return err == nil && session.Run.Activity == want
	})
}

func TestTheBoundaryFallsAfterTheWholeToolBatch(t *testing.T) {
	r, tools, call := startWithTools(t, openai.Config{}, openai.MCPServer{Headers: map[string]string{"Authorization": "Bearer t"}})
	r.awaitActivity(redisq.ActivityModel)
	call.Write("Looking.")
	call.UseTools(use("t__wait", ""), use("t__echo", "second"))
	<-tools.waiting
	r.awaitActivity(redisq.ActivityTool)
	r.Say("b")
	tools.release <- "first"
	r.asked("user: a", "assistant: Looking.", "tool: first", "tool: second", interrupted, "user: b").Answer("Found.")

	equal(t, "reply", r.Ends("b", redisq.Completed).Reply.Segments, "Looking.", "Found.")
	equal(t, "token", []string{tools.token.Load().(string)}, "Bearer t")
	var reported []string
	for _, event := range r.EventsThrough(redisq.EventFinished) {
		if event.Type == redisq.EventTool {
			reported = append(reported, event.Text+" "+event.Reason)
		}
	}
	equal(t, "tool events", reported, "t__wait start", "t__wait end", "t__echo start", "t__echo end")
}

var validName = regexp.MustCompile(`^[\w-]{1,64}$`)

func TestEveryToolIsOfferedUnderAValidNameOfItsOwn(t *testing.T) {
	r, _, call := startWithTools(t, openai.Config{}, openai.MCPServer{Tools: []string{"a.b", "a_b"}})
	var batch []modeltest.Function
	for _, tool := range call.Tools {
		if !validName.MatchString(tool.Function.Name) {
			t.Errorf("providers refuse the name %q", tool.Function.Name)
		}
		contains(t, tool.Function.Description, "Does a")
		contains(t, string(tool.Function.Parameters), `"text"`)
		batch = append(batch, modeltest.Function{Name: tool.Function.Name})
	}
	call.UseTools(append(batch, use("t__echo", "not allowed"))...)
	equal(t, "results", r.model.Next().Texts("tool"), "underscore", "dot", `Error: there is no tool named "t__echo"`)
}

func TestAToolsFailureIsAResultForTheModel(t *testing.T) {
	r, _, call := startWithTools(t, openai.Config{}, openai.MCPServer{})
	call.Write("Trying.")
	call.UseTools(use("t__fail", ""), modeltest.Function{Name: "t__echo", Arguments: `{"text":"cut o`}, use("t__echo", strings.Repeat("語", 30_000)))
	call = r.model.Next()
	results := call.Texts("tool")
	contains(t, results[0], "Error: no such city")
	contains(t, results[1], "not a JSON object")
	contains(t, results[2], "語\n[Cut short: the result had 90000 bytes.]")
	equal(t, "stored arguments", []string{call.Messages[1].ToolCalls[1].Function.Arguments}, "{}")
	call.Answer("Sorry.")
	equal(t, "reply", r.Ends("a", redisq.Completed).Reply.Segments, "Trying.\n\nSorry.")
}

func TestASilentToolTimesOut(t *testing.T) {
	r, _, call := startWithTools(t, openai.Config{}, openai.MCPServer{Timeout: 50 * time.Millisecond})
	call.UseTools(use("t__wait", ""))
	equal(t, "results", r.model.Next().Texts("tool"), "Error: the tool did not answer within 50ms. It may or may not have taken effect.")
}

// The model server itself fails a test whose history has a call without a result.
func TestAStoppedToolBatchLeavesAValidHistory(t *testing.T) {
	for name, stop := range map[string]func(*rig){
		"abort":     func(r *rig) { r.Abort(); r.Ends("a", redisq.Aborted); r.Say("b") },
		"hand-over": (*rig).replaceWorker,
	} {
		t.Run(name, func(t *testing.T) {
			r, tools, call := startWithTools(t, openai.Config{}, openai.MCPServer{})
			call.UseTools(use("t__echo", "done"), use("t__wait", ""), use("t__echo", "never"))
			<-tools.waiting
			stop(r)
			call = r.model.Next()
			results := call.Texts("tool")
			equal(t, "the finished call's result", results[:1], "done")
			contains(t, results[1], "may or may not have taken effect")
			contains(t, results[2], "has not taken effect")
			equal(t, "start", call.Transcript()[:2], "user: a", "assistant: ")
		})
	}
}

func TestToolCallsAreReadAsCompatibleServersSendThem(t *testing.T) {
	const one, two = `"arguments":"{\"text\":\"one\"}"`, `"arguments":"{\"text\":\"two\"}"`
	for name, fragments := range map[string][]string{
		"no index": {
			`{"id":"x","function":{"name":"t__echo","arguments":"{\"text\":"}}`, `{"function":{"arguments":"\"one\"}"}}`,
			`{"id":"y","function":{"name":"t__echo",` + two + `}}`,
		},
		"no index or id": {`{"function":{"name":"t__echo",` + one + `}}`, `{"function":{"name":"t__echo",` + two + `}}`},
		"interleaved": {
			`{"index":0,"id":"x","function":{"name":"t__echo"}}`, `{"index":1,"id":"y","function":{"name":"t__echo"}}`,
			`{"index":0,"function":{` + one + `}}`, `{"index":1,"function":{` + two + `}}`,
		},
		"arguments as an object": {
			`{"index":0,"id":"x","function":{"name":"t__echo","arguments":{"text":"one"}}}`,
			`{"index":1,"id":"y","function":{"name":"t__echo","arguments":null}}`, `{"index":1,"function":{` + two + `}}`,
		},
		"one id twice": {
			`{"index":0,"id":"x","function":{"name":"t__echo",` + one + `}}`, `{"index":1,"id":"x","function":{"name":"t__echo",` + two + `}}`,
		},
		"id and name repeated": {
			`{"index":0,"id":"x","function":{"name":"t__echo"}}`, `{"index":0,"id":"x","function":{"name":"t__echo",` + one + `}}`,
			`{"index":0,"id":"y","function":{"name":"t__echo",` + two + `}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, _, call := startWithTools(t, openai.Config{}, openai.MCPServer{})
			for i, fragment := range fragments {
				call.Event(fmt.Sprintf(`{"id":"chunk%d","error":null,"choices":[{"delta":{"content":null,"tool_calls":[%s]}}]}`, i, fragment))
			}
			call.Finish("stop")
			call = r.model.Next()
			equal(t, "results", call.Texts("tool"), "one", "two")
			if calls := call.Messages[1].ToolCalls; calls[0].ID == calls[1].ID || calls[0].ID == "" || calls[1].ID == "" {
				t.Errorf("calls %+v", calls)
			}
		})
	}
}

func TestAProvidersOwnFieldsGoBackWithItsToolCall(t *testing.T) {
	r, _, call := startWithTools(t, openai.Config{}, openai.MCPServer{})
	call.Event(`{"choices":[{"delta":{"reasoning_content":"hmm","tool_calls":[{"id":"x","function":{"name":"t__echo"},"extra_content":{"signature":"s"}}]}}]}`)
	call.Finish("tool_calls")
	body := string(r.model.Next().Body)
	contains(t, body, `"reasoning_content":"hmm"`)
	contains(t, body, `"extra_content":{"signature":"s"}`)
}

func TestALongToolLoopIsBoundedInSizeAndRounds(t *testing.T) {
	r, _, call := startWithTools(t, openai.Config{MaxToolRounds: 3, HistoryBytes: 3000}, openai.MCPServer{})
	big := strings.Repeat("x", 1000)
	for range 3 {
		call.UseTools(use("t__echo", big))
		call = r.model.Next()
	}
	const removed = "[This result was removed to save space.]"
	equal(t, "results", call.Texts("tool"), removed, removed, big)
	call.UseTools(use("t__echo", big))
	r.fails("a", "tool_limit")
}

func TestARestartedHTTPServerIsUsedAgain(t *testing.T) {
	r, tools, call := startWithTools(t, openai.Config{}, openai.MCPServer{})
	tools.restart()
	call.UseTools(use("t__echo", "back"))
	equal(t, "results", r.model.Next().Texts("tool"), "back")
}

func TestAServerThatRefusesItsOldSessionIsConnectedAgain(t *testing.T) {
	r, tools, call := startWithTools(t, openai.Config{}, openai.MCPServer{})
	// Many servers answer an unknown session with 400 instead of 404.
	tools.intercept.Store(new(func(w http.ResponseWriter, request *http.Request) bool {
		if request.Header.Get("Mcp-Session-Id") == "" {
			tools.intercept.Store(nil)
			return false
		}
		http.Error(w, `{"jsonrpc":"2.0","id":1,"error":{"code":-32000,"message":"No valid session"}}`, http.StatusBadRequest)
		return true
	}))
	call.UseTools(use("t__echo", "lost"), use("t__echo", "back"))
	results := r.model.Next().Texts("tool")
	contains(t, results[0], "Error: ")
	equal(t, "second result", results[1:], "back")
}

func hangUp(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) }

func TestAServerMayBeDownAtTheStartOrLater(t *testing.T) {
	tools := serveTools(t)
	tools.intercept.Store(new(hangUp))
	r := start(t, openai.Config{MCPServers: map[string]openai.MCPServer{"t": {URL: tools.URL + "?key=hush"}}})
	if offered := r.exchange("a", "A").Tools; len(offered) > 0 {
		t.Errorf("tools %+v", offered)
	}

	tools.intercept.Store(nil)
	turns := 0
	testredis.Eventually(t, "the tools are offered", func() bool {
		turns++
		return len(r.exchange(fmt.Sprint(turns), "ok").Tools) > 0
	})

	tools.intercept.Store(new(hangUp))
	r.Say("b")
	r.model.Next().UseTools(use("t__echo", "lost"))
	call := r.model.Next()
	if result := call.Texts("tool")[0]; !strings.HasPrefix(result, "Error: ") || strings.Contains(result, "hush") {
		t.Errorf("result %q", result)
	}
	tools.intercept.Store(nil)
	call.UseTools(use("t__echo", "back"))
	equal(t, "result", r.model.Next().Texts("tool")[1:], "back")
}

func TestAMalformedCallIsStoredInAFormThatProvidersAccept(t *testing.T) {
	r, _, call := startWithTools(t, openai.Config{}, openai.MCPServer{})
	call.UseTools(modeltest.Function{Name: "made up.tool", Arguments: "[1]"}, modeltest.Function{Arguments: "null"})
	stored := r.model.Next().Messages[1].ToolCalls
	for i := range 2 {
		if f := stored[i].Function; !validName.MatchString(f.Name) || f.Arguments != "{}" {
			t.Errorf("stored as %+v", f)
		}
	}
}

func TestAStdioServerSeesNoSecretsAndIsRestarted(t *testing.T) {
	for _, name := range []string{"LANEQ_TOKEN", "LANEQ_ADMIN_TOKEN", "LANEQ_REDIS_URL", "OPENAI_API_KEY"} {
		t.Setenv(name, "hush")
	}
	r := start(t, openai.Config{MCPServers: map[string]openai.MCPServer{
		"local": {Command: os.Args[0], Env: map[string]string{serveStdio: "yes"}},
	}})
	r.Say("a")
	r.model.Next().UseTools(use("local__crash", ""), use("local__env", ""))
	results := r.model.Next().Texts("tool")
	contains(t, results[0], "may or may not have taken effect")
	contains(t, results[1], serveStdio+"=yes")
	if strings.Contains(results[1], "hush") {
		t.Errorf("the server's environment has a secret:\n%s", results[1])
	}
}

func TestAFrozenStdioServerIsReplaced(t *testing.T) {
	t.Parallel()
	r := start(t, openai.Config{MaxToolRounds: 1000, MCPServers: map[string]openai.MCPServer{
		"local": {Command: os.Args[0], Env: map[string]string{serveStdio: "yes"}, Timeout: 300 * time.Millisecond},
	}})
	r.Say("a")
	r.model.Next().UseTools(use("local__freeze", ""))
	call := r.model.Next()
	contains(t, call.Texts("tool")[0], "did not answer")
	testredis.Eventually(t, "a tool answers again", func() bool {
		call.UseTools(use("local__env", ""))
		call = r.model.Next()
		return strings.Contains(strings.Join(call.Texts("tool"), ""), serveStdio)
	})
}
