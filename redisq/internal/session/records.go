package session

import (
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/laneq/laneq/redisq/internal/schema"
)

// Status returns what is known of an id, or nil. The record must not be changed.
func (s *Session) Status(id string) *schema.Record {
	r := s.record(id)
	if r == nil {
		return nil
	}
	if r.State == Waiting {
		r = s.progress(r)
	}
	if s.isErased(r) {
		r = bare(r)
	}
	if s.hasExpired(r) {
		return nil
	}
	return r
}

// progress works out where the message of a waiting record has got to.
func (s *Session) progress(r *schema.Record) *schema.Record {
	switch {
	case s.isMember(r.Seq):
		summarized := s.Run.Kind == TurnSummary && set(s.Run.Turn).has(r.Seq)
		return concluded(r, &schema.Record{State: InRun, Run: s.Run.Id, Attempt: s.Run.Attempt, Summarized: summarized})
	case s.isWaiting(r.Seq):
		return concluded(r, &schema.Record{State: Waiting, Summarized: slices.Contains(s.Folded, r.Seq)})
	}
	for _, ending := range s.Endings {
		if set(ending.Seqs).has(r.Seq) {
			return concluded(r, ending.Outcome)
		}
	}
	return concluded(r, &schema.Record{State: Failed, Reason: reasonUnreadable, Finished: r.Accepted})
}

// concluded joins what a record says of a message's arrival with an outcome.
func concluded(r, outcome *schema.Record) *schema.Record {
	return &schema.Record{
		Mode: r.Mode, Seq: r.Seq, Accepted: r.Accepted, Chunk: r.Chunk, Task: r.Task,
		State: outcome.State, Finished: outcome.Finished, Run: outcome.Run, Attempt: outcome.Attempt, Reason: outcome.Reason,
		Summarized: outcome.Summarized, Dead: outcome.Dead, Reply: outcome.Reply, ReplyBytes: outcome.ReplyBytes,
	}
}

func canExpire(r *schema.Record) bool { return r.Finished != 0 && !r.Dead }

func (s *Session) hasExpired(r *schema.Record) bool {
	return canExpire(r) && r.Finished+s.Retention.Messages <= s.Clock
}

func (s *Session) putRecord(id string, r *schema.Record) {
	write(&s.effects.Records, id, r)
	if r != nil && canExpire(r) {
		s.OldestRecord = earlier(s.OldestRecord, r.Finished)
	}
}

// putFinal takes an id for something that never was in the inbox.
func (s *Session) putFinal(id string, r *schema.Record) {
	s.freeID(id)
	s.changed, r.Accepted, r.Finished = true, s.Clock, s.Clock
	s.putRecord(id, r)
}

// freeID unlists what an id stood for until it expired, or was sent again.
func (s *Session) freeID(id string) {
	if r := s.record(id); r != nil {
		s.unindex(id, r)
	}
}

func (s *Session) unindex(id string, r *schema.Record) {
	if r.Task != nil {
		write(&s.effects.Tasks, id, 0)
	}
	if r.Dead {
		s.DeadLetters = max(s.DeadLetters-1, 0)
		write(&s.effects.Letters, id, nil)
	}
}

// replyPrefix starts the id of the record that lets a reply expire. It is not UTF-8, so no message has it.
const replyPrefix = "\xff"

func (s *Session) storeReply(run int64, reply *schema.Reply, size int64) {
	write(&s.effects.Replies, run, reply)
	s.putRecord(ReplyRecord(run, size, s.Clock))
}

// ReplyRecord returns the id and the record that go with a reply which is stored apart.
func ReplyRecord(run, size, finished int64) (string, *schema.Record) {
	return replyPrefix + strconv.FormatInt(run, 10), &schema.Record{Run: run, ReplyBytes: size, Accepted: finished, Finished: finished}
}

func (s *Session) deleteRecord(id string, r *schema.Record) {
	s.unindex(id, r)
	s.putRecord(id, nil)
	if strings.HasPrefix(id, replyPrefix) {
		write(&s.effects.Replies, r.Run, nil)
	}
}

// DeadLetter returns a failed message and its record, or nil.
func (s *Session) DeadLetter(id string) (*schema.Message, *schema.Record) {
	m, _ := lookUp(s.loaded.Letters, id, &s.needs.Letters)
	if r := s.Status(id); m != nil && r.GetDead() {
		return m, r
	}
	return nil, nil
}

// Resend takes in a dead letter again under its id. If it is refused, it stays a dead letter.
func (s *Session) Resend(a Arrival) Receipt {
	if !s.record(a.Message.Id).GetDead() {
		return Receipt{Refusal: NoSuchLetter}
	}
	return s.admit(a)
}

// Purge erases a dead letter's content, and reports whether there was one. Its record then expires like any other.
func (s *Session) Purge(id string) bool {
	r := s.record(id)
	if !r.GetDead() {
		return false
	}
	kept := proto.CloneOf(r)
	s.changed, kept.Dead = true, false
	s.unindex(id, &schema.Record{Dead: true})
	s.putRecord(id, kept)
	return true
}
