package modes

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// maxMention bounds the text that may stand between the start of a message and its command.
const maxMention = 256

// mention matches a mention as each chat app passes it on. The groups are the names in it.
var mention = regexp.MustCompile(`^(?:` + strings.Join([]string{
	`<@[!&]?([^|>]+)(?:\|([^>]*))?>`,                 // Slack and Discord
	`<users/([^>]+)>`,                                // Google Chat
	`<at[^>]*>([^<]+)</at>`,                          // Teams
	`@_?\*\*([^*]+)\*\*`,                             // Zulip
	`[@＠]([^\n\x{2005}\x{2069}]+)[\x{2005}\x{2069}]`, // WeChat and WhatsApp, which mark the end of a name that has spaces
	`[@＠]([^\s\pZ]+)`,
	`\x{FFFC}`, // Signal
}, "|") + `)[\s\pZ\p{Cf},:，：、]*$`)

// A botName lists the bot's names and ids, with commas between them. If it is empty, any name is taken for the bot's.
type botName string

func (b botName) is(name string) bool {
	plain := func(name string) string {
		return strings.TrimPrefix(strings.Join(strings.Fields(bare(name)), ""), "@")
	}
	name = plain(name)
	return name != "" && (b == "" || slices.ContainsFunc(strings.Split(string(b), ","), func(own string) bool { return plain(own) == name }))
}

// isSurelyMentionedBy is for a place where the text would otherwise be sent. In a script
// without spaces, only a known name tells a mention from a sentence that starts with one.
func (b botName) isSurelyMentionedBy(text string) bool {
	return b.isMentionedBy(text) && (b != "" || !strings.ContainsFunc(text, func(r rune) bool { return unicode.Is(unicode.Lo, r) }))
}

// isMentionedBy reports whether text is a mention of the bot and nothing else.
func (b botName) isMentionedBy(text string) bool {
	if len(text) > maxMention {
		return false
	}
	text = strings.TrimLeftFunc(text, func(r rune) bool { return unicode.IsSpace(r) || isInvisible(r) })
	names := mention.FindStringSubmatch(text)
	if b == "" {
		return names != nil
	}
	// A known name needs no marks around it, as on IRC and Matrix: "SomeBot: /stop".
	return b.is(text) || slices.ContainsFunc(names, b.is)
}
