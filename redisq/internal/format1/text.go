package format1

import (
	"iter"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/session"
)

// tokens reads escaped words from left to right. Past the end, every one is empty.
type tokens string

func (t *tokens) upTo(separator string) string {
	token, rest, _ := strings.Cut(string(*t), separator)
	*t = tokens(rest)
	return token
}

func (t *tokens) next() string { return t.upTo(" ") }
func (t *tokens) text() string { return unescape(t.next()) }
func (t *tokens) item() string { return unescape(t.upTo(",")) }
func (t *tokens) int() int64   { return number(t.next()) }

func (t *tokens) take(length int) string {
	length = min(max(length, 0), len(*t))
	taken := string((*t)[:length])
	*t = (*t)[length:]
	return taken
}

// field reads "LENGTH:BYTES".
func (t *tokens) field() string { return t.take(int(number(t.upTo(":")))) }

func unescape(token string) string {
	text, _ := url.PathUnescape(token) // every token was escaped
	return text
}

// number also reads a score. It gives zero for an empty token.
func number(token string) int64 {
	n, _ := strconv.ParseFloat(token, 64)
	return int64(n)
}

func pairs(items []string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for i := 0; i+1 < len(items) && yield(items[i], items[i+1]); i += 2 {
		}
	}
}

func parseList(token string) (items []string) {
	for t := tokens(token); t != ""; {
		items = append(items, t.item())
	}
	return items
}

// parseRun reads "SHARD-FENCE".
func parseRun(id string) int64 { return number(id[strings.IndexByte(id, '-')+1:]) }

// parseEntry reads "ARRIVAL-POSITION", where the position is that of the message's "queued" event.
// Each event becomes the chunk of that number, and the message's seq is one more.
func parseEntry(id string) (at int64, seq, chunk uint64) {
	arrival, position, _ := strings.Cut(id, "-")
	chunk = uint64(number(position))
	return number(arrival), chunk + 1, chunk
}

func parseRoute(token string) *schema.Route {
	if t := tokens(token); t != "" {
		return &schema.Route{Channel: t.item(), Account: t.item(), To: t.item(), Thread: t.item()}
	}
	return nil
}

func parseTask(token string) *schema.Task {
	if t := tokens(token); t != "" {
		return &schema.Task{Lane: t.item(), ParentSession: t.item(), ParentRun: t.item()}
	}
	return nil
}

// parseMessage reads a line of tokens, and then fields.
func parseMessage(content string) *schema.Message {
	body := tokens(content)
	t := tokens(body.upTo("\n"))
	m := &schema.Message{
		Id: t.text(), Mode: t.next(), Debounce: t.int(), Lane: t.text(), Tenant: t.text(), Owner: t.text(),
		Route: parseRoute(t.next()), Scope: t.text(), Deliver: t.text(), OnLost: t.next(),
		Text: body.field(), Data: []byte(body.field()), Sender: body.field(), Stream: body.field(), Timeout: number(body.field()), Trace: body.field(),
	}
	task, held := parseTask(t.next()), tokens(body.field())
	if m.Task = task != nil; task.GetParentRun() != "" {
		m.Parent = &schema.Parent{Session: task.ParentSession, Run: task.ParentRun, Lanes: parseList(held.next()), Sessions: parseList(held.next())}
	}
	return m
}

func parseReply(t tokens) *schema.Reply {
	reply := &schema.Reply{Data: []byte(t.field())}
	for t != "" {
		reply.Segments = append(reply.Segments, t.field())
	}
	return reply
}

// unknownSize stands for the size of a reply that is in another record, where it only has to say that there may be one.
const unknownSize = 1

// parseRecord returns the flags too: k(ept copy of a taken steer), s(ummarized), d(ead letter), r(eply is shared).
func parseRecord(t tokens) (r *schema.Record, flags string) {
	state, entry, mode, flags := t.next(), t.next(), t.next(), t.next()
	r = &schema.Record{
		State: state, Mode: mode, Summarized: strings.Contains(flags, "s"), Dead: strings.Contains(flags, "d"),
		Task: parseTask(t.next()), Finished: t.int(), Run: parseRun(t.next()), Attempt: int32(t.int()), Reason: t.text(),
	}
	if r.Accepted = r.Finished; entry != "" {
		r.Accepted, r.Seq, r.Chunk = parseEntry(entry)
	}
	switch {
	case state == "command":
		if r.State = session.Completed; t != "" {
			r.Answer = parseAnswer(t)
		}
	case strings.Contains(flags, "r"):
		r.ReplyBytes = unknownSize
	case t != "":
		r.Reply = parseReply(t)
	}
	return r, flags
}

// parseAnswer words the facts that a command left.
func parseAnswer(t tokens) *schema.Answer {
	action, name, problem, configured := t.next(), t.next(), t.text(), t.settings()
	if action == "stop" {
		forbidden, stopped, cancelled := t.next() == "forbidden", t.next() != "", int(t.int())
		return &schema.Answer{Command: name, Ok: !forbidden, Text: modes.StopAnswer(stopped, cancelled, forbidden)}
	}
	if did, ok := map[string]modes.Action{"show": modes.Show, "store": modes.Store, "reset": modes.Reset}[action]; ok {
		waiting := int(t.int())
		return &schema.Answer{Command: name, Ok: true, Text: modes.SettingsAnswer(did, t.settings().Or(configured), waiting)}
	}
	return &schema.Answer{Command: name, Text: problem}
}

func (t *tokens) settings() modes.Settings {
	mode, window := t.next(), t.next()
	s := modes.Settings{Mode: modes.Mode(mode), Cap: int(t.int()), Drop: modes.Drop(t.next())}
	if window != "" {
		s.Debounce = new(time.Duration(number(window)) * time.Millisecond)
	}
	return s
}

// parseEvent gives an event without a type or a time for a delta that was trimmed.
func parseEvent(t tokens, position uint64) *schema.Event {
	e := &schema.Event{
		Type: t.next(), At: t.int(), Ids: parseList(t.next()), Run: parseRun(t.next()),
		Attempt: int32(t.int()), Segment: int32(t.int()), State: t.next(), Reason: t.text(),
	}
	switch e.Type {
	case session.EventQueued:
		e.Seq = position + 1
	case session.EventStarted:
		e.Lane, e.Waited = t.text(), t.int()
	case session.EventFinished:
		e.ReplyBytes = unknownSize
	default:
		e.Text = string(t)
	}
	return e
}
