package modes

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxMistakes keeps the answer short enough for a chat, whatever the command's length.
const maxMistakes = 8

// parseQueue reads the arguments of /queue: one mode and any options, in any order, then text.
func parseQueue(args string) Command {
	if args == "" {
		return Command{Action: Show, Name: "queue"}
	}
	if word, rest := cutWord(args); slices.Contains([]string{"default", "reset", "clear"}, fold(word)) {
		if rest != "" {
			return invalidQueue(fmt.Sprintf("/queue %s takes nothing after it", fold(word)))
		}
		return Command{Action: Reset, Name: "queue"}
	}

	var settings Settings
	var mistakes []string
	text := args
	for text != "" {
		word, rest := cutWord(text)
		var err error
		if set, value, ok := cutOption(word); ok {
			if value == "" && !isOption(rest) { // typed as "cap: 5"
				value, rest = cutWord(rest)
			}
			err = set(&settings, value)
		} else {
			var mode Mode
			mode, err = ParseMode(word)
			// Text needs a setting before it, so an unknown first word is a mistyped mode.
			if settings.Mode != "" || err != nil && len(text) < len(args) {
				break
			}
			settings.Mode = mode
		}
		if err != nil && len(mistakes) < maxMistakes {
			mistakes = append(mistakes, err.Error())
		}
		text = rest
	}

	switch {
	case mistakes != nil:
		return invalidQueue(mistakes...)
	case text == "":
		return Command{Action: Store, Name: "queue", Settings: settings}
	default:
		return Command{Action: SendInline, Name: "queue", Settings: settings, Text: text}
	}
}

func invalidQueue(mistakes ...string) Command {
	return Command{Action: Invalid, Name: "queue", Problem: "Nothing was changed or sent:\n- " + strings.Join(mistakes, "\n- ")}
}

type setOption func(s *Settings, value string) error

var options = map[string]setOption{"debounce": setDebounce, "cap": setCap, "drop": setDrop}

// cutOption splits "name:value" or "name=value". Other words with a colon, such as URLs, are text.
func cutOption(word string) (set setOption, value string, ok bool) {
	i := strings.IndexAny(word, ":=")
	if i < 0 {
		return nil, "", false
	}
	set, ok = options[fold(word[:i])]
	return set, word[i+1:], ok
}

func isOption(text string) bool {
	word, _ := cutWord(text)
	_, _, ok := cutOption(word)
	return ok
}

func setDebounce(s *Settings, value string) error {
	d, err := ParseDuration(value)
	if err != nil {
		return fmt.Errorf("debounce: %w", err)
	}
	s.Debounce = &d
	return checkDebounce(d)
}

func setCap(s *Settings, value string) error {
	n, err := strconv.Atoi(value)
	if err != nil {
		return fmt.Errorf("cap %s is not valid: use a whole number, such as %d", quote(value), defaultCap)
	}
	if n >= 1 {
		s.Cap = min(n, maxCap)
	}
	return nil
}

func setDrop(s *Settings, value string) (err error) {
	s.Drop, err = ParseDrop(value)
	return err
}
