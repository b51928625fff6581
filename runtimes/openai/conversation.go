package openai

import (
	"encoding/json"
	"slices"
)

const forgottenResult = "[This result was removed to save space.]"

// conversation is a session's history. Every tool call in it is followed by its result
// at all times, so whatever was saved last is valid after an abort or a crash.
type conversation struct {
	messages []message
	// The messages from start on are those that the run runID has added, over all its attempts.
	runID string
	start int
	// runsSinceFallback counts the runs that the server has accepted since one needed a fallback.
	runsSinceFallback int
}

type storedConversation struct {
	Earlier           []message `json:"earlier"`
	RunID             string    `json:"run_id"`
	Current           []message `json:"current"`
	RunsSinceFallback int       `json:"runs_since_fallback,omitempty"`
}

func (c conversation) encode() ([]byte, error) {
	return json.Marshal(storedConversation{c.earlier(), c.runID, c.current(), c.runsSinceFallback})
}

// openConversation returns the stored conversation as the given run goes on with it.
func openConversation(data []byte, runID string) (conversation, error) {
	var stored storedConversation
	if len(data) > 0 {
		if err := json.Unmarshal(data, &stored); err != nil {
			return conversation{runID: runID}, err
		}
	}
	c := conversation{slices.Concat(stored.Earlier, stored.Current), runID, len(stored.Earlier), stored.RunsSinceFallback}
	if stored.RunID != runID && len(c.messages) > 0 {
		c.messages[len(c.messages)-1].Unanswered = !c.answered()
		c.start = len(c.messages)
	}
	return c, nil
}

func (c *conversation) add(m message) { c.messages = append(c.messages, m) }

func (c conversation) earlier() []message { return c.messages[:c.start] }
func (c conversation) current() []message { return c.messages[c.start:] }

// answered reports whether the model has had the last word in this run.
func (c conversation) answered() bool {
	current := c.current()
	return len(current) > 0 && current[len(current)-1].Role == roleAssistant
}

// followsUnanswered reports whether the run before this one ended without an answer.
func (c conversation) followsUnanswered() bool {
	return c.start > 0 && c.messages[c.start-1].Unanswered
}

// lastResponse returns the position of the model's latest response, or -1. The server has accepted all before it.
func (c conversation) lastResponse() int {
	for i, m := range slices.Backward(c.messages) {
		if m.Role == roleAssistant {
			return i
		}
	}
	return -1
}

// toolRounds counts the tool batches since the latest user message.
func (c conversation) toolRounds() (rounds int) {
	for _, m := range slices.Backward(c.current()) {
		if m.Role == roleUser {
			break
		}
		if len(m.ToolCalls) > 0 {
			rounds++
		}
	}
	return rounds
}

// with returns a copy in which change has been applied to the messages in [from, to).
func (c conversation) with(from, to int, change func(*message)) conversation {
	c.messages = slices.Clone(c.messages)
	for i := from; i < to; i++ {
		change(&c.messages[i])
	}
	return c
}

// whole returns a copy in which every message appears as it is.
func (c conversation) whole() conversation {
	return c.with(0, len(c.messages), func(m *message) { m.Shown = visibility{} })
}

// shrunk returns a copy that shows at most limit bytes, if it can. It omits whole exchanges among
// the first expendable messages, oldest first, and then this run's tool results that the model has read.
func (c conversation) shrunk(limit, expendable int) conversation {
	size, omitted := sizeOf(c.messages), 0
	for ; omitted < expendable && (size > limit || c.messages[omitted].Role != roleUser); omitted++ {
		size -= c.messages[omitted].size()
	}
	return c.withoutFirst(omitted).with(c.start, c.lastResponse(), func(m *message) {
		if saving := len(m.visible().Content) - len(forgottenResult); size > limit && m.Role == roleTool && saving > 0 {
			size -= saving
			m.Shown.Note = forgottenResult
		}
	})
}

func (c conversation) withoutFirst(count int) conversation {
	return c.with(0, count, func(m *message) { m.Shown.Omitted = true })
}

// trimmed returns a copy that has forgotten for good what does not fit in limit bytes.
// What users said in this run always stays.
func (c conversation) trimmed(limit int) conversation {
	var kept []message
	for i, fitted := range c.whole().shrunk(limit, c.start).messages {
		if !fitted.Shown.Omitted {
			m := fitted.visible()
			m.Shown = c.messages[i].Shown
			kept = append(kept, m)
		}
	}
	c.start -= len(c.messages) - len(kept)
	c.messages = kept
	return c
}
