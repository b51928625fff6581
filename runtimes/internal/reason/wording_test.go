package reason_test

import (
	"testing"

	"github.com/laneq/laneq/runtimes/internal/reason"
)

func TestAProvidersWordsNameTheirCode(t *testing.T) {
	for text, want := range map[string]reason.Code{
		"Your credit balance is too low": reason.QuotaExceeded,
		"No API key found":               reason.Unauthorized,
		"request_too_large":              reason.ContextOverflow,
		"Please reduce the length":       reason.ContextOverflow,
		"Content Exists Risk":            reason.ContentFilter,
		"against our usage policy":       reason.ContentFilter,
		"nein":                           "",
	} {
		if got := reason.OfText(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestThrottlingIsARateLimit(t *testing.T) {
	if !reason.NamesRateLimit("ThrottlingException: Too many tokens, please wait") || reason.NamesRateLimit("Too many tokens") {
		t.Error("throttling and a full context are not told apart")
	}
}
