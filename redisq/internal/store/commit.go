package store

import (
	"strconv"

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
	effects session.Effects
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
	e := &c.effects
	c.head, c.place = h.nextHead(e)
	h.pending = c

	call.Add("sessions.commit", h.head.front(), string(c.head), tally(e), flag(h.isReserving()))
	for _, entry := range e.Appended {
		call.Extend(itoa(entry.Seq), newStamp(entry), encode(entry.Message))
	}
	h.writeDrops(call, e)
	h.writeInbox(call, e)
	h.writeRecords(call, e)
	h.writeLog(call, e)
	h.writeOutbox(call, e)
	h.writeSchedule(call, c)
	for _, change := range h.active {
		if change.Refill != nil {
			call.Add("+claims.refill", escape(change.Refill()))
		}
	}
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
	}
}

// tally writes changes to counters as lua/counters.lua reads them.
func tally(e *session.Effects) string {
	line := make([]byte, 0, 64)
	count := func(hash string, counts []session.Write[string, int]) {
		for _, c := range counts {
			line = append(append(append(line, hash...), escape(c.Key)...), '/')
			line = append(strconv.AppendInt(line, int64(c.Value), 10), ';')
		}
	}
	count("totals/", e.Totals)
	count("depths/", e.Depths)
	return string(line)
}

// writeDrops deletes whole keys. Redis frees large ones in the background.
func (h *handle) writeDrops(call *transport.Call, e *session.Effects) {
	var keys []string
	drop := func(kind string, wanted bool) {
		if wanted || e.Forget {
			keys = append(keys, h.key(kind))
		}
	}
	drop("inbox:", e.ClearInbox)
	drop("log:", e.DropLog)
	drop("records:", e.DropRecords)
	drop("payloads:", e.DropPayloads)
	drop("store:", e.DropStore)
	if len(keys) > 0 {
		call.Add("UNLINK")
		call.Extend(keys...)
	}
}

func (h *handle) writeInbox(call *transport.Call, e *session.Effects) {
	if !e.ClearInbox && len(e.Removed) > 0 {
		seqs := make([]string, len(e.Removed))
		for i, seq := range e.Removed {
			seqs[i] = itoa(seq)
		}
		call.AddEach("XDEL", h.key("inbox:"), seqs)
	}
	if s := h.state; len(e.Appended) == 1 && s.Unfinished == 1 && s.Bytes <= 2048 {
		call.Add("+sessions.compact", escape(s.Lane))
	}
}

// writeHash sets and deletes fields, in their order. An empty value deletes.
func writeHash[K, V any](call *transport.Call, h *handle, kind string, writes []session.Write[K, V], field func(K, V) (string, string)) {
	last, words := "", 0
	for _, w := range writes {
		name, value := field(w.Key, w.Value)
		command := "HSET"
		if value == "" {
			command = "HDEL"
		}
		if command != last || words+2 > transport.MaxWords {
			call.Add(command, h.key(kind))
			last, words = command, 2
		}
		if call.Extend(name); value != "" {
			call.Extend(value)
		}
		words += 2
	}
}

func (h *handle) writeRecords(call *transport.Call, e *session.Effects) {
	writeHash(call, h, "records:", e.Records, recordField)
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

func (h *handle) writeLog(call *transport.Call, e *session.Effects) {
	if len(e.Chunks)+len(e.Rewritten) == 0 && !e.TrimLog && !e.DropLog {
		return
	}
	key, log := h.key("log:"), h.state.Log
	chunks := make([]string, len(e.Chunks))
	for i, chunk := range e.Chunks {
		chunks[i] = encode(chunk)
	}
	call.AddEach("RPUSH", key, chunks)
	for _, w := range e.Rewritten {
		call.Add("LSET", key, itoa(int64(w.Key)-int64(log.Next)), encode(w.Value))
	}
	if e.TrimLog && log.First == log.Next {
		call.Add("UNLINK", key)
	} else if e.TrimLog {
		call.Add("LTRIM", key, itoa(int64(log.First)-int64(log.Next)), "-1")
	}
	call.Changed = append(append(call.Changed, h.token...), ' ')
}

func (h *handle) writeSchedule(call *transport.Call, c *commit) {
	s, e, prefix := h.state, &c.effects, h.caller.Shard.Prefix
	if c.place != h.place {
		if old := h.place; old.ticket != "" && !e.Reindex {
			call.Add("+queues.remove", old.lane, old.queue, old.ticket+h.token)
		}
		if next := c.place; next.ticket != "" {
			call.Add("+queues.add", next.lane, next.queue, next.ticket+h.token)
		}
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
