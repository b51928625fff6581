package modes

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"
)

const decimal = `(?:\d+\.?\d*|\.\d+)`

var (
	bareNumber   = regexp.MustCompile(`^` + decimal + `$`)
	durationTerm = regexp.MustCompile(`^` + decimal + `(?:ms|s|m|h|d)`)
)

// ParseDuration reads a decimal number with the unit ms, s, m, h or d, a compound such as 1h30m,
// or a bare number of milliseconds. The result is never negative.
func ParseDuration(s string) (time.Duration, error) {
	rest := fold(s)
	if bareNumber.MatchString(rest) {
		rest += "ms"
	}
	var total time.Duration
	for {
		term := durationTerm.FindString(rest)
		if term == "" {
			return 0, fmt.Errorf("%s is not a duration: use a number with ms, s, m, h or d, such as 500ms or 1h30m", quote(s))
		}
		rest = rest[len(term):]

		scale := time.Duration(1)
		if days, ok := strings.CutSuffix(term, "d"); ok {
			term, scale = days+"h", 24
		}
		d, err := time.ParseDuration(term)
		if err != nil || d > (math.MaxInt64-total)/scale {
			return 0, fmt.Errorf("the duration %s is too long", quote(s))
		}
		total += d * scale
		if rest == "" {
			return total, nil
		}
	}
}
