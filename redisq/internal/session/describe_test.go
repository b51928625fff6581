package session_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/session"
)

// maxListed is how many things are shown in full.
const maxListed = 8

func words(parts ...string) string {
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func list(ids []string) string {
	if len(ids) > maxListed {
		return fmt.Sprintf("[%s to %s, %d in all]", ids[0], ids[len(ids)-1], len(ids))
	}
	return fmt.Sprint(ids)
}

func shorten(lines []string) []string {
	if len(lines) > maxListed {
		return []string{lines[0], fmt.Sprintf("(%d more)", len(lines)-2), lines[len(lines)-1]}
	}
	return lines
}

func outcome(state, reason string) string { return words(state, when(reason != "", "("+reason+")")) }

func describeRecord(r *schema.Record) string {
	if r == nil {
		return "unknown"
	}
	return words(outcome(r.State, r.Reason), when(r.Summarized, "summarized"), when(r.Dead, "dead letter"),
		when(r.Reply != nil, fmt.Sprintf("with the reply %q", strings.Join(r.Reply.GetSegments(), ""))))
}

func describeEvent(e *schema.Event) string {
	return words("event:", e.Type, when(len(e.Ids) > 0, list(e.Ids)), when(e.Text != "", fmt.Sprintf("%q", e.Text)),
		outcome(e.State, e.Reason), when(e.Attempt > 1, fmt.Sprint("attempt ", e.Attempt)))
}

func describeLog(page session.EventPage) string {
	var lines []string
	for _, e := range page.Events {
		lines = append(lines, describeEvent(e.Event))
	}
	return strings.Join(lines, "\n")
}

// describe shows a commit's effects, and the session after it.
func (m *memory) describe(e session.Effects) string {
	var events, deliveries []string
	for _, chunk := range e.Chunks {
		for _, event := range chunk.Events {
			events = append(events, describeEvent(event))
		}
	}
	for _, p := range e.Deliveries {
		d := p.Delivery
		deliveries = append(deliveries, words("to "+p.Destination+":", d.Kind, list(d.Ids), outcome(d.State, d.Reason)))
	}
	if len(e.Purged) > 0 {
		deliveries = append(deliveries, fmt.Sprint("purged from the outbox: ", len(e.Purged)))
	}
	phase := m.describePhase()
	if e.Forget {
		phase = fmt.Sprintf("forgotten, with %d records, %d entries and %d chunks left", len(m.records), len(m.entries), len(m.chunks))
	}
	return strings.Join(slices.Concat(shorten(events), shorten(deliveries), []string{"=> " + phase}), "\n")
}

func (m *memory) describePhase() string {
	s := m.snapshot
	parts := []string{words(cmp.Or(s.Phase, "idle"), when(s.First && s.Phase == session.Ready, "and first in its lane"))}
	add := func(name string, seqs []uint64) {
		var ids []string
		for _, seq := range seqs {
			ids = append(ids, m.entries[seq].Id)
		}
		if len(ids) > 0 {
			parts = append(parts, name+" "+list(ids))
		}
	}
	if run := s.Run; run != nil {
		add(words(run.Kind, "turn"), expand(run.Turn))
		add("steers", run.Steers)
		if run.Stop != "" {
			parts = append(parts, outcome("told to stop", run.Stop))
		}
	}
	add("next", s.Front)
	add("folded", s.Folded)
	add("waiting", expand(s.Backlog))
	for _, ending := range s.Endings {
		add("to be written down", expand(ending.Seqs))
	}
	if s.Timer != 0 {
		parts = append(parts, fmt.Sprint("timer in ", time.Duration(s.Timer-m.now)*time.Millisecond))
	}
	return strings.Join(parts, "; ")
}

// expand lists a set, which is stored as pairs of a first and a last seq.
func expand(set []uint64) (seqs []uint64) {
	for pair := range slices.Chunk(set, 2) {
		for seq := pair[0]; seq <= pair[1]; seq++ {
			seqs = append(seqs, seq)
		}
	}
	return seqs
}
