package modes

import "fmt"

// Mode says what happens to a message that finds its session busy.
type Mode string

const (
	// Steer joins the active run at its next boundary, together with all other offered messages.
	Steer Mode = "steer"
	// Queue is Steer with one message per boundary.
	Queue Mode = "queue"
	// SteerBacklog steers, and also keeps the message for a later turn of its own.
	SteerBacklog Mode = "steer-backlog"
	// Followup waits for a later turn of its own.
	Followup Mode = "followup"
	// Collect merges the message with its neighbours into one later turn.
	Collect Mode = "collect"
	// Interrupt aborts the active run and goes next.
	Interrupt Mode = "interrupt"
)

// Drop says what happens when a message arrives at a session that has reached its cap.
type Drop string

const (
	// DropSummarize folds the oldest waiting message into a summary turn.
	DropSummarize Drop = "summarize"
	// DropOld ends the oldest waiting message as dropped.
	DropOld Drop = "old"
	// DropNew refuses the arrival.
	DropNew Drop = "new"
)

const (
	modeChoices = "steer, queue, steer-backlog, followup, collect or interrupt"
	dropChoices = "summarize, old or new"
)

// ParseMode accepts any spelling of a mode, in any letter case. Its error lists the valid choices.
func ParseMode(s string) (Mode, error) {
	switch fold(s) {
	case "steer", "steering":
		return Steer, nil
	case "queue", "queued":
		return Queue, nil
	case "steer-backlog", "steer+backlog", "steer_backlog":
		return SteerBacklog, nil
	case "followup", "follow-up", "followups", "follow-ups":
		return Followup, nil
	case "collect", "coalesce":
		return Collect, nil
	case "interrupt", "interrupts", "abort":
		return Interrupt, nil
	}
	return "", fmt.Errorf("unknown mode %s: use %s", quote(s), modeChoices)
}

// ParseDrop accepts any spelling of a drop policy, in any letter case. Its error lists the valid choices.
func ParseDrop(s string) (Drop, error) {
	switch fold(s) {
	case "summarize", "summary":
		return DropSummarize, nil
	case "old", "oldest":
		return DropOld, nil
	case "new", "newest":
		return DropNew, nil
	}
	return "", fmt.Errorf("unknown drop policy %s: use %s", quote(s), dropChoices)
}

// quote shows a user's value in an error, short and with control characters escaped.
func quote(s string) string {
	return fmt.Sprintf("%.40q", s)
}
