package codex_test

import (
	"os"
	"testing"

	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/codex"
)

func TestASaveStartsAtTheLatestCompactionThatReplacesTheHistory(t *testing.T) {
	const (
		earlier = `{"type":"compacted","payload":{"replacement_history":["earlier"]}}` + "\n"
		live    = `{"type":"compacted","payload":{"replacement_history":["latest"]}}
{"type":"response_item","payload":{"text":"compacted","replacement_history":[]}}
{"type":"compacted","payload":{"message":"a summary that builds on the lines above"}}
`
	)
	s := start(t, codex.Config{})
	s.Say("A")
	p := s.prompted("thread/start", "A")
	p.Append(p.file, earlier+live)
	p.answer("a")
	s.Ends("A", redisq.Completed)

	s.Say("B")
	p = s.opened("thread/resume")
	if file, _ := os.ReadFile(p.file); string(file) != rolloutHeader+live {
		t.Errorf("restored:\n%s", file)
	}
	p.begin("turn/start")
	p.answer("b")
}
