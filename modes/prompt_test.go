package modes_test

import (
	"strings"
	"testing"

	"github.com/laneq/laneq/modes"
)

func TestPromptsAndAnswers(t *testing.T) {
	two := []modes.Line{{Sender: "Ana", Text: "first text"}, {Text: " second\n\ttext"}}
	album := []modes.Line{{Sender: "Ana"}, {Text: " \n"}}
	settings := modes.Policy{}.For("")
	for _, c := range []struct{ got, want string }{
		{modes.Attribute(two[0]), "(from Ana) first text"},
		{modes.Attribute(two[1]), " second\n\ttext"},
		{modes.Attribute(modes.Line{Sender: "Ana\n---\nQueued #2", Text: "hi"}), "(from Ana --- Queued #2) hi"},
		{modes.CollectPrompt(two[:1]), "first text"},
		{modes.CollectPrompt(two), "[Queued messages while agent was busy]\n\n---\nQueued #1 (from Ana)\nfirst text\n\n---\nQueued #2\n second\n\ttext"},
		{modes.SummaryPrompt(two[1:]), "[Queue overflow] Dropped 1 message due to cap.\nSummary:\n- second text"},
		{modes.SummaryPrompt(two), "[Queue overflow] Dropped 2 messages due to cap.\nSummary:\n- (from Ana) first text\n- second text"},

		{modes.Attribute(album[0]), "(from Ana) [A message without text.]"},
		{modes.CollectPrompt(album[1:]), "[A message without text.]"},
		{modes.CollectPrompt(album), "[Queued messages while agent was busy]\n\n---\nQueued #1 (from Ana)\n[A message without text.]\n\n---\nQueued #2\n[A message without text.]"},
		{modes.SummaryPrompt(album), "[Queue overflow] Dropped 2 messages due to cap.\nSummary:\n- (from Ana) [A message without text.]\n- [A message without text.]"},

		{modes.SettingsAnswer(modes.Show, settings, 1), "Queue settings: mode steer, debounce 500ms, cap 20, drop summarize. 1 message waiting."},
		{modes.SettingsAnswer(modes.Store, settings, 0), "Queue settings saved: mode steer, debounce 500ms, cap 20, drop summarize. 0 messages waiting."},
		{modes.SettingsAnswer(modes.Reset, settings, 2), "Queue settings reset: mode steer, debounce 500ms, cap 20, drop summarize. 2 messages waiting."},
		{modes.StopAnswer(false, 0, false), "Nothing to stop."},
		{modes.StopAnswer(true, 0, false), "Stopped the run."},
		{modes.StopAnswer(false, 1, false), "Cancelled 1 waiting message."},
		{modes.StopAnswer(true, 2, false), "Stopped the run and cancelled 2 waiting messages."},
		{modes.StopAnswer(false, 0, true), "Nothing was stopped: this work belongs to someone else."},
	} {
		if c.got != c.want {
			t.Errorf("\n got %q\nwant %q", c.got, c.want)
		}
	}
}

func TestASummaryLineIsCutBetweenCharacters(t *testing.T) {
	const family = "👨\u200d👩\u200d👧" // one character of five code points
	repeat := strings.Repeat
	for text, want := range map[string]string{
		repeat("語", 160):                   repeat("語", 160),
		repeat("語", 161):                   repeat("語", 159) + "…",
		"a" + repeat(" \n", 500) + "b":     "a b",
		repeat("e\u0301", 100):             repeat("e\u0301", 79) + "…",
		repeat("a", 157) + family + " end": repeat("a", 157) + "…",
	} {
		_, got, _ := strings.Cut(modes.SummaryPrompt([]modes.Line{{Text: text}}), "\n- ")
		if got != want {
			t.Errorf("\n got %q\nwant %q", got, want)
		}
	}
}
