package http_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/redisq/redisqtest"
	httpruntime "github.com/laneq/laneq/runtimes/http"
	"github.com/laneq/laneq/runtimes/internal/agenttest"
)

// patience only bounds a test that has already failed.
const patience = time.Minute

// rig is a worker whose agent the test plays.
type rig struct {
	*agenttest.Stage
	t     *testing.T
	agent *httptest.Server
	turns chan *turn
}

func start(t *testing.T) *rig {
	r := newRig(t)
	r.agent.Start()
	work(t, r.Stage, r.agent.URL)
	return r
}

func newRig(t *testing.T) *rig {
	r := &rig{Stage: agenttest.NewStage(t), t: t, turns: make(chan *turn, 16)}
	r.agent = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		turn := &turn{t: t, body: string(body), header: request.Header, w: w, closed: request.Context().Done(), ended: make(chan struct{})}
		if err := json.Unmarshal(body, turn); err != nil {
			t.Error(err)
		}
		r.turns <- turn
		select {
		case <-turn.ended:
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(r.agent.Close)
	return r
}

// startImpatient starts a worker that hardly waits for its agent.
func startImpatient(t *testing.T) *rig {
	r := newRig(t)
	r.agent.Start()
	runtime := newRuntime(t, r.agent.URL)
	runtime.SetPatience(50 * time.Millisecond)
	// No grace runs out within a test, so only the runtime can end a stopped run.
	redisqtest.Work(t, r.Queue, redisq.WorkerConfig{AbortGrace: time.Hour}, runtime.Handle)
	return r
}

func work(t *testing.T, s *agenttest.Stage, url string) (stop func()) {
	return s.Work(newRuntime(t, url).Handle, nil)
}

// logBuffer can be read while a runtime writes to it.
type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBuffer) attach(cfg *httpruntime.Config) {
	cfg.Logger = slog.New(slog.NewTextHandler(l, nil))
}

func (l *logBuffer) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func newRuntime(t *testing.T, url string, configure ...func(*httpruntime.Config)) *httpruntime.Runtime {
	cfg := httpruntime.Config{URL: url, Headers: map[string]string{"Authorization": "Bearer agent"}, Logger: slog.New(slog.DiscardHandler)}
	for _, f := range configure {
		f(&cfg)
	}
	runtime, err := httpruntime.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(runtime.Close)
	return runtime
}

func (r *rig) next() *turn {
	r.t.Helper()
	select {
	case turn := <-r.turns:
		return turn
	case <-time.After(patience):
		r.t.Fatal("the agent was not called")
		return nil
	}
}

// begin sends the message "a" and returns its turn.
func (r *rig) begin() *turn {
	r.t.Helper()
	r.Say("a")
	return r.next()
}

// turn is one open request of the worker.
type turn struct {
	RunID       string `json:"run_id"`
	Session     string
	Attempt     int
	Fence       int64
	Inputs      json.RawMessage
	CallbackURL string `json:"callback_url"`
	Token       string

	t      *testing.T
	body   string
	header http.Header
	w      http.ResponseWriter
	closed <-chan struct{}
	ended  chan struct{}
}

func (tu *turn) emit(events ...string) {
	for _, event := range events {
		fmt.Fprintln(tu.w, event)
	}
	_ = http.NewResponseController(tu.w).Flush()
}

func (tu *turn) end(events ...string) {
	tu.emit(events...)
	close(tu.ended)
}

func (tu *turn) refuse(status int, retryAfter string) {
	tu.w.Header().Set("Retry-After", retryAfter)
	http.Error(tu.w, "not\nnow", status)
	close(tu.ended)
}

// crash drops the connection in the middle of the response.
func (tu *turn) crash() {
	if conn, _, err := http.NewResponseController(tu.w).Hijack(); err == nil {
		conn.Close()
	}
	close(tu.ended)
}

func (tu *turn) open(ctx context.Context, path, body string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, tu.CallbackURL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+tu.Token)
	client := http.Client{Timeout: patience}
	return client.Do(request)
}

// call returns a callback's answer, or the code of its problem.
func (tu *turn) call(path, body string) string {
	response, err := tu.open(tu.t.Context(), path, body)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	var problem struct{ Code string }
	_ = json.Unmarshal(answer, &problem)
	return cmp.Or(problem.Code, strings.TrimSpace(string(answer)))
}

func (tu *turn) expect(path, body, want string) {
	tu.t.Helper()
	if got := tu.call(path, body); got != want {
		tu.t.Fatalf("%s %.100s:\n got %s\nwant %s", path, body, got, want)
	}
}

func (tu *turn) callInBackground(path, body string) <-chan string {
	answer := make(chan string, 1)
	go func() { answer <- tu.call(path, body) }()
	return answer
}

func equal(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\n got %q\nwant %q", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%.500s\ndoes not contain %s", text, part)
		}
	}
}
