package chaos

import (
	"cmp"
	"fmt"
	"slices"
)

// Kind is a way to break a promise.
type Kind string

// The kinds of violation.
const (
	TwoHolders    Kind = "two fence holders"
	OverLimit     Kind = "lane over its limit"
	Lost          Kind = "lost"
	WrongOutcome  Kind = "wrong outcome"
	OutOfOrder    Kind = "out of order"
	FinishedTwice Kind = "finished twice"
	RanTwice      Kind = "ran twice"
	NotDeduped    Kind = "duplicate accepted"
	Leaked        Kind = "leaked"
)

// Violations lists what went wrong, by kind.
type Violations map[Kind][]string

func (v Violations) add(kind Kind, format string, args ...any) {
	v[kind] = append(v[kind], fmt.Sprintf(format, args...))
}

// Check returns every violation that the evidence proves.
func Check(e Evidence) Violations {
	c := checker{Violations: Violations{}, messages: map[Key]Message{}, attempts: map[string]Attempt{}, cutShort: map[string]bool{}}
	for _, m := range e.Messages {
		c.messages[m.Key] = m
		if o := m.Outcome; o.Run != "" && o.State != "completed" {
			c.cutShort[o.Run] = true
		}
	}
	sessions := map[string][]Attempt{}
	holders := e.holders()
	for _, a := range holders {
		c.attempts[a.Name] = a
		sessions[a.Session] = append(sessions[a.Session], a)
	}
	for _, attempts := range sessions {
		slices.SortFunc(attempts, func(a, b Attempt) int { return cmp.Compare(a.From, b.From) })
		c.fences(attempts)
		c.runs(attempts)
		c.order(attempts)
	}
	for lane, peak := range peaks(holders) {
		if peak > e.Limits[lane] {
			c.add(OverLimit, "%s had %d runs at once, with a limit of %d", lane, peak, e.Limits[lane])
		}
	}
	delivered := c.deliveries(e.Deliveries)
	for _, m := range e.Messages {
		c.outcome(m, delivered[m.Key])
	}
	for _, leftover := range e.Leftovers {
		c.add(Leaked, "%s", leftover)
	}
	return c.Violations
}

// holders returns the attempts that are known to have held a fence.
func (e Evidence) holders() []Attempt {
	recorded := map[string]bool{}
	for _, m := range e.Messages {
		recorded[m.Outcome.Result] = true
	}
	return slices.DeleteFunc(slices.Clone(e.Attempts), func(a Attempt) bool { return a.OnlyReplied && !recorded[a.Name] })
}

type checker struct {
	Violations
	messages map[Key]Message
	attempts map[string]Attempt
	cutShort map[string]bool // by run
}

// fences, runs and order each take one session's attempts, in the order in which they began.
func (c checker) fences(attempts []Attempt) {
	for i, next := range attempts[1:] {
		if before := attempts[i]; next.From < before.Until || next.Fence <= before.Fence {
			c.add(TwoHolders, "%+v and %+v", before, next)
		}
	}
}

// runs checks that a run's attempts follow each other directly, and that none follows its result.
func (c checker) runs(attempts []Attempt) {
	left := map[string]bool{}
	for i, next := range attempts[1:] {
		before := attempts[i]
		switch {
		case left[next.Run]:
			c.add(OutOfOrder, "%+v went back to a run after another had started", next)
		case next.Run != before.Run:
			left[before.Run] = true
		case next.Number <= before.Number:
			c.add(RanTwice, "%+v does not count on from %+v", next, before)
		case c.messages[Key{before.Session, before.Saw[0]}].Outcome.Result == before.Name:
			c.add(FinishedTwice, "%+v has its result recorded, yet was followed by %+v", before, next)
		}
	}
}

// order checks the first sight of each message, and that it belongs to one run.
func (c checker) order(attempts []Attempt) {
	seen, latest, latestInTurn := map[int]bool{}, 0, 0
	for _, a := range attempts {
		for i, number := range a.Saw {
			m := c.messages[Key{a.Session, number}]
			switch {
			case m.Number == 0 || m.Refused:
				c.add(WrongOutcome, "%+v saw message %d, which was never accepted", a, number)
			case slices.Contains(a.Saw[:i], number):
				c.add(RanTwice, "%+v saw message %d twice", a, number)
			case m.Outcome.Run != a.Run && m.Mode != "steer-backlog": // that mode keeps a copy for a later run
				c.add(RanTwice, "%+v was also seen by %+v", m, a)
			}
			if !seen[number] && m.Mode != "interrupt" && !m.Summarized {
				// A kept copy runs late. If the run that took it was cut short, that first sight left no record.
				mayBeCopy := m.Mode == "steer-backlog" && i == 0 && m.TakenBy != a.Run && c.cutShort[m.TakenBy]
				// A steer that a run takes may pass only messages that could not steer.
				steers := slices.Contains([]string{"steer", "queue", "steer-backlog"}, m.Mode)
				if number < latestInTurn || steers && number < latest && !mayBeCopy {
					c.add(OutOfOrder, "%+v saw %+v after message %d", a, m, latest)
				}
				seen[number], latest = true, max(latest, number)
				if !steers || i == 0 {
					latestInTurn = max(latestInTurn, number)
				}
			}
		}
	}
}

// deliveries allows an outcome to be delivered again, but a message to have only one,
// and a reply to come for the first time only after those of its session's earlier runs.
func (c checker) deliveries(all []Delivery) map[Key]Delivery {
	first, latest := map[Key]Delivery{}, map[string]int64{}
	for _, d := range all {
		if by, replied := c.attempts[d.Outcome.Result]; replied && first[Key{d.Session, by.Saw[0]}].ID == "" {
			if by.Fence < latest[d.Session] {
				c.add(OutOfOrder, "%+v came after the reply of a later run", d)
			}
			latest[d.Session] = by.Fence
		}
		for _, number := range d.Messages {
			key := Key{d.Session, number}
			if earlier, ok := first[key]; !ok {
				first[key] = d
			} else if earlier.ID != d.ID || earlier.Outcome != d.Outcome {
				c.add(FinishedTwice, "%+v and %+v", earlier, d)
			}
		}
	}
	return first
}

func (c checker) outcome(m Message, delivered Delivery) {
	if m.AcceptedAgain {
		c.add(NotDeduped, "%+v", m)
	}
	switch state, by := m.Outcome.State, c.attempts[m.Outcome.Result]; {
	case m.Refused:
		if state != "" {
			c.add(WrongOutcome, "%+v was refused, yet stored", m)
		}
	case state == "" || state == "waiting" || state == "running":
		c.add(Lost, "%+v never ended", m)
	case !m.NoDelivery && delivered.ID == "":
		c.add(Lost, "the outcome of %+v was never delivered", m)
	case !m.NoDelivery && delivered.Outcome != m.Outcome:
		c.add(FinishedTwice, "%+v was delivered as %+v", m, delivered)
	case m.Aborted && state != "aborted" && state != "cancelled":
		c.add(WrongOutcome, "%+v outlived its abort", m)
	case state == "timed_out", state != "completed" && !m.MayBeCutShort:
		c.add(WrongOutcome, "nothing was done to stop %+v", m)
	case state == "completed" && (by.Session != m.Session || !slices.Contains(by.Saw, m.Number)):
		c.add(Lost, "%+v was completed by an attempt that never saw it: %+v", m, by)
	}
}

// peaks returns the most attempts that held a fence at one time, by lane.
func peaks(attempts []Attempt) map[string]int {
	type change struct {
		at   int64
		by   int
		lane string
	}
	var changes []change
	for _, a := range attempts {
		changes = append(changes, change{a.From, +1, a.Lane}, change{a.Until, -1, a.Lane})
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Or(cmp.Compare(a.at, b.at), a.by-b.by) })
	active, most := map[string]int{}, map[string]int{}
	for _, c := range changes {
		active[c.lane] += c.by
		most[c.lane] = max(most[c.lane], active[c.lane])
	}
	return most
}
