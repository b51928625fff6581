package codex_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/laneq/laneq/runtimes/codex"
	"github.com/laneq/laneq/runtimes/internal/agenttest"
)

const rolloutHeader = `{"type":"session_meta","payload":{"id":"T","timestamp":"2027-01-02T03:04:05.678Z"}}` + "\n"

type stage struct {
	*agenttest.Stage
	t *testing.T
}

func start(t *testing.T, cfg codex.Config) stage {
	t.Parallel()
	s := stage{agenttest.NewStage(t), t}
	cfg.Command, cfg.Env, cfg.Home, cfg.Dir = s.Command, s.Env, t.TempDir(), t.TempDir()
	s.Work(codex.New(cfg))
	return s
}

// puppet plays the app-server, with the thread T and the turn U.
type puppet struct {
	*agenttest.Puppet
	t      *testing.T
	file   string
	thread request
}

type request struct {
	ID     json.RawMessage
	Method string
	Params struct {
		ThreadID, TurnID, ExpectedTurnID, ClientUserMessageID, Sandbox, ApprovalPolicy string

		Input  []struct{ Text string }
		Target struct{ Type, Instructions string }
	}
}

// opened returns the next Codex, once it has started or resumed the thread.
func (s stage) opened(method string) puppet {
	s.t.Helper()
	p := puppet{Puppet: s.Next(), t: s.t}
	p.accept("initialize")
	p.expect("initialized")
	p.thread = p.expect(method)
	var home string
	for _, variable := range p.Env {
		if value, ok := strings.CutPrefix(variable, "CODEX_HOME="); ok {
			home = value
		}
	}
	if method == "thread/start" {
		p.file = filepath.Join(home, "rollout.jsonl")
		p.Append(p.file, rolloutHeader)
	} else {
		p.file = filepath.Join(home, "sessions/2027/01/02/rollout-2027-01-02T03-04-05-T.jsonl")
	}
	p.Emit(`{"id":%s,"result":{"thread":{"id":"T","path":%q}}}`, p.thread.ID, p.file)
	return p
}

// prompted returns the next Codex, once it has recorded this prompt.
func (s stage) prompted(method, prompt string) puppet {
	s.t.Helper()
	p := s.opened(method)
	p.record(p.begin("turn/start"), prompt)
	return p
}

func (p puppet) begin(method string) request {
	p.t.Helper()
	r := p.accept(method)
	p.notify("turn/started", `"turn":{"id":"U"}`)
	return r
}

func (p puppet) expect(method string) (r request) {
	p.t.Helper()
	if p.Read(&r); r.Method != method {
		p.t.Fatalf("Codex got %+v, want %s", r, method)
	}
	return r
}

func (p puppet) accept(method string) request {
	p.t.Helper()
	r := p.expect(method)
	p.Emit(`{"id":%s,"result":{}}`, r.ID)
	return r
}

func (p puppet) notify(method, fields string) {
	p.Emit(`{"method":%q,"params":{"threadId":"T",%s}}`, method, fields)
}

// record checks a request's text, and records it.
func (p puppet) record(r request, text string) {
	p.t.Helper()
	if len(r.Params.Input) != 1 || r.Params.Input[0].Text != text {
		p.t.Fatalf("Codex got %q, want %q", r.Params.Input, text)
	}
	id := r.Params.ClientUserMessageID
	p.Append(p.file, `{"payload":{"item":{"type":"UserMessage","client_id":"`+id+`"}}}`+"\n")
	p.notify("item/completed", `"item":{"type":"userMessage","clientId":"`+id+`"}`)
}

func (p puppet) answer(text string) {
	p.notify("item/completed", `"item":{"type":"agentMessage","text":"`+text+`"}`)
	p.end("completed")
}

func (p puppet) end(status string) { p.notify("turn/completed", `"turn":{"status":"`+status+`"}`) }
