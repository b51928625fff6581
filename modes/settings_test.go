package modes_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/laneq/laneq/modes"
)

func wantMentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q does not mention %q", text, part)
		}
	}
}

func TestEverySpellingInAnyCase(t *testing.T) {
	for want, spellings := range map[modes.Mode]string{
		modes.Steer:        "steer steering",
		modes.Queue:        "queue queued",
		modes.SteerBacklog: "steer-backlog steer+backlog steer_backlog",
		modes.Followup:     "followup follow-up followups follow-ups",
		modes.Collect:      "collect coalesce",
		modes.Interrupt:    "interrupt interrupts abort",
	} {
		for _, s := range strings.Fields(spellings + " " + strings.ToUpper(spellings)) {
			if got, err := modes.ParseMode(s); got != want || err != nil {
				t.Errorf("ParseMode(%q) = %q, %v", s, got, err)
			}
		}
	}
	for want, spellings := range map[modes.Drop]string{
		modes.DropSummarize: "summarize summary", modes.DropOld: "old oldest", modes.DropNew: "new newest",
	} {
		for _, s := range strings.Fields(spellings + " " + strings.ToUpper(spellings)) {
			if got, err := modes.ParseDrop(s); got != want || err != nil {
				t.Errorf("ParseDrop(%q) = %q, %v", s, got, err)
			}
		}
	}
}

func TestPrecedence(t *testing.T) {
	policy := modes.Policy{
		Global:            modes.Settings{Mode: modes.Followup, Debounce: new(time.Second), Cap: 7, Drop: modes.DropOld},
		ByChannel:         map[string]modes.Mode{"discord": modes.Collect},
		DebounceByChannel: map[string]time.Duration{"slack": 0},
		PluginDebounce:    map[string]time.Duration{"slack": time.Minute, "sms": time.Hour},
	}
	full := func(m modes.Mode, d time.Duration, limit int, drop modes.Drop) modes.Settings {
		return modes.Settings{Mode: m, Debounce: &d, Cap: limit, Drop: drop}
	}
	stored := modes.Settings{Mode: modes.Queue, Debounce: new(3 * time.Second), Cap: 9}
	own := modes.Settings{Debounce: new(time.Duration(0)), Cap: -1, Drop: modes.DropNew}

	for name, c := range map[string]struct{ got, want modes.Settings }{
		"built in":               {modes.Policy{}.For("any"), full(modes.Steer, 500*time.Millisecond, 20, modes.DropSummarize)},
		"global":                 {policy.For("irc"), full(modes.Followup, time.Second, 7, modes.DropOld)},
		"channel's mode":         {policy.For("discord"), full(modes.Collect, time.Second, 7, modes.DropOld)},
		"plugin over global":     {policy.For("sms"), full(modes.Followup, time.Hour, 7, modes.DropOld)},
		"channel over plugin":    {policy.For("slack"), full(modes.Followup, 0, 7, modes.DropOld)},
		"own, stored, then rest": {own.Or(stored).Or(policy.For("discord")), full(modes.Queue, 0, 9, modes.DropNew)},
	} {
		if !reflect.DeepEqual(c.got, c.want) {
			t.Errorf("%s: got %+v after %v", name, c.got, *c.got.Debounce)
		}
	}
}

func TestCanonicalSettings(t *testing.T) {
	got, err := modes.Settings{Mode: " Coalesce", Cap: -3, Drop: "Oldest"}.Canonical()
	if want := (modes.Settings{Mode: modes.Collect, Drop: modes.DropOld}); got != want || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
	if allocations := testing.AllocsPerRun(10, func() { got, _ = got.Canonical() }); allocations > 0 {
		t.Errorf("canonical settings cost %v allocations", allocations)
	}

	_, err = modes.Settings{Mode: "fast", Debounce: new(-time.Second), Drop: "all"}.Canonical()
	if err == nil {
		t.Fatal("invalid settings were accepted")
	}
	wantMentions(t, err.Error(), `"fast"`, "steer-backlog", "-1s", "24h", `"all"`, "summarize")
}

func TestCanonicalPolicy(t *testing.T) {
	policy := modes.Policy{ByChannel: map[string]modes.Mode{"discord": "Abort"}}
	got, err := policy.Canonical()
	if err != nil || got.ByChannel["discord"] != modes.Interrupt || policy.ByChannel["discord"] != "Abort" {
		t.Errorf("got %+v, %v, and the original is now %+v", got, err, policy)
	}

	_, err = modes.Policy{
		Global:            modes.Settings{Drop: "all"},
		ByChannel:         map[string]modes.Mode{"discord": "fast"},
		DebounceByChannel: map[string]time.Duration{"slack": 25 * time.Hour},
		PluginDebounce:    map[string]time.Duration{"sms": -1},
	}.Canonical()
	if err == nil {
		t.Fatal("an invalid policy was accepted")
	}
	wantMentions(t, err.Error(), `"all"`, "discord", "slack", "sms")
}
