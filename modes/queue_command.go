package modes

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	// maxMistakes keeps the answer short enough for a chat, whatever the command's length.
	maxMistakes = 8
	// maxOptionName has room for the longest name in the widest letters, with marks and spaces.
	maxOptionName = 64
)

// parseQueue reads the arguments of /queue: one mode and any options, in any order, then text.
func parseQueue(args string, bot botName) Command {
	if word, rest := cutWord(args); bot.isMentionedBy(word) {
		args = rest
	}
	if saysNothing(args, bot) {
		return Command{Action: Show, Name: "queue"}
	}
	if word, rest := cutWord(args); slices.Contains([]string{"default", "reset", "clear"}, bare(word)) {
		if !saysNothing(rest, bot) {
			return invalidQueue(fmt.Sprintf("/queue %s takes nothing after it", bare(word)))
		}
		return Command{Action: Reset, Name: "queue"}
	}

	var settings Settings
	var mistakes []string
	text := args
	for text != "" {
		word, rest := cutWord(text)
		var err error
		if set, after := cutOption(text); set != nil {
			value := ""
			if rest = after; !isOption(after) {
				value, rest = cutWord(after)
			}
			err = set(&settings, unclosed(value))
		} else {
			var mode Mode
			mode, err = ParseMode(unclosed(word))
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
	case text == "" || bot.isSurelyMentionedBy(text):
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

// cutOption reads the "name:" or "name=" at the start of text, where keyboards may put a space
// on either side of the sign. Other words with a colon, such as URLs, are text.
func cutOption(text string) (set setOption, rest string) {
	name, after, found := cutAt(text[:min(len(text), maxOptionName)], isEquals)
	if !found {
		return nil, ""
	}
	return options[fold(name)], skipSpace(text[min(len(text), maxOptionName)-len(after):])
}

func isOption(text string) bool {
	set, _ := cutOption(text)
	return set != nil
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
	n, err := strconv.Atoi(fold(value))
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
