package modes

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

const (
	maxSummaryLine = 160
	// maxSender leaves room in a summary line for the text.
	maxSender = 80
)

// WithoutText stands in for the text of a message that has only data, such as a photo with no caption.
const WithoutText = "[A message without text.]"

// Line is a message as a model sees it. Either field may be empty.
type Line struct{ Sender, Text string }

// Attribute puts the sender, if there is one, before the text: "(from Ana) hello".
// A line with neither stays empty.
func Attribute(l Line) string {
	if from := l.from(); from != "" {
		return from + " " + l.text()
	}
	return l.Text
}

// CollectPrompt is the prompt of a collected batch. A batch of one is its plain text.
func CollectPrompt(lines []Line) string {
	if len(lines) == 1 {
		return lines[0].text()
	}
	var prompt strings.Builder
	prompt.WriteString("[Queued messages while agent was busy]")
	for i, l := range lines {
		title := strings.TrimSpace(fmt.Sprintf("Queued #%d %s", i+1, l.from()))
		fmt.Fprintf(&prompt, "\n\n---\n%s\n%s", title, l.text())
	}
	return prompt.String()
}

// SummaryPrompt is the prompt for messages that overflowed the cap: one short line for each.
func SummaryPrompt(lines []Line) string {
	var prompt strings.Builder
	fmt.Fprintf(&prompt, "[Queue overflow] Dropped %s due to cap.\nSummary:", count(len(lines), "message"))
	for _, l := range lines {
		prompt.WriteString("\n- " + oneLine(l.from()+" "+l.text(), maxSummaryLine))
	}
	return prompt.String()
}

func (l Line) text() string {
	if strings.TrimSpace(l.Text) == "" {
		return WithoutText
	}
	return l.Text
}

// from keeps the sender on one line, so that a display name cannot pose as a further message.
func (l Line) from() string {
	if sender := oneLine(l.Sender, maxSender); sender != "" {
		return "(from " + sender + ")"
	}
	return ""
}

// oneLine collapses white space and shortens s to limit code points, an ellipsis included.
// It never parts a letter from its accent or splits an emoji.
func oneLine(s string, limit int) string {
	var words []string
	length := -1
	for word := range strings.FieldsSeq(s) {
		words = append(words, word)
		if length += 1 + utf8.RuneCountInString(word); length > limit {
			break
		}
	}
	line := strings.Join(words, " ")
	if length <= limit {
		return line
	}
	return withoutLastCharacter(fmt.Sprintf("%.*s", limit, line)) + "…"
}

func withoutLastCharacter(s string) string {
	var last string
	for rest, state := s, -1; rest != ""; {
		last, rest, _, state = uniseg.FirstGraphemeClusterInString(rest, state)
	}
	return strings.TrimSuffix(s, last)
}
