package openai

import (
	"math/bits"
	"slices"

	"github.com/laneq/laneq/runtimes/internal/reason"
)

// This file holds the rule for a conversation that the server refuses: ask again with other views of
// it, the fullest first, and go on with the first that it accepts. A view only marks messages and
// deletes none. The refusal may have been a passing one, so later runs try the whole again.

const (
	refusedResult  = "[This result was removed because the model's server refused it.]"
	refusedMessage = "[This message was removed because the model's server refused it.]"

	// overflowRespite is how many runs pass before a conversation that was too long is tried again. It is a power of two.
	overflowRespite = 8
)

// fallbacks returns the views to try. The code only puts the likeliest first, so no wording has to be known.
func (c conversation) fallbacks(code reason.Code) []conversation {
	// A new cause may be all that failed the first retrial, and the last fallback's omissions needless.
	retrial := c.runsSinceFallback == 1 && c.messages[0].Shown.Omitted
	c.runsSinceFallback = 0
	if code == reason.ContextOverflow {
		c.runsSinceFallback = overflowRespite
	}
	var restored []conversation
	if retrial {
		restored = c.with(0, c.start, func(m *message) { m.Shown.Omitted = false }).withholdingUnproven()
	}
	var (
		retold   = []conversation{c.retold()}
		shorter  = c.shorter()
		unproven = c.withholdingUnproven()
		noOutput = []conversation{c.withholdingOutput(c.lastResponse() + 1), c.withholdingOutput(max(c.lastResponse(), c.start))}
		noPast   = []conversation{c.withoutFirst(c.start)}
		bare     = []conversation{c.bare()}
	)
	// Where the cause may be size, the oldest messages go before the newest are withheld.
	switch code {
	case reason.ContentFilter:
		return c.distinct(slices.Concat(restored, unproven, noOutput, shorter, retold, noPast, bare))
	case reason.ContextOverflow:
		return c.distinct(slices.Concat(restored, shorter, unproven, retold, noPast, noOutput, bare))
	default:
		return c.distinct(slices.Concat(restored, retold, shorter, unproven, noPast, noOutput, bare))
	}
}

// views returns the view for the next call, and any fuller ones to try before it.
// Those are due at the start of the 1st, 2nd, 4th, 8th… run after a fallback.
func (c conversation) views() (usual conversation, fuller []conversation) {
	if c.lastResponse() >= c.start {
		return c, nil
	}
	c.runsSinceFallback++
	if bits.OnesCount(uint(c.runsSinceFallback)) > 1 {
		return c, nil
	}
	onlyNotes := c.with(0, len(c.messages), func(m *message) { m.Shown = visibility{Note: m.Shown.Note} })
	fuller = []conversation{c.whole(), onlyNotes}
	if c.messages[0].Shown.Omitted {
		fuller = append(fuller, onlyNotes.retold())
	}
	return c, c.distinct(fuller)
}

// distinct leaves out each view that shows the same as c, or as a view before it.
func (c conversation) distinct(views []conversation) []conversation {
	seen := []conversation{c}
	for _, view := range views {
		if !slices.ContainsFunc(seen, view.showsSame) {
			seen = append(seen, view)
		}
	}
	return seen[1:]
}

func (c conversation) showsSame(other conversation) bool {
	return slices.EqualFunc(c.messages, other.messages, func(a, b message) bool {
		return a.Shown == b.Shown || a.Shown.Omitted && b.Shown.Omitted
	})
}

// retold quotes all but this run's latest user messages as a transcript. That loses no words,
// and leaves no role, id or signature to which a server could object.
func (c conversation) retold() conversation {
	end := len(c.messages)
	for end > c.start && c.messages[end-1].Role == roleUser {
		end--
	}
	return c.with(0, end, func(m *message) { m.Shown.Retold = true })
}

// shorter returns ever shorter views, each with the latest exchange that the model answered.
func (c conversation) shorter() (views []conversation) {
	expendable := min(max(c.lastResponse(), 0), c.start)
	for expendable > 0 && c.messages[expendable].Role != roleUser {
		expendable--
	}
	for _, divisor := range []int{2, 4, 16, 64} {
		views = append(views, c.shrunk(sizeOf(c.messages)/divisor, expendable))
	}
	return views
}

// withholdingUnproven withholds what earlier runs left after the model's latest response, and then that response too.
func (c conversation) withholdingUnproven() []conversation {
	return []conversation{c.with(c.lastResponse()+1, c.start, withhold), c.with(max(c.lastResponse(), 0), c.start, withhold)}
}

// withholdingOutput withholds what the model and the tools have said from a position on.
func (c conversation) withholdingOutput(from int) conversation {
	return c.with(from, len(c.messages), func(m *message) {
		if m.Role != roleUser {
			withhold(m)
		}
	})
}

// bare shows only what users said in this run, and which tools it has called.
func (c conversation) bare() conversation {
	return c.withoutFirst(c.start).retold().withholdingOutput(c.start)
}

func withhold(m *message) {
	switch {
	case m.Role != roleTool:
		m.Shown.Note = refusedMessage
	case m.Content != unfinishedResult && m.Content != unstartedResult: // the model must still learn of these
		m.Shown.Note = refusedResult
	}
}
