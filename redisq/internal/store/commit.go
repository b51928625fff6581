package store

import (
	"slices"
	"strconv"

	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/transport"
)

// firstQueue is the ready queue that a lane serves before its tenants'.
const firstQueue = "!"

// A place is a session's entry in a ready queue. It is zero for a session that has none.
type place struct{ lane, queue, ticket string }

// placeOf returns where a head is queued. An append changes neither its lane nor its tenant.
func placeOf(h head, s *session.Session, first bool) place {
	if h.field(atStatus) != statusReady {
		return place{}
	}
	p := place{lane: escape(s.Lane), queue: escape(s.Tenant), ticket: h.tag()}
	if first {
		p.queue = firstQueue
	}
	return p
}

// A commit is what a handle will know once Redis has taken it.
type commit struct {
	head    head
	place   place
	effects *session.Effects
}

// nextHead returns the head and the place that go with the state's phase. A session that stays in its queue keeps its turn there.
func (h *handle) nextHead(e *session.Effects) (head, place) {
	s := h.state
	if e.Forget {
		return "", place{}
	}
	status, access, tag, next := byte(statusWaiting), byte(accessClosed), noTag, place{}
	if s.TakesPlainArrivals() {
		access = accessOpen
	}
	switch s.Phase {
	case session.Idle:
		status = statusIdle
	case session.Running:
		status, tag = statusHeld, s.Run.Holder
	case session.Ready:
		next = place{lane: escape(s.Lane), queue: escape(s.Tenant), ticket: h.place.ticket}
		if s.First {
			next.queue = firstQueue
		}
		if next != h.place || e.Reindex || (next.ticket[0] == vitalMark) != s.Vital {
			next.ticket = newTicket(s.Clock, s.Vital)
		}
		status, tag = statusReady, next.ticket
	}
	return newHead(s.Snapshot, status, access, tag), next
}

// encodeCommit adds the commit, and after it the commands that Redis runs only if it takes the commit.
func (h *handle) encodeCommit(call *transport.Call) {
	c := &commit{effects: h.state.Commit()}
	e := c.effects
	c.head, c.place = h.nextHead(e)
	h.pending = c

	var removed, id, record, chunk string
	records, seqs, chunks := e.Records, e.Removed, e.Chunks
	if e.ClearInbox || e.Forget {
		removed, seqs = "*", nil
	} else if len(seqs) > 0 {
		removed, seqs = itoa(seqs[0]), seqs[1:]
	}
	if len(records) > 0 && records[0].Value != nil && !e.DropRecords {
		id, record, records = records[0].Key, encode(records[0].Value), records[1:]
	}
	if len(chunks) > 0 && !e.DropLog {
		chunk, chunks = encode(chunks[0]), chunks[1:]
	}
	call.Add("sessions.commit", h.head.front(), string(c.head), h.commitTerms(c), removed, id, record, chunk)
	for _, entry := range e.Appended {
		call.Extend(itoa(entry.Seq), newStamp(entry), encode(entry.Message))
	}
	h.writeDrops(call, e)
	h.writeInbox(call, e, seqs)
	h.writeRecords(call, e, records)
	h.writeLog(call, e, chunks)
	h.writeOutbox(call, e)
	h.writeSchedule(call, c)
}

func (h *handle) committed(c *commit) {
	h.head, h.place, h.born = c.head, c.place, h.state.Born
	for _, entry := range c.effects.Appended {
		put(&h.loaded.Entries, entry.Seq, entry)
	}
	for _, seq := range c.effects.Removed {
		delete(h.loaded.Entries, seq)
	}
	if c.effects.Forget {
		h.state, h.loaded.Entries = nil, nil
	} else {
		h.state.Committed()
		h.caller.backlogs.keep(h)
	}
}

// commitTerms writes what most commits of a batch have in common, as lua/sessions.lua and lua/counters.lua read it.
func (h *handle) commitTerms(c *commit) string {
	line := append(append(h.caller.scratch[:0], flag(h.isReserving())...), ' ')
	for _, change := range h.active {
		if change.Refilled = change.Refill != nil && len(line) == 2; change.Refilled {
			line = append(line, escape(change.Refill())...)
		}
	}
	var joins place
	if c.place != h.place {
		joins = c.place
	}
	line = append(append(append(append(append(line, ' '), joins.lane...), ' '), joins.queue...), ' ')
	count := func(hash string, counts []session.Write[string, int]) {
		for _, c := range counts {
			if c.Key == "" {
				continue // the lane of a lost message may be unknown
			}
			line = append(append(append(line, hash...), escape(c.Key)...), ' ')
			line = append(strconv.AppendInt(line, int64(c.Value), 10), ' ')
		}
	}
	count("totals ", c.effects.Totals)
	count("depths ", c.effects.Depths)
	if h.caller.scratch = line; h.caller.lastTerms != string(line) {
		h.caller.lastTerms = string(line)
	}
	return h.caller.lastTerms
}

// writeDrops deletes whole keys. Redis frees large ones in the background.
func (h *handle) writeDrops(call *transport.Call, e *session.Effects) {
	var keys []string
	drop := func(kind string, wanted bool) {
		if wanted || e.Forget {
			keys = append(keys, h.key(kind))
		}
	}
	drop("log:", e.DropLog)
	drop("records:", e.DropRecords)
	drop("payloads:", e.DropPayloads)
	drop("store:", e.DropStore)
	if len(keys) > 0 {
		call.Add("UNLINK")
		call.Extend(keys...)
	}
}

func (h *handle) writeInbox(call *transport.Call, e *session.Effects, removed []uint64) {
	for seqs := range slices.Chunk(removed, transport.MaxWords-2) {
		call.Add("XDEL", h.key("inbox:"))
		for _, seq := range seqs {
			call.Extend(itoa(seq))
		}
	}
	if s := h.state; len(e.Appended) == 1 && s.Unfinished == 1 && s.Bytes <= 2048 {
		call.Add("+sessions.compact", escape(s.Lane), h.key("inbox:"))
	}
}

// writeHash sets and deletes fields, in their order. An empty value deletes.
func writeHash[K, V any](call *transport.Call, h *handle, kind string, writes []session.Write[K, V], field func(K, V) (string, string)) {
	last := ""
	for _, w := range writes {
		name, value := field(w.Key, w.Value)
		command := "HSET"
		if value == "" {
			command = "HDEL"
		}
		if command != last || !call.HasRoomFor(2) {
			call.Add(command, h.key(kind))
			last = command
		}
		if call.Extend(name); value != "" {
			call.Extend(value)
		}
	}
}

func (h *handle) writeRecords(call *transport.Call, e *session.Effects, records []session.Write[string, *schema.Record]) {
	writeHash(call, h, "records:", records, recordField)
	writeHash(call, h, "payloads:", e.Letters, deadLetterField)
	writeHash(call, h, "payloads:", e.Replies, sharedReplyField)
	writeHash(call, h, "store:", e.Values, func(name, value string) (string, string) { return name, value })
	prefix := h.caller.Shard.Prefix
	for _, letter := range e.Letters {
		at := h.state.Clock
		if letter.Value == nil {
			at = 0
		}
		writeScore(call, prefix+"dead", h.token+" "+escape(letter.Key), at)
	}
	for _, task := range e.Tasks {
		writeScore(call, prefix+"tasks", h.token+" "+escape(task.Key), task.Value)
	}
	for _, id := range e.Ended {
		call.Ended = append(append(append(append(call.Ended, h.token...), ' '), escape(id)...), ' ')
	}
}

// writeScore takes zero for removal.
func writeScore(call *transport.Call, key, member string, score int64) {
	if score == 0 {
		call.Add("ZREM", key, member)
	} else {
		call.Add("ZADD", key, itoa(score), member)
	}
}

func (h *handle) writeLog(call *transport.Call, e *session.Effects, chunks []*schema.Chunk) {
	log := h.state.Log
	for _, chunk := range chunks {
		call.Add("RPUSH", h.key("log:"), encode(chunk))
	}
	for _, w := range e.Rewritten {
		call.Add("LSET", h.key("log:"), itoa(int64(w.Key)-int64(log.Next)), encode(w.Value))
	}
	if e.TrimLog && log.First == log.Next {
		call.Add("UNLINK", h.key("log:"))
	} else if e.TrimLog {
		call.Add("LTRIM", h.key("log:"), itoa(int64(log.First)-int64(log.Next)), "-1")
	}
	if len(e.Chunks) > 0 || e.DropLog {
		call.Changed = append(append(call.Changed, h.token...), ' ')
	}
}

func (h *handle) writeSchedule(call *transport.Call, c *commit) {
	s, e, prefix := h.state, c.effects, h.caller.Shard.Prefix
	if old := h.place; old != c.place && old.ticket != "" && !e.Reindex {
		call.Add("+queues.remove", old.lane, old.queue, old.ticket+h.token)
	}
	if e.Reindex {
		call.Add("+session_lock.reindex", h.token, c.head.holder())
	}
	if e.BookTimer {
		writeScore(call, prefix+"timers", h.token, s.Timer)
	}
	if e.Sooner {
		call.Notices = append(call.Notices, "due "+itoa(max(s.Timer-s.Clock, 0))+"\n"...)
	}
	if e.BookExpiry {
		writeScore(call, prefix+"expiry", h.token, s.Expiry)
	}
}
