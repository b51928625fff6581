package api_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/laneq/laneq/internal/api"
	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/redisq/redisqtest"
)

// ingress is the API on a loopback port, with a client for it.
type ingress struct {
	*client.Client
	t        *testing.T
	queue    *redisq.Queue
	server   *httptest.Server
	shutDown context.CancelFunc
}

func serve(t *testing.T, cfg api.Config) *ingress {
	t.Helper()
	if cfg.Queue == nil {
		cfg.Queue = testredis.Open(t, redisq.Config{})
	}
	ctx, cancel := context.WithCancel(t.Context())
	server := httptest.NewServer(api.New(ctx, cfg))
	t.Cleanup(server.Close)
	return &ingress{Client: client.New(server.URL, ""), t: t, queue: cfg.Queue, server: server, shutDown: cancel}
}

// work runs an agent that repeats its prompt. On "fail" it fails, and on "hang" it waits to be stopped.
func (in *ingress) work() (stop func()) {
	return redisqtest.Work(in.t, in.queue, redisq.WorkerConfig{ShutdownGrace: 1}, func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		run.Write(run.Prompt())
		switch run.Prompt() {
		case "fail":
			return redisq.Reply{}, errors.New("boom")
		case "hang":
			<-ctx.Done()
			return redisq.Reply{}, context.Cause(ctx)
		}
		return redisq.Reply{Data: run.Messages[0].Data}, nil
	})
}

func (in *ingress) send(session string, input client.Input) client.Receipt {
	in.t.Helper()
	return must(in.Send(in.t.Context(), session, input, 0))
}

func (in *ingress) run(session string, input client.Input) client.Receipt {
	in.t.Helper()
	return must(in.Send(in.t.Context(), session, input, client.MaxWait))
}

// until reads a session's events up to the first of the given type.
func (in *ingress) until(session, cursor, eventType string) (events []client.Event) {
	in.t.Helper()
	for event, err := range in.Events(in.t.Context(), session, cursor) {
		events = append(events, must(event, err))
		if event.Type == eventType {
			break
		}
	}
	return events
}

type answer struct {
	status int
	header http.Header
	body   string
}

// open makes a request, given as "METHOD /path", with its path sent as written. Headers are "Name: value".
func (in *ingress) open(line, body string, headers ...string) *http.Response {
	method, target, _ := strings.Cut(line, " ")
	req := must(http.NewRequestWithContext(in.t.Context(), method, in.server.URL, strings.NewReader(body)))
	req.URL.Opaque, req.URL.RawQuery, _ = strings.Cut(target, "?")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	req.Host = req.Header.Get("Host")
	return must(in.server.Client().Do(req))
}

func (in *ingress) do(line, body string, headers ...string) answer {
	resp := in.open(line, body, headers...)
	defer resp.Body.Close()
	return answer{resp.StatusCode, resp.Header, string(must(io.ReadAll(resp.Body)))}
}

func (a answer) wantProblem(t *testing.T, status int, code, naming string) {
	t.Helper()
	var p client.Problem
	if json.Unmarshal([]byte(a.body), &p) != nil || a.header.Get("Content-Type") != "application/problem+json" ||
		a.status != status || p.Status != status || p.Code != code || !strings.Contains(strings.ToLower(p.Detail), strings.ToLower(naming)) {
		t.Errorf("got %d %s %.300s\nwant a problem %d %s naming %q", a.status, a.header.Get("Content-Type"), a.body, status, code, naming)
	}
}

func (a answer) want(t *testing.T, status int, fragments ...string) {
	t.Helper()
	if a.status != status {
		t.Errorf("got %d %.300s, want %d", a.status, a.body, status)
	}
	for _, fragment := range fragments {
		if !strings.Contains(a.body, fragment) {
			t.Errorf("%.1000s lacks %s", a.body, fragment)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
