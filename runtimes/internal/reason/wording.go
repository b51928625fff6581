package reason

import "regexp"

// Providers share no codes for these. A wording that is missing here costs further calls and a less exact reason.
var wordings = []struct {
	*regexp.Regexp
	code Code
}{
	{regexp.MustCompile(`(?i)insufficient.(quota|balance|credit)|credit balance|out of budget`), QuotaExceeded},
	{regexp.MustCompile(`(?i)(invalid|incorrect|no).api.key|api.key.(not valid|invalid)`), Unauthorized},
	{regexp.MustCompile(`(?i)context.(length|size|window|limit|overflow)|exceeds? (the )?max(imum)? (length|tokens)|` +
		`(prompt|input|request|messages?|conversation)( is| are)?.too.(long|large)|too many (input )?tokens|` +
		`maximum (prompt length|number of tokens|model length)|reduce the length|max_new_tokens`), ContextOverflow},
	{regexp.MustCompile(`(?i)content.(filter|policy|management|exists risk)|usage policy|invalid_prompt|` +
		`moderation|flagged|data.?inspection|guardrail`), ContentFilter},
}

// OfText returns the code that a provider's error names, or "".
func OfText(text string) Code {
	for _, wording := range wordings {
		if wording.MatchString(text) {
			return wording.code
		}
	}
	return ""
}

var rateLimitWording = regexp.MustCompile(`(?i)rate.?limit|too many requests|throttl`)

// NamesRateLimit is for an error that has no status to tell.
func NamesRateLimit(text string) bool { return rateLimitWording.MatchString(text) }
