package store

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/transport"
)

// One read fetches at most so many entries, of about so many bytes, in so many ranges.
const (
	maxEntries     = 512
	maxEntryBytes  = 1 << 20
	maxEntryRanges = 16
	scanCount      = "64"
)

// A reader takes in the result of one read command.
type reader func(transport.Result)

func (h *handle) want(n *session.Needs) {
	if n == nil {
		return
	}
	w := &h.wanted
	w.Entries = n.Entries
	w.Records, w.Letters, w.Values = merged(w.Records, n.Records), merged(w.Letters, n.Letters), merged(w.Values, n.Values)
	w.Chunks, w.Scans = merged(w.Chunks, n.Chunks), merged(w.Scans, n.Scans)
	w.WholeInbox, w.Outbox, w.HasStore, w.Indexes = n.WholeInbox, w.Outbox || n.Outbox, w.HasStore || n.HasStore, w.Indexes || n.Indexes
}

func merged[T cmp.Ordered](list, more []T) []T {
	if len(more) == 0 {
		return list
	}
	list = append(list, more...)
	slices.Sort(list)
	return slices.Compact(list)
}

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func (h *handle) key(kind string) string { return h.caller.Shard.Prefix + kind + h.token }

// encodeRead asks whether the head is still as known, and for whatever the changes lack.
func (h *handle) encodeRead(call *transport.Call) {
	expected := "?"
	if h.known {
		expected = h.head.front()
	}
	call.Add("sessions.read", expected)
	if h.isReserving() {
		call.Extend("reserve")
	}
	h.reads = h.reads[:0]
	if h.known && !h.lacking {
		return
	}
	read := func(r reader, words ...string) {
		call.Add(words...)
		h.reads = append(h.reads, r)
	}
	h.readEntries(read)
	h.readRecords(read)
	h.readLog(read)
	h.readRest(read)
}

// ingest takes in the answer to a read, and reports whether the head is now known to be current.
func (h *handle) ingest(a transport.Answer) bool {
	results := a.Results
	switch a.Line {
	case "later":
		return false
	case "moved":
		if h.known {
			h.conflicts++
		}
		if h.replaceHead(results); !h.known {
			return false
		}
		results = results[1:]
	}
	for i, result := range results {
		h.reads[i](result)
		h.stepped = false
	}
	if a.Line == "moved" {
		h.loaded.Indexes = nil // they were asked about the last head's place
		// So were the entries. If the session has been made again since, one that is missing may be yet to come.
		maps.DeleteFunc(h.loaded.Entries, func(_ uint64, e *session.Entry) bool { return e.Lost })
	}
	return true
}

// addEntries takes in items that each end in a stamp and a message.
func (h *handle) addEntries(items []string, width int) {
	for ; len(items) >= width; items = items[width:] {
		h.addEntry(items[width-2], items[width-1])
	}
}

func (h *handle) addEntry(stamp, message string) {
	e := &session.Entry{Message: &schema.Message{}, Size: len(message)}
	e.At, e.Seq, e.Chunk = parseStamp(stamp)
	if decode(message, e.Message) != nil {
		e.Message, e.Lost = &schema.Message{}, true
	}
	put(&h.loaded.Entries, e.Seq, e)
}

func (h *handle) readEntries(read func(reader, ...string)) {
	if h.wanted.WholeInbox {
		last := uint64(0)
		for seq := range h.loaded.Entries {
			last = max(last, seq)
		}
		read(func(r transport.Result) {
			before := len(h.loaded.Entries)
			h.addEntries(r.Items, 3)
			h.loaded.WholeInbox = len(h.loaded.Entries) == before
		}, "XRANGE", h.key("inbox:"), itoa(last+1), "+", "COUNT", "16")
	}
	missing := merged(nil, h.wanted.Entries)
	missing = missing[:min(len(missing), maxEntries, max(maxEntryBytes/h.head.meanSize(), 1))]
	for range maxEntryRanges {
		if len(missing) == 0 {
			break
		}
		count := 1
		for count < len(missing) && missing[count] == missing[count-1]+1 {
			count++
		}
		seqs := missing[:count]
		missing = missing[count:]
		read(func(r transport.Result) {
			for _, seq := range seqs {
				put(&h.loaded.Entries, seq, &session.Entry{Message: &schema.Message{}, Seq: seq, Lost: true})
			}
			h.addEntries(r.Items, 3)
			h.wanted.Entries = nil // only now: after a lost reply they must be asked for again
		}, "XRANGE", h.key("inbox:"), itoa(seqs[0]), itoa(seqs[count-1]))
	}
}

func (h *handle) readRecords(read func(reader, ...string)) {
	for ids := range slices.Chunk(h.wanted.Records, transport.MaxWords-2) {
		ids = slices.Clone(ids)
		read(func(r transport.Result) {
			for i, id := range ids {
				put(&h.loaded.Records, id, nil)
				if r.Err == nil {
					h.loaded.Records[id] = decodeRecord(r.Items[i])
				}
			}
			h.loaded.Err = cmp.Or(h.loaded.Err, r.Err)
		}, append([]string{"HMGET", h.key("records:")}, ids...)...)
	}
	for _, cursor := range h.wanted.Scans {
		read(func(r transport.Result) {
			scan := &session.Scan{Next: parseCursor(r.First()), Damaged: isWrongType(r.Err)}
			for i := 1; i+1 < len(r.Items); i += 2 {
				put(&scan.Records, r.Items[i], decodeRecord(r.Items[i+1]))
			}
			put(&h.loaded.Scans, cursor, scan)
		}, "HSCAN", h.key("records:"), formatCursor(cursor), "COUNT", scanCount)
	}
	for _, id := range h.wanted.Letters {
		read(func(r transport.Result) {
			m := &schema.Message{}
			if r.First() == "" || decode(r.First(), m) != nil {
				m = nil
			}
			put(&h.loaded.Letters, id, m)
		}, "HGET", h.key("payloads:"), letterField(id))
	}
}

func isWrongType(err error) bool { return err != nil && strings.Contains(err.Error(), "WRONGTYPE") }

func (h *handle) readLog(read func(reader, ...string)) {
	covered := uint64(0)
	for _, first := range h.wanted.Chunks {
		if first < covered {
			continue
		}
		covered = first + session.ChunkPage
		read(func(r transport.Result) {
			// A log that has been trimmed or damaged lacks the first chunks, so the items are counted from the last.
			end := min(first+session.ChunkPage, h.head.nextChunk())
			for number := first; number < end; number++ {
				var chunk *schema.Chunk
				if at := len(r.Items) - int(end-number); at >= 0 {
					if chunk = (&schema.Chunk{}); decode(r.Items[at], chunk) != nil {
						chunk = nil
					}
				}
				put(&h.loaded.Chunks, number, chunk)
			}
		}, "+sessions.read_log", itoa(first), itoa(session.ChunkPage))
	}
}

func (h *handle) readRest(read func(reader, ...string)) {
	prefix := h.caller.Shard.Prefix
	for _, name := range h.wanted.Values {
		read(func(r transport.Result) {
			put(&h.loaded.Values, name, r.First())
			h.loaded.Err = cmp.Or(h.loaded.Err, r.Err)
		}, "HGET", h.key("store:"), name)
	}
	if h.wanted.HasStore {
		read(func(r transport.Result) { h.loaded.HasStore = new(r.First() == "1") }, "EXISTS", h.key("store:"))
	}
	if h.wanted.Outbox {
		var parcels []session.Parcel
		for _, index := range []string{"pending", "aside"} {
			read(func(r transport.Result) {
				for _, member := range r.Items {
					_, parcel := parsePlace(member)
					parcels = append(parcels, parcel)
				}
				h.loaded.Outbox = &parcels
			}, "ZRANGEBYLEX", prefix+index, "["+h.token+" ", "("+h.token+"!", "LIMIT", "0", itoa(session.OutboxPage))
		}
	}
	if h.wanted.Indexes {
		found := &session.Indexes{}
		read(func(r transport.Result) { found.Holder, h.loaded.Indexes = r.First(), found }, "HGET", prefix+"locks", h.token)
		read(func(r transport.Result) { found.HolderListed = r.First() != "" }, "ZSCORE", prefix+"workers", h.head.holder())
		read(func(r transport.Result) { found.Timed = r.First() != "" }, "ZSCORE", prefix+"timers", h.token)
		read(func(r transport.Result) { found.Queued = r.First() != "" }, "+queues.has", h.place.lane, h.place.queue, h.place.ticket+h.token)
	}
}
