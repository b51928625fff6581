package pi

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/laneq/laneq/runtimes/internal/agent"
	"github.com/laneq/laneq/runtimes/internal/reason"
)

var errCut = reason.OutputLimit.Because(errors.New("the model reached its limit on output"))

// Pi gives only a text for a failure, in which most providers' status comes first.
var (
	statusWording    = regexp.MustCompile(`^([45]\d\d)\b|API error \(([45]\d\d)\)`)
	rateLimitWording = regexp.MustCompile(`(?i)^429\b|\(429\)|retry delay|try again in ~`)
	outageWording    = regexp.MustCompile(`(?i)connection|network|socket|fetch failed|timed? ?out|terminated|aborted|` +
		`overloaded|unavailable|(server|internal).?error|stream ended|(finish_reason|stopped with): error`)
	// filterStop has the names under which providers end a response that their filter has stopped.
	filterStop = regexp.MustCompile(`(?i)content_filter|refusal|sensitive|safety|recitation|blocklist|prohibited|spii|guardrail`)
)

func modelFailure(m message) error {
	text := m.ErrorMessage
	err := errors.New("pi's model call failed: " + text)
	code := reason.Refused
	switch status := statusWording.FindStringSubmatch(text); {
	case filterStop.MatchString(m.RawStopReason):
		return reason.ContentFilter.Because(err)
	case (reason.NamesRateLimit(text) || rateLimitWording.MatchString(text)) && !strings.Contains(text, "insufficient_quota"):
		return agent.RateLimited(err, time.Time{})
	case status != nil:
		number, _ := strconv.Atoi(cmp.Or(status[1:]...))
		code = reason.OfStatus(number)
	case outageWording.MatchString(text):
		code = reason.Unavailable
	}
	return agent.Classify(err, code)
}
