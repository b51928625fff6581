package redisq

import (
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Go and Lua exchange lines of tokens parted by spaces, with lists parted by
// commas. Whatever a user wrote is escaped into a token, or packed into a
// payload that Lua never looks into.

func escape(text string) string { return url.PathEscape(text) }

func unescape(token string) string {
	text, _ := url.PathUnescape(token) // every token came from escape
	return text
}

func escapeList(texts []string) string {
	tokens := make([]string, len(texts))
	for i, text := range texts {
		tokens[i] = escape(text)
	}
	return strings.Join(tokens, ",")
}

func splitList(list string) []string {
	if list == "" {
		return nil
	}
	return strings.Split(list, ",")
}

func unescapeList(list string) []string {
	texts := splitList(list)
	for i, token := range texts {
		texts[i] = unescape(token)
	}
	return texts
}

// millis rounds up, so that a short time does not become none.
func millis(d time.Duration) string {
	ms := d.Milliseconds()
	if d%time.Millisecond > 0 {
		ms++
	}
	return strconv.FormatInt(ms, 10)
}

func flag(on bool) string {
	if on {
		return "1"
	}
	return "0"
}

const maxReasonBytes = 1024

func reasonToken(err error) string {
	reason := err.Error()
	return escape(strings.ToValidUTF8(reason[:min(len(reason), maxReasonBytes)], ""))
}

// tokens reads a line from left to right. Past its end, every token is empty.
type tokens string

func (t *tokens) upTo(separator string) string {
	token, rest, _ := strings.Cut(string(*t), separator)
	*t = tokens(rest)
	return token
}

func (t *tokens) next() string            { return t.upTo(" ") }
func (t *tokens) section() tokens         { return tokens(t.upTo("\t")) }
func (t *tokens) text() string            { return unescape(t.next()) }
func (t *tokens) flag() bool              { return t.next() == "1" }
func (t *tokens) int() int                { return int(t.int64()) }
func (t *tokens) int64() int64            { return number(t.next()) }
func (t *tokens) duration() time.Duration { return time.Duration(t.int64()) * time.Millisecond }
func (t *tokens) time() time.Time         { return timeOf(t.next()) }

func number(token string) int64 {
	if token == "" {
		return 0
	}
	n, _ := strconv.ParseInt(token, 10, 64)
	return n
}

// timeOf reads a time in milliseconds, or the one with which an entry id or a cursor starts.
func timeOf(token string) time.Time {
	ms, _, _ := strings.Cut(token, "-")
	if n := number(ms); n != 0 {
		return time.UnixMilli(n)
	}
	return time.Time{}
}

// pack appends fields of any content to a prefix, each as "LENGTH:BYTES".
func pack(prefix string, fields ...string) string {
	var packed strings.Builder
	size := len(prefix)
	for _, field := range fields {
		size += len(field) + 9
	}
	packed.Grow(size)
	packed.WriteString(prefix)
	for _, field := range fields {
		packed.WriteString(strconv.Itoa(len(field)))
		packed.WriteByte(':')
		packed.WriteString(field)
	}
	return packed.String()
}

// field reads the next of some packed fields.
func (t *tokens) field() string {
	length := min(max(int(number(t.upTo(":"))), 0), len(*t))
	field := string((*t)[:length])
	*t = (*t)[length:]
	return field
}
