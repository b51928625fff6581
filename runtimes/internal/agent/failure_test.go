package agent

import (
	"testing"
	"time"
)

func TestTheWaitThatAnErrorStatesIsRead(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"Rate limit reached. Please try again in 11.5s. Visit": 11500 * time.Millisecond,
		"Please try again in 1h6m0s.":                          66 * time.Minute,
		"Please try again in 20ms.":                            shortestWait,
		"Please retry in 23.25s.":                              23250 * time.Millisecond,
		"Please retry after 20 seconds.":                       20 * time.Second,
		"You have hit your usage limit. Try again in ~12 min.": 12 * time.Minute,
		"Try again in 2 Hours":                                 2 * time.Hour,
		"Server requested 7s retry delay (max: 1s). 429":       7 * time.Second,
		"429: 30 requests per 60s":                             0,
		"Try again in 3 months":                                0,
		"Try again at 10:48 AM.":                               0,
	} {
		if got := statedWait(text); got != want {
			t.Errorf("%q gives %v, want %v", text, got, want)
		}
	}
}
