package redisq

import (
	"context"

	"github.com/laneq/laneq/modes"
)

// An Answer is what a chat command did.
type Answer struct {
	// Command is its name, such as "queue" or "stop".
	Command string
	// OK is false if the command was mistaken or not permitted, and did nothing.
	OK bool
	// Text is for the chat.
	Text string
}

func (a *Answer) reply() *Reply { return &Reply{Text: a.Text, Segments: []string{a.Text}} }

// commandActions names the actions of lua/ops/command.lua.
var commandActions = map[modes.Action]string{
	modes.Show: "show", modes.Store: "store", modes.Reset: "reset", modes.Stop: "stop", modes.Invalid: "invalid",
}

func (q *Queue) runCommand(ctx context.Context, m *Message, command modes.Command) (Receipt, error) {
	// With this kept beside Lua's findings, any process can word the same answer later.
	known := command.Name + " " + escape(command.Problem) + " " + encodeSettings(q.config.Policy.For(m.Route.Channel))
	o := sessionOp("command.run", escape(m.Session), escape(m.ID), m.address(),
		commandActions[command.Action], known, encodeSettings(command.Settings))
	a := q.shardOf(o.session).controls.do(ctx, o)
	return q.receipt(ctx, m, a, func(facts tokens) Receipt {
		answer := decodeAnswer(facts)
		return Receipt{Status: Status{Session: m.Session, ID: m.ID, State: Completed, Reply: answer.reply()}, Command: answer}
	})
}

func decodeAnswer(facts tokens) *Answer {
	action, name, problem, configured := facts.next(), facts.next(), facts.text(), facts.settings()
	if action == commandActions[modes.Stop] {
		forbidden, stoppedRun, cancelled := facts.next() == "forbidden", facts.next() != "", facts.int()
		return &Answer{Command: name, OK: !forbidden, Text: modes.StopAnswer(stoppedRun, cancelled, forbidden)}
	}
	for _, candidate := range []modes.Action{modes.Show, modes.Store, modes.Reset} {
		if action == commandActions[candidate] {
			waiting, override := facts.int(), facts.settings()
			return &Answer{Command: name, OK: true, Text: modes.SettingsAnswer(candidate, override.Or(configured), waiting)}
		}
	}
	return &Answer{Command: name, Text: problem}
}
