package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/transport"
)

// ErrOvertaken says that an import's guard did not hold, and that it changed nothing. An earlier try of it may have.
var ErrOvertaken = errors.New("the shard has changed since it was read")

// ReadAnyFormat runs groups of read commands, whatever the ledger says. Once the replies are large it leaves out the
// remaining groups, but never the first. A key of the wrong type reads as empty.
func (s *Shard) ReadAnyFormat(ctx context.Context, groups ...[][]string) (results [][]transport.Result, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	c := s.newCaller(kindSetup, kindSetup, s.store.options.CallTimeout)
	var waits []func() transport.Answer
	for _, commands := range groups {
		waits = append(waits, c.Start(ctx, &transport.Script{Commands: append([][]string{{"call.read"}}, commands...)}))
	}
	go c.Run(ctx) //nolint:errcheck // only a worker's caller can be fenced
	for _, wait := range waits {
		a := wait()
		if a.Err != nil || a.Line == "later" {
			return results, a.Err
		}
		for _, result := range a.Results {
			if result.Err != nil && !isWrongType(result.Err) {
				return nil, result.Err
			}
		}
		results = append(results, a.Results)
	}
	return results, nil
}

// An Import is one atomic step that writes data of another format into a shard. Redis takes it even when out of memory.
type Import struct {
	transport.Call
	shard *Shard
}

// NewImport begins a step that applies only if a field of the ledger is as expected.
func (s *Shard) NewImport(field, expected string) *Import {
	im := &Import{shard: s}
	im.Add("setup.guard", field, expected)
	return im
}

// Commit runs the step, and waits for a replica if there is one.
func (im *Import) Commit(ctx context.Context) error {
	op, words := &transport.Script{}, im.Words
	for _, length := range im.Shape {
		op.And(words[:length]...)
		words = words[length:]
	}
	a := im.shard.setupCall(ctx, op)
	if failure, failed := strings.CutPrefix(a.Line, "damaged "); failed {
		return fmt.Errorf("redis: %s", failure)
	} else if a.Line == "moved" {
		return ErrOvertaken
	}
	return a.Err
}

// Format marks the shard as being in this format.
func (im *Import) Format() { im.Add("HSET", im.shard.Ledger, "format", im.shard.store.format) }

// Settings stores the fleet's settings.
func (im *Import) Settings(settings *schema.Settings) {
	im.Add("HSET", im.shard.Ledger, "settings_version", newVersion(), "settings", encode(settings))
}

// Semaphore stores a lane's semaphore, as locks/lua/semaphore.lua describes it.
func (im *Import) Semaphore(lane string, json []byte) {
	im.Add("HSET", im.shard.Prefix+"semaphores", escape(lane), string(json))
}

// Total sets one of the shard's counters.
func (im *Import) Total(name string, count int64) {
	im.Add("HSET", im.shard.Prefix+"totals", escape(name), itoa(count))
}

// Worker lists a worker that will never call again, so that what it holds is recovered at a deadline.
func (im *Import) Worker(token string, deadline int64) {
	im.Add("ZADD", im.shard.Prefix+"workers", itoa(deadline), token)
}

// Index takes over a key that is laid out as the index "dead" or "tasks" is.
func (im *Import) Index(name, key string) { im.Add("RENAME", key, im.shard.Prefix+name) }

// Contents adds to a session's inbox, log, records and store.
func (im *Import) Contents(name string, e *session.Effects) {
	h, call := im.handle(name), &im.Call
	for _, entry := range e.Appended {
		im.Add("XADD", h.key("inbox:"), itoa(entry.Seq), newStamp(entry), encode(entry.Message))
		im.Add("HINCRBY", im.shard.Prefix+"depths", escape(entry.Lane), "1")
	}
	for _, chunk := range e.Chunks {
		im.Add("RPUSH", h.key("log:"), encode(chunk))
	}
	writeHash(call, h, "records:", e.Records, recordField)
	writeHash(call, h, "payloads:", e.Letters, deadLetterField)
	writeHash(call, h, "payloads:", e.Replies, sharedReplyField)
	writeHash(call, h, "store:", e.Values, func(name, value string) (string, string) { return name, value })
}

// Head completes a session whose contents are stored, and enters it in the indexes. A ready one joins the end of its queue.
func (im *Import) Head(name string, snapshot *schema.Snapshot) {
	h := im.handle(name)
	h.state = session.Open(session.Stored{Snapshot: snapshot}, &h.loaded, im.shard.retention())
	c := &commit{effects: h.state.Commit()}
	c.effects.Reindex = snapshot.Phase == session.Running
	if c.head, c.place = h.nextHead(c.effects); c.head == "" {
		return
	}
	im.Add("HSET", im.shard.Prefix+"heads", h.token, string(c.head))
	h.writeSchedule(&im.Call, c)
	if p := c.place; p.ticket != "" {
		im.Add("+queues.add", p.lane, p.queue, p.ticket+h.token)
	}
	if snapshot.Unfinished > 0 && snapshot.Bytes <= 2048 { // see sessions.compact
		im.Add("COPY", h.key("inbox:"), im.shard.Prefix+"scratch", "REPLACE")
		im.Add("COPY", im.shard.Prefix+"scratch", h.key("inbox:"), "REPLACE")
		im.Add("DEL", im.shard.Prefix+"scratch")
	}
}

func (im *Import) handle(name string) *handle {
	return &handle{caller: im.shard.Controls, token: escape(name)}
}

// Delivery stores an entry of the outbox. It is not tried until [Import.Due] has named its session.
func (im *Import) Delivery(d *Delivery) {
	s, index := im.shard, "pending"
	place, id := s.place(escape(d.Session), d.Parcel)
	im.Add("HSET", s.Prefix+"outbox", id, appendEncoded([]byte(place+"\n"), d.Delivery))
	if d.Attempts > 0 {
		im.Extend("attempts "+id, itoa(d.Attempts), "trouble "+id, encode(d.Trouble))
	}
	if d.Trouble.SetAside {
		index = "aside"
	}
	im.Add("ZADD", s.Prefix+index, "0", place)
}

// Memo stores what a receiver last returned for a run.
func (im *Import) Memo(run int64, memo string) {
	im.Add("HSET", im.shard.Prefix+"outbox", "memo "+itoa(run), memo)
}

// Due sets when a session's next delivery to a destination is tried.
func (im *Import) Due(name, destination string, at int64) {
	im.Add("ZADD", im.shard.Prefix+"due:"+escape(destination), itoa(at), escape(name))
}

// Retention returns the fleet's, or the default.
func (s *Shard) Retention() *schema.Retention { return s.retention() }
