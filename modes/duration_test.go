package modes_test

import (
	"strings"
	"testing"
	"time"

	"github.com/laneq/laneq/modes"
)

var durations = map[string]time.Duration{
	"0": 0, "0s": 0, "250": 250 * time.Millisecond, "1.5": 1500 * time.Microsecond, "750ms": 750 * time.Millisecond,
	"0.5s": 500 * time.Millisecond, ".5s": 500 * time.Millisecond, " 2S ": 2 * time.Second, "5m": 5 * time.Minute,
	"1h30m": 90 * time.Minute, "1m500ms": 60500 * time.Millisecond, "1.5d": 36 * time.Hour, "7d12h": 180 * time.Hour,
}

var badDurations = []string{
	"", "s", ".", "-1s", "+1s", "1h30", "1,5s", "1e3", "5us", "2 s", "1.2.3s", "soon", "NaN", "٥s",
	"200000d", "100000d100000d", "99999999999999999999",
}

func TestParseDuration(t *testing.T) {
	for text, want := range durations {
		if got, err := modes.ParseDuration(text); got != want || err != nil {
			t.Errorf("%q = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range badDurations {
		if got, err := modes.ParseDuration(text); err == nil {
			t.Errorf("%q was accepted as %v", text, got)
		}
	}
}

func FuzzParseDuration(f *testing.F) {
	for text := range durations {
		f.Add(text)
	}
	for _, text := range badDurations {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := modes.ParseDuration(text)
		if got < 0 {
			t.Fatalf("%q overflowed to %v", text, got)
		}
		want, standardErr := time.ParseDuration(text)
		inBothGrammars := standardErr == nil && strings.Trim(text, "0123456789.msh") == ""
		if inBothGrammars && (err != nil || got != want) {
			t.Fatalf("%q = %v, %v; the standard library says %v", text, got, err, want)
		}
	})
}
