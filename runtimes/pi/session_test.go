package pi_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/internal/agenttest"
	"github.com/laneq/laneq/runtimes/pi"
)

func node(kind, id, parent string) string {
	return fmt.Sprintf(`{"id":%q,"parentId":%s,"type":%q}`+"\n", id, quotedOrNull(parent), kind)
}

func compaction(id, parent, firstKept string) string {
	return fmt.Sprintf(`{"firstKeptEntryId":%q,"id":%q,"parentId":%s,"type":"compaction"}`+"\n", firstKept, id, quotedOrNull(parent))
}

func quotedOrNull(id string) string {
	if id == "" {
		return "null"
	}
	return `"` + id + `"`
}

// entries returns the session file without its header.
func (p puppet) entries() string {
	_, entries, _ := strings.Cut(p.read(p.file), "\n")
	return entries
}

func TestOnlyWhatPiHasSummarisedIsLeftOutOfASave(t *testing.T) {
	abandoned := node("message", "a", "") + compaction("c", "a", "c") + node("message", "b", "a")
	for name, file := range map[string]struct{ written, restored string }{
		"settings and state stay, linked to the rest": {
			node("model_change", "m", "") + node("message", "a", "m") + compaction("c1", "a", "a") + node("custom", "x", "c1") +
				node("message", "b", "x") + node("message", "k", "b") + compaction("c2", "k", "k") + node("message", "z", "c2"),
			node("model_change", "m", "") + node("custom", "x", "m") + node("message", "k", "x") + compaction("c2", "k", "k") + node("message", "z", "c2"),
		},
		"a compaction that keeps nothing":     {node("message", "a", "") + compaction("c", "a", "c"), compaction("c", "", "c")},
		"a compaction on an abandoned branch": {abandoned, abandoned},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, pi.Config{})
			s.Say("A")
			p := s.prompted("A")
			p.Append(p.file, file.written)
			p.answer("a")
			p.settle()
			s.Ends("A", redisq.Completed)
			s.Say("B")
			p = s.prompted("B")
			if got := p.entries(); got != file.restored {
				t.Errorf("restored:\n%s", got)
			}
			p.settle()
		})
	}
}

// outgrown returns a Pi that has been asked to compact, in the second turn of a conversation that the store refuses.
func outgrown(t *testing.T) (stage, puppet) {
	t.Parallel()
	s := stage{agenttest.NewStage(t), t}
	s.Queue = testredis.Open(t, redisq.Config{Limits: redisq.Limits{StoreBytes: 800}})
	s.work(pi.Config{})
	s.Say("A")
	p := s.prompted("A")
	p.Append(p.file, node("message", "a", ""))
	p.answer("a")
	p.settle()
	s.Ends("A", redisq.Completed)

	return s, s.outgrow("B")
}

// outgrow plays a turn that is too large for the store, up to the request to compact.
func (s stage) outgrow(text string) puppet {
	s.Say(text)
	p := s.prompted(text)
	var bulk strings.Builder
	for range 100 {
		bulk.WriteString(rand.Text())
	}
	p.Append(p.file, `{"type":"message","id":"b","parentId":"a","bulk":"`+bulk.String()+`"}`+"\n"+entry(text))
	p.answer("b")
	p.settle()
	p.accept("clear_queue", "")
	return p
}

func (p puppet) failToCompact() {
	p.Read(new(any))
	p.Emit(`{"type":"response","success":false,"error":"no model"}`)
}

func TestAConversationThatOutgrowsTheStoreIsCompacted(t *testing.T) {
	s, p := outgrown(t)
	p.Append(p.file, compaction("c", "b", "c"))
	p.accept("compact", "")
	if reply := s.Ends("B", redisq.Completed).Reply; reply.Text != "b" {
		t.Errorf("reply %+v", reply)
	}
	s.Say("C")
	if p = s.prompted("C"); p.entries() != compaction("c", "", "c") {
		t.Errorf("restored:\n%s", p.entries())
	}
	p.settle()
}

func TestAConversationThatCannotBeCompactedKeepsItsLastSave(t *testing.T) {
	s, p := outgrown(t)
	p.failToCompact()
	status := s.Ends("B", redisq.Failed)
	if status.Reason != "too_large" || status.Reply.Text != "b" {
		t.Errorf("%+v, reply %+v", status, status.Reply)
	}
	s.Say("C")
	if p = s.prompted("C"); p.entries() != node("message", "a", "") {
		t.Errorf("restored:\n%s", p.entries())
	}
	p.settle()
}

func TestAConversationThatKeepsOutgrowingTheStoreGoesOnFromARecap(t *testing.T) {
	s, p := outgrown(t)
	p.failToCompact()
	s.Ends("B", redisq.Failed)
	s.outgrow("Lisbon").failToCompact()
	if reply := s.Ends("Lisbon", redisq.Completed).Reply; reply.Text != "b" {
		t.Errorf("reply %+v", reply)
	}

	s.Say("D")
	p, entries, prompt := s.shown()
	if entries != "" || !strings.Contains(prompt, "started again") || !strings.Contains(prompt, "Lisbon") || !strings.HasSuffix(prompt, "\n\nD") {
		t.Errorf("the entries %q and the prompt %q", entries, prompt)
	}
	p.Append(p.file, answerEntry)
	p.answer("d")
	p.settle()
	s.Ends("D", redisq.Completed)

	s.Say("E")
	s.prompted("E").settle()
}
