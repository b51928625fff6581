package agent

import (
	"crypto/rand"
	"slices"
	"strings"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

// Batch is one user message for the agent: the prompt, or the steers of one take.
type Batch struct {
	ID   string
	Text string
}

// sent follows a batch on its way into the conversation.
type sent struct {
	Batch
	ids      []string // of the queue's messages
	alone    bool     // nothing may follow until it has entered
	entered  bool     // by the agent's events
	recorded bool     // by the conversation file
}

func (s *sent) is(id, text string) bool { return id == s.ID || text == s.Text }

// batches are those of one attempt, in the order of their sending. Equal texts match in that order.
type batches []*sent

// add notes a text that stands for the inputs.
func (b *batches) add(text string, inputs []redisq.Input) *sent {
	s := &sent{ID: rand.Text(), Text: text}
	for _, input := range inputs {
		s.ids = append(s.ids, input.IDs...)
	}
	if strings.HasPrefix(s.Text, "/") {
		s.Text = " " + s.Text // or the agent could run it as one of its own commands
	}
	*b = append(*b, s)
	return s
}

func texts(inputs []redisq.Input) (texts []string) {
	for _, input := range inputs {
		if strings.TrimSpace(input.Text) == "" {
			input.Text = modes.WithoutText
		}
		texts = append(texts, input.Text)
	}
	return texts
}

func paragraphs(texts ...string) string { return strings.Join(texts, "\n\n") }

func (b batches) markRecorded(id, text string) {
	if i := slices.IndexFunc(b, func(s *sent) bool { return !s.recorded && s.is(id, text) }); i >= 0 {
		b[i].recorded = true
	}
}

// markEntered returns the batch's position, or -1 for a message that is none of ours.
func (b batches) markEntered(id, text string) int {
	i := slices.IndexFunc(b, func(s *sent) bool { return !s.entered && s.is(id, text) })
	if i >= 0 {
		b[i].entered = true
	}
	return i
}

func (b batches) blocked() bool {
	last := b[len(b)-1]
	return last.alone && !last.entered
}

func (b batches) recordedIDs() []string   { return b.ids(true) }
func (b batches) unrecordedIDs() []string { return b.ids(false) }

func (b batches) ids(recorded bool) (ids []string) {
	for _, s := range b {
		if s.recorded == recorded {
			ids = append(ids, s.ids...)
		}
	}
	return ids
}
