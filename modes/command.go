package modes

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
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

// ParseCommand reads the command at the start of text, if there is one. It looks past what phones, input
// methods and chat apps add: the bot's mention, closing punctuation, full-width forms and invisible marks.
//
// A command that is not in allowed is plain text; a nil list allows all, and an empty one none.
// If bot is set, a command addressed to another bot, as in /stop@OtherBot, is plain text too.
// It may list several names and ids, with commas between them.
func ParseCommand(text string, allowed []string, bot string) Command {
	name, args := findCommand(skipSpace(text), botName(bot))
	if name == "" || allowed != nil && !slices.ContainsFunc(allowed, func(entry string) bool { return commandName(entry) == name }) {
		return Command{}
	}
	switch {
	case name == "queue":
		return parseQueue(args, botName(bot))
	case name == "stop" && saysNothing(args, botName(bot)):
		return Command{Action: Stop, Name: name}
	case name == "stop":
		return Command{}
	case args == "":
		return Command{Action: Invalid, Name: name, Problem: fmt.Sprintf("Nothing to send. Write the text after /%s.", name)}
	default:
		return Command{Action: SendSteer, Name: name, Settings: Settings{Mode: Steer}, Text: args}
	}
}

// namedEmoji matches an emoji as Slack passes it on, and a custom one from Discord.
var namedEmoji = regexp.MustCompile(`<a?:\w+:\d+>|:[\w+-]+:`)

// saysNothing reports whether the end of a command has only punctuation, emoji or the bot's mention.
func saysNothing(rest string, bot botName) bool {
	return len(rest) <= maxMention && (bare(namedEmoji.ReplaceAllString(rest, "")) == "" || bot.isMentionedBy(rest) || bot.isMentionedBy(bare(rest)))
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

// findCommand returns the command that starts text, or that follows the bot's mention there.
func findCommand(text string, bot botName) (name, args string) {
	for i, r := range text {
		if i > maxMention {
			break
		}
		if (r == '/' || r >= utf8.RuneSelf) && isSlash(r) && mayPrecedeCommand(text[:i], bot) {
			return cutCommand(text[i+utf8.RuneLen(r):], bot)
		}
	}
	return "", ""
}

func mayPrecedeCommand(text string, bot botName) bool {
	last, _ := utf8.DecodeLastRuneInString(text)
	// Only a known name may touch the slash, since @scope/queue is the name of a package.
	touches := unicode.IsLetter(last) || unicode.IsDigit(last)
	return skipSpace(text) == "" || (bot != "" || !touches) && bot.isMentionedBy(text)
}

// cutCommand splits "name@bot: args", in which the bot and the colon are optional.
func cutCommand(text string, bot botName) (name, args string) {
	head, args := cutWord(text)
	if before, after, found := cutAt(head, isColon); found {
		head, args = before, skipSpace(text[len(head)-len(after):])
	}
	word, addressee, addressed := strings.Cut(bare(head), "@")
	if addressed && !bot.is(addressee) || !slices.Contains(commandNames, word) {
		return "", ""
	}
	return word, args
}
