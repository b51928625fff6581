package agent

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// Entry is one thing in a conversation file that the model is shown.
type Entry struct {
	Kind EntryKind
	Text string
	Tool string // of a ToolCall, whose Text is its arguments
}

// EntryKind says what an [Entry] is.
type EntryKind int

// The kinds of entry.
const (
	UserText EntryKind = iota
	Answer             // what the model said, unless it broke off
	Summary            // what a compaction left
	ToolCall           // it may or may not have run
	ToolResult
)

// proves reports whether the entry shows that the model's server accepted all that came before it.
func (e Entry) proves() bool {
	return e.Kind == Summary || e.Kind == Answer && strings.TrimSpace(e.Text) != ""
}

// toolTextBytes bounds a tool's arguments or result where they are retold.
const toolTextBytes = 4 << 10

// retold returns the entry as part of a user message.
func (e Entry) retold() string {
	switch e.Kind {
	case Answer:
		return fmt.Sprintf("[You answered: %s]", e.Text)
	case Summary:
		return fmt.Sprintf("[A summary of what came before: %s]", e.Text)
	case ToolCall:
		return fmt.Sprintf("[You called the tool %s, which may have taken effect, with: %s]", e.Tool, ending(e.Text, toolTextBytes))
	case ToolResult:
		return fmt.Sprintf("[A tool returned: %s]", ending(e.Text, toolTextBytes))
	default:
		return e.Text
	}
}

func retold(entries []Entry) (texts []string) {
	for _, e := range entries {
		texts = append(texts, e.retold())
	}
	return texts
}

// ending shortens text to about its last limit bytes.
func ending(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return "…" + strings.ToValidUTF8(text[len(text)-limit:], "")
}

// history is a conversation file, split after the model's last answer. The file is
// append-only, so its first part is what the agent would have left had it died there.
type history struct {
	answered   []byte
	unanswered []Entry
	read       func(line []byte) []Entry
}

func splitHistory(file []byte, read func(line []byte) []Entry) history {
	h := history{answered: file, read: read}
	for len(h.answered) > 0 {
		start := bytes.LastIndexByte(h.answered[:len(h.answered)-1], '\n') + 1
		entries := read(h.answered[start:])
		if slices.ContainsFunc(entries, Entry.proves) {
			break
		}
		for _, e := range slices.Backward(entries) {
			if e.Kind != Answer { // a blank one
				h.unanswered = append(h.unanswered, e)
			}
		}
		h.answered = h.answered[:start]
	}
	slices.Reverse(h.unanswered)
	return h
}

// recap retells the end of the answered part: at most limit bytes, and at most one share of the whole.
func (h history) recap(limit, shares int) string {
	var parts []string
	for line := range bytes.Lines(h.answered) {
		for _, e := range h.read(line) {
			parts = append(parts, ending(e.retold(), limit/4)) // so that one long entry does not push out all others
		}
	}
	whole := paragraphs(parts...)
	return ending(whole, min(limit, len(whole)/shares))
}

// awaitsAnswer reports whether a user has said this since the last answer.
func (h history) awaitsAnswer(text string) bool {
	return slices.ContainsFunc(h.unanswered, func(e Entry) bool { return e.Kind == UserText && strings.Contains(e.Text, text) })
}

// unansweredTools names each tool that has been called since the last answer.
func (h history) unansweredTools() (names []string) {
	for _, e := range h.unanswered {
		if e.Kind == ToolCall && !slices.Contains(names, e.Tool) {
			names = append(names, e.Tool)
		}
	}
	return names
}
