package modes

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Action is what a message's text asks of the queue.
type Action int

const (
	// Plain is ordinary text, to be sent as it is.
	Plain Action = iota
	// Show asks for the effective settings.
	Show
	// Store merges Command.Settings into the session's override.
	Store
	// Reset removes the session's override.
	Reset
	// SendInline sends Command.Text under Command.Settings, and stores nothing.
	SendInline
	// SendSteer sends Command.Text as an explicit steer.
	SendSteer
	// Stop aborts the session's work.
	Stop
	// Invalid is a command with a mistake. It only gets Command.Problem as its answer.
	Invalid
)

// Command is a parsed message. The zero value is plain text.
type Command struct {
	Action Action
	// Name is "queue", "steer", "tell" or "stop".
	Name string
	// Settings holds, in canonical form, the fields that the command names.
	Settings Settings
	// Text is the rest of the message from its first word on, byte for byte.
	Text string
	// Problem names the mistakes and the valid choices, for the chat.
	Problem string
}

var commandNames = []string{"queue", "steer", "tell", "stop"}

// ParseCommand reads the command at the start of text, if there is one.
//
// A command that is not in allowed is plain text; a nil list allows all, and an empty one none.
// If bot is set, a command addressed to another bot, as in /stop@OtherBot, is plain text too.
func ParseCommand(text string, allowed []string, bot string) Command {
	name, args, ok := cutCommand(text, bot)
	if !ok || allowed != nil && !slices.ContainsFunc(allowed, func(entry string) bool { return commandName(entry) == name }) {
		return Command{}
	}
	switch {
	case name == "queue":
		return parseQueue(args)
	case name == "stop" && args == "":
		return Command{Action: Stop, Name: name}
	case name == "stop":
		return Command{}
	case args == "":
		return Command{Action: Invalid, Name: name, Problem: fmt.Sprintf("Nothing to send. Write the text after /%s.", name)}
	default:
		return Command{Action: SendSteer, Name: name, Settings: Settings{Mode: Steer}, Text: args}
	}
}

// CheckCommands refuses a list of allowed commands that names an unknown one.
// Entries may have any letter case and a leading slash.
func CheckCommands(allowed []string) error {
	for _, entry := range allowed {
		if commandName(entry) == "" {
			return fmt.Errorf("unknown command %s: use any of %s", quote(entry), strings.Join(commandNames, ", "))
		}
	}
	return nil
}

// commandName is the command that a word such as "/Stop" or "stop" names, or "".
func commandName(word string) string {
	word = strings.TrimPrefix(word, "/")
	for _, name := range commandNames {
		if strings.EqualFold(word, name) {
			return name
		}
	}
	return ""
}

// cutCommand splits "/name@bot: args", in which the bot and the colon are optional.
func cutCommand(text, bot string) (name, args string, ok bool) {
	text = skipSpace(text)
	if !strings.HasPrefix(text, "/") {
		return "", "", false
	}
	head, args := cutAt(text, func(r rune) bool { return r == ':' || unicode.IsSpace(r) })
	word, addressee, addressed := strings.Cut(head, "@")
	if addressed && (addressee == "" || bot != "" && !strings.EqualFold(addressee, strings.TrimPrefix(bot, "@"))) {
		return "", "", false
	}
	name = commandName(word)
	return name, skipSpace(strings.TrimPrefix(args, ":")), name != ""
}

// cutWord splits s, which starts with a word, into that word and what follows the space after it.
func cutWord(s string) (word, rest string) {
	word, rest = cutAt(s, unicode.IsSpace)
	return word, skipSpace(rest)
}

func cutAt(s string, isEnd func(rune) bool) (before, from string) {
	if i := strings.IndexFunc(s, isEnd); i >= 0 {
		return s[:i], s[i:]
	}
	return s, ""
}

func skipSpace(s string) string {
	return strings.TrimLeftFunc(s, unicode.IsSpace)
}
