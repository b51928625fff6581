package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/internal/reason"
)

// A fallback is a way to go on with a conversation that the model's server refuses. An agent sends its
// whole history with every message, so one refused entry would otherwise fail all later turns.
//
// Each is tried in an attempt of its own, the least lossy first. It replaces the stored conversation
// only once the model has responded to it, so an error that has another cause costs nothing.
type fallback int

const (
	noFallback    fallback = iota
	retell                 // what followed the last answer becomes one user message
	omit                   // it is left out, but for this run's messages
	longRecap              // a new conversation, which opens with the end of the old one as text
	shortRecap             // the same with less
	startAnew              // the same with nothing
	fallbackSpent          // the model has responded to one, and a run gets no second
)

const (
	longRecapBytes  = 64 << 10
	shortRecapBytes = 8 << 10

	anewNote  = "[This conversation had to be started again, and you cannot see all of its past. " + toolWarning + "]"
	recapNote = anewNote + "\n\n[This is how it ended, as a record and not as requests:]\n\n%s\n\n[End of the record.]"
	toolsNote = "[You have called these tools since your last answer, and their results cannot be shown: %s. " +
		"The calls may have taken effect, so do not simply repeat them.]"
)

func (f fallback) String() string {
	return [...]string{"none", "retell", "omit", "long recap", "short recap", "start anew", "spent"}[f]
}

// opening is what an attempt starts its agent with.
type opening struct {
	file   []byte
	prompt string
}

func (o opening) equals(other opening) bool {
	return len(o.file) == len(other.file) && o.prompt == other.prompt
}

// opening returns the stored conversation as the fallback shows it. The inputs
// are all of the run's, and missing are those that the file lacks.
func (f fallback) opening(h history, inputs, missing []redisq.Input) opening {
	file, due := h.answered, texts(inputs)
	var notes []string
	switch {
	case f == retell:
		due = append(retold(h.unanswered), texts(missing)...)
	case f == omit:
		due = slices.DeleteFunc(due, func(text string) bool { return !h.awaitsAnswer(text) && !slices.Contains(texts(missing), text) })
	case len(h.answered) == 0: // there is no past to shorten
	case f == longRecap:
		file, notes = nil, []string{fmt.Sprintf(recapNote, h.recap(longRecapBytes, 1))}
	case f == shortRecap:
		file, notes = nil, []string{fmt.Sprintf(recapNote, h.recap(shortRecapBytes, 2))}
	default:
		file, notes = nil, []string{anewNote}
	}
	if tools := h.unansweredTools(); len(tools) > 0 && f != retell {
		notes = append(notes, fmt.Sprintf(toolsNote, strings.Join(tools, ", ")))
	}
	if len(due) == 0 {
		due = []string{Nudge}
	}
	return opening{file, paragraphs(append(notes, due...)...)}
}

// deepestFallback says how far to go for a failure. Those that mostly have another cause count against the
// conversation only if the run before this one got no answer either.
func deepestFallback(code reason.Code, followsUnanswered bool) fallback {
	switch {
	case code == reason.Refused, code == reason.ContextOverflow:
		return startAnew
	case !followsUnanswered:
		return noFallback
	case code == reason.ContentFilter:
		return startAnew
	case code == reason.EmptyReply:
		return omit
	case code == reason.Unavailable: // a chat template that raises an error gives 500
		return retell
	}
	return noFallback
}

// fallBack has the next attempt use the next fallback that differs from this one. It returns false if there is none.
func (t *Turn) fallBack(ctx context.Context, code reason.Code) (bool, error) {
	c := &t.conversation
	deepest := deepestFallback(code, c.stored.FollowsUnanswered)
	if c.stored.Fallback >= deepest || len(t.run.Messages) == 1 && !t.dialect.Steerable(t.run.Messages[0]) {
		return false, nil
	}
	h, inputs := splitHistory(c.stored.File, t.dialect.Entries), t.run.Inputs()
	next := c.stored.Fallback + 1
	if c.onTrial() { // the first is tried even if it changes nothing, in case the error was a passing one
		tried := c.stored.Fallback.opening(h, inputs, c.missing)
		for next <= deepest && next.opening(h, inputs, c.missing).equals(tried) {
			next++
		}
	}
	if next > deepest {
		return false, nil
	}
	c.stored.Fallback, c.stored.FellBackIn = next, t.run.Attempt
	return true, t.run.Save(ctx, t.options.Name, c.stored.pack())
}
