package redisq

import (
	"context"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/store"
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

func (q *Queue) runCommand(ctx context.Context, m *Message, command modes.Command) (Receipt, error) {
	stored, configured := m.stored(), q.config.Policy.For(m.Route.Channel)
	receipt, err := q.change(ctx, m.Session, store.ForRecord(m.ID), func(s *session.Session) session.Receipt {
		return s.Command(stored, command, configured)
	})
	return q.receipt(ctx, m, receipt, err)
}
