package format1

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
	"google.golang.org/protobuf/proto"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/store"
)

// span is the range of scores of one lane in "ready", and of one destination in "deliveries". A lane's first goes in front.
const span = 1 << 44

// maxInlineReply keeps a record small enough to be read with many others.
const maxInlineReply = 8 << 10

// progress is what the pages of a session have shown so far. Between steps it is kept in the hash "migration".
type progress struct {
	// These are seqs: of the whole inbox, of the messages whose mode steers, and of those that a run has taken already.
	Inbox, Steering, Taken []uint64
	Bytes                  int64
	Tenant                 string
	HasChild, HasStore     bool
	// Events counts those that are converted.
	Events                uint64
	FirstEvent, LastEvent int64
	OldestRecord, Dead    int64
	Saved                 map[string][]string
	Orphans               []string
}

// A conversion is one step's work on a session.
type conversion struct {
	*shard
	*state
	progress
	effects session.Effects
}

// convertSessions converts a page of each key of each session, and completes the sessions that have no more.
func (s *shard) convertSessions(ctx context.Context, im *store.Import, listed []string) error {
	count := strconv.Itoa(page)
	sessions, err := s.readEach(ctx, listed, func(token string) commands {
		reads := commands{
			{"HGET", s.old + "sessions", token}, {"HGET", s.old + "migration", token}, {"ZSCORE", s.old + "ready", token},
			{"XRANGE", s.old + "inbox:" + token, "-", "+", "COUNT", count}, {"LRANGE", s.old + "log:" + token, "0", strconv.Itoa(page - 1)},
			{"HRANDFIELD", s.old + "records:" + token, count, "WITHVALUES"}, {"HRANDFIELD", s.old + "store:" + token, count, "WITHVALUES"},
		}
		if token == listed[0] {
			// The children of aborted runs do not name their parents, so any session passes the news on.
			reads = append(reads, []string{"SRANDMEMBER", s.old + "orphans", count})
		}
		return reads
	})
	mustWait := false // a ready session may not overtake one that has more pages
	for i, read := range sessions {
		token, c := listed[i], &conversion{shard: s}
		name, ticket, inbox, log, records, values := unescape(token), read[2].First(), read[3].Items, read[4].Items, read[5].Items, read[6].Items
		var unreadable error
		if c.state, unreadable = decodeState(read[0].First()); unreadable != nil {
			c.state = &state{}
		}
		_ = msgpack.Unmarshal([]byte(read[1].First()), &c.progress) // the first page has none
		c.convertInbox(inbox)
		c.convertEvents(log)
		c.convertRecords(records)
		c.convertValues(values)
		more := len(inbox) == 3*page || len(log) == page || len(records) == 2*page || len(values) == 2*page
		if i == 0 {
			orphans := read[7].Items
			im.AddEach("SREM", s.old+"orphans", orphans)
			c.Orphans, more = append(c.Orphans, orphans...), more || len(orphans) == page
		}
		if more || mustWait && ticket != "" {
			mustWait = mustWait || ticket != ""
			im.Contents(name, &c.effects)
			im.AddEach("XDEL", s.old+"inbox:"+token, everyNth(inbox, 3))
			im.AddEach("HDEL", s.old+"records:"+token, everyNth(records, 2))
			im.AddEach("HDEL", s.old+"store:"+token, everyNth(values, 2))
			if len(log) > 0 {
				im.Add("LTRIM", s.old+"log:"+token, strconv.Itoa(len(log)), "-1")
			}
			encoded, _ := msgpack.Marshal(c.progress) // it has only numbers and strings
			im.Add("HSET", s.old+"migration", token, string(encoded))
			continue
		}
		if unreadable != nil {
			s.log.Error("a session's state is damaged, so all its unfinished messages wait again", "session", name, "error", unreadable)
		}
		c.convertEvents(c.tail)
		im.Add("UNLINK", s.old+"inbox:"+token, s.old+"log:"+token, s.old+"records:"+token, s.old+"store:"+token)
		im.Contents(name, &c.effects)
		im.Head(name, c.snapshot(ticket != "" && number(ticket)%span == 0))
		im.Add("HDEL", s.old+"sessions", token)
		if read[1].First() != "" {
			im.Add("HDEL", s.old+"migration", token)
		}
		if ticket != "" {
			im.Add("ZREM", s.old+"ready", token)
		}
	}
	return err
}

func everyNth(items []string, n int) (chosen []string) {
	for group := range slices.Chunk(items, n) {
		chosen = append(chosen, group[0])
	}
	return chosen
}

func (c *conversion) message(content string) *schema.Message {
	m := parseMessage(content)
	c.AddNotices(m)
	return m
}

func (c *conversion) convertInbox(items []string) {
	for item := range slices.Chunk(items, 3) {
		e := &session.Entry{Message: c.message(item[len(item)-1])}
		e.At, e.Seq, e.Chunk = parseEntry(item[0])
		c.effects.Appended, c.Inbox = append(c.effects.Appended, e), append(c.Inbox, e.Seq)
		c.Bytes, c.Tenant, c.HasChild = c.Bytes+int64(proto.Size(e.Message)), cmp.Or(e.Tenant, c.Tenant), c.HasChild || e.Parent != nil
		if mode := modes.Mode(e.Mode); mode == modes.Steer || mode == modes.Queue || mode == modes.SteerBacklog {
			c.Steering = append(c.Steering, e.Seq)
		}
	}
}

func (c *conversion) convertEvents(lines []string) {
	for _, line := range lines {
		e := parseEvent(tokens(line), c.extra.Base+c.Events)
		e.At = cmp.Or(e.At, c.LastEvent)
		c.effects.Chunks = append(c.effects.Chunks, &schema.Chunk{Previous: c.LastEvent, Events: []*schema.Event{e}})
		c.Events, c.FirstEvent, c.LastEvent = c.Events+1, cmp.Or(c.FirstEvent, e.At), e.At
	}
}

func write[K, V any](writes *[]session.Write[K, V], key K, value V) {
	*writes = append(*writes, session.Write[K, V]{Key: key, Value: value})
}

// convertRecords takes the fields "ID", "!ID" for a dead letter, and "#RUN" for a reply that several messages share.
func (c *conversion) convertRecords(items []string) {
	for field, value := range pairs(items) {
		if id, isLetter := strings.CutPrefix(field, "!"); isLetter {
			write(&c.effects.Letters, unescape(id), parseMessage(value))
			c.Dead++
			continue
		}
		r, flags := parseRecord(tokens(value))
		if strings.Contains(flags, "k") {
			c.Taken = append(c.Taken, r.Seq)
		}
		run, isShared := strings.CutPrefix(field, "#")
		if isShared {
			r.Run = parseRun(run)
		}
		if size := int64(proto.Size(r.Reply)); isShared || size > maxInlineReply {
			write(&c.effects.Replies, r.Run, r.Reply)
			c.keep(session.ReplyRecord(r.Run, size, r.Finished))
			r.Reply, r.ReplyBytes = nil, size
		}
		if !isShared {
			c.keep(unescape(field), r)
		}
	}
}

func (c *conversion) keep(id string, r *schema.Record) {
	write(&c.effects.Records, id, r)
	if r.Finished != 0 && !r.Dead {
		c.OldestRecord = min(cmp.Or(c.OldestRecord, r.Finished), r.Finished)
	}
}

// convertValues takes the fields "NAME", and "NAME ids" for the messages that a run has put into that value.
func (c *conversion) convertValues(items []string) {
	for field, value := range pairs(items) {
		name, isIDs := strings.CutSuffix(field, " ids")
		if t := tokens(value); !isIDs {
			write(&c.effects.Values, unescape(name), value)
			c.HasStore = true
		} else if c.run != nil && parseRun(t.next()) == c.run.id {
			if c.Saved == nil {
				c.Saved = map[string][]string{}
			}
			c.Saved[unescape(name)] = parseList(t.next())
		}
	}
}

func seqs(entries []string) (list []uint64) {
	for _, entry := range entries {
		_, seq, _ := parseEntry(entry)
		list = append(list, seq)
	}
	return list
}

// keys lists those of a Lua table.
func keys(table any) []string {
	filled, _ := table.(map[string]any)
	return slices.Sorted(maps.Keys(filled))
}

// except returns the seqs that are in none of some other lists.
func except(list []uint64, others ...[]uint64) []uint64 {
	excluded := slices.Concat(others...)
	slices.Sort(excluded)
	return slices.DeleteFunc(slices.Clone(list), func(seq uint64) bool {
		_, found := slices.BinarySearch(excluded, seq)
		return found
	})
}

// setOf returns seqs as the schema's sets have them.
func setOf(list []uint64) (set []uint64) {
	for _, seq := range slices.Sorted(slices.Values(list)) {
		if last := len(set) - 1; last > 0 && set[last] == seq-1 {
			set[last] = seq
		} else {
			set = append(set, seq, seq)
		}
	}
	return set
}

func (c *conversion) snapshot(isFirst bool) *schema.Snapshot {
	s := &schema.Snapshot{
		Since: c.at, Born: cmp.Or(c.born, c.accepted, c.Now()), Accepted: c.accepted, LastSeq: uint64(c.events), Log: c.logOf(),
		OldestRecord: c.OldestRecord, LastTenant: c.Tenant, Bytes: c.Bytes, DeadLetters: c.Dead, HasStore: c.HasStore,
		Front: seqs(parseList(c.front)), Folded: seqs(c.extra.Folded), Tells: seqs(c.extra.Tells), Override: overrideOf(c.extra.Override),
	}
	var members []uint64
	if c.run != nil {
		s.Run, members = c.runOf()
		s.LastFence = c.run.fence
		for _, child := range keys(c.extra.Run.Children) {
			t := tokens(child)
			s.Children = append(s.Children, &schema.Child{Session: t.text(), Id: t.text(), Run: s.Run.Id, Owner: s.Run.Lead.Owner})
		}
	}
	for _, orphan := range c.Orphans {
		t := tokens(orphan)
		s.Outgoing = append(s.Outgoing, &schema.Outgoing{Kind: session.ParentAborted, Session: t.text(), Id: t.text()})
	}
	backlog := except(c.Inbox, members, s.Front, s.Folded)
	s.Backlog, s.Steerable = setOf(backlog), setOf(except(c.Steering, members, s.Front, c.Taken))
	s.Unfinished, s.LastSeq = int64(len(members)+len(s.Front)+len(s.Folded)+len(backlog)), slices.Max(append(c.Inbox, s.LastSeq))
	if s.Unfinished > 0 {
		s.Lane, s.Tenant, s.Vital = c.lane, c.tenant, c.run != nil || c.HasChild
	}
	switch {
	case s.Unfinished == 0:
	case c.phase == "running":
		s.Phase = session.Running
	case c.phase == "ready" || c.phase == "reserved":
		s.Phase, s.First = session.Ready, isFirst || c.phase == "reserved"
	case c.phase == "retry":
		s.Phase, s.Since, s.Due = session.Retry, min(c.at, c.Now()), c.at
	default: // the timer also finds the lane of a session whose state was damaged
		s.Phase, s.Since, s.Due = session.Debounce, c.accepted, cmp.Or(c.at, c.Now())
	}
	s.Clock = cmp.Or(max(s.Since, s.Accepted), c.Now())
	return s
}

func (c *conversion) logOf() *schema.Log {
	log := &schema.Log{First: c.extra.Base, Next: c.extra.Base + c.Events, Oldest: c.FirstEvent, Last: c.LastEvent, Bytes: c.logged}
	log.Mark = min(c.extra.Mark, log.Next)
	if d := c.extra.Deltas; d != nil {
		log.Deltas = &schema.Deltas{From: d.From, To: min(d.To, log.Next), Latest: min(d.Ended, log.Next)}
		if d.Due != 0 {
			log.Deltas.Ended = max(d.Due-c.Retention().Deltas, 1)
		}
	}
	return log
}

// runOf also returns the messages whose final state the run decides.
func (c *conversion) runOf() (_ *schema.Run, members []uint64) {
	r, details := c.run, c.extra.Run
	turn, steers, copies := seqs(append([]string{r.entry}, details.Batch...)), seqs(details.Steers), seqs(keys(details.Copies))
	run := &schema.Run{
		Id: r.id, Attempt: int32(r.attempt), Failures: int32(r.failures), Fence: r.fence, Started: r.started, Kind: details.Kind,
		Lead: c.message(r.header), Turn: setOf(turn), Steers: steers, Copies: setOf(copies), Pinned: setOf(seqs(keys(details.Pinned))),
		Stop: details.Stop, Activity: details.Activity, Progress: max(details.Progress, c.progressed),
	}
	if c.phase == "running" {
		run.Holder = c.worker
	}
	if details.Preview != "" {
		run.Preview = rank(details.Preview)
	}
	if d := c.extra.Deltas; d != nil {
		run.FirstChunk = d.From
	}
	for name, ids := range c.Saved {
		run.Saved = append(run.Saved, &schema.Saved{Name: name, Ids: ids})
	}
	return run, append(turn, except(steers, copies)...)
}

func overrideOf(old map[string]string) *schema.QueueSettings {
	if len(old) == 0 {
		return nil
	}
	override := &schema.QueueSettings{Mode: old["mode"], Cap: number(old["cap"]), Drop: old["drop"]}
	if window, ok := old["window"]; ok {
		override.Debounce = new(number(window))
	}
	return override
}
