package pi_test

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/laneq/laneq/runtimes/internal/agenttest"
	"github.com/laneq/laneq/runtimes/pi"
)

type stage struct {
	*agenttest.Stage
	t *testing.T
}

func start(t *testing.T, cfg pi.Config) stage {
	t.Parallel()
	s := stage{agenttest.NewStage(t), t}
	s.work(cfg)
	return s
}

func (s stage) work(cfg pi.Config) (stop func()) {
	cfg.Command, cfg.Env = s.Command, s.Env
	cfg.Home, cfg.Dir = cmp.Or(cfg.Home, s.t.TempDir()), cmp.Or(cfg.Dir, s.t.TempDir())
	return s.Work(pi.New(cfg))
}

// puppet plays Pi.
type puppet struct {
	*agenttest.Puppet
	t    *testing.T
	file string
}

// prompted returns the next Pi, once it has accepted this prompt.
func (s stage) prompted(prompt string) puppet {
	s.t.Helper()
	p := s.started()
	p.accept("prompt", prompt)
	return p
}

func (s stage) started() puppet {
	s.t.Helper()
	p := puppet{Puppet: s.Next(), t: s.t}
	p.file = p.Args[slices.Index(p.Args, "--session")+1]
	if _, err := os.Stat(p.file); err != nil {
		p.Append(p.file, `{"type":"session","version":3,"cwd":"/elsewhere"}`+"\n")
	}
	p.accept("get_state", "")
	return p
}

func (p puppet) accept(kind, message string) {
	p.t.Helper()
	var command struct{ ID, Type, Message string }
	if p.Read(&command); command.Type != kind || command.Message != message {
		p.t.Fatalf("Pi got %s %q, want %s %q", command.Type, command.Message, kind, message)
	}
	p.Emit(`{"id":%q,"type":"response","command":%q,"success":true}`, command.ID, kind)
}

func entry(text string) string {
	return fmt.Sprintf(`{"type":"message","message":{"role":"user","content":[{"type":"text","text":%q}]}}`+"\n", text)
}

func (p puppet) record(text string) {
	p.Append(p.file, entry(text))
	p.Emit(`{"type":"message_end","message":{"role":"user","content":%q}}`, text)
}

func (p puppet) stream(delta string) {
	p.Emit(`{"type":"message_update","assistantMessageEvent":{"type":"text_delta","delta":%q}}`, delta)
}

func (p puppet) answer(text string) {
	p.Emit(`{"type":"message_end","message":{"role":"assistant","stopReason":"stop","content":[{"type":"thinking","thinking":"hm"},{"type":"text","text":%q}]}}`, text)
}

func (p puppet) failModelCall(reason string) {
	p.Emit(`{"type":"message_end","message":{"role":"assistant","content":[],"stopReason":"error","errorMessage":%q}}`, reason)
	p.Emit(`{"type":"agent_end"}`)
}

func (p puppet) settle() { p.Emit(`{"type":"agent_settled"}`) }

func (p puppet) read(path string) string {
	p.t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		p.t.Fatal(err)
	}
	return string(content)
}

func (p puppet) interrupted() {
	p.t.Helper()
	p.accept("clear_queue", "")
	p.accept("abort", "")
}
