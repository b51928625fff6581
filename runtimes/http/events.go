package http

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/laneq/laneq/redisq"
)

// readEvents follows the agent's response to the event that ends the attempt.
func (a *attempt) readEvents(body io.Reader) (redisq.Reply, error) {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxJSONBytes)
	for lines.Scan() {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		var e event
		if err := decode(lines.Bytes(), &e); err != nil {
			err = fmt.Errorf("the agent sent a line that is not an event, %.100q: %w", lines.Bytes(), err)
			if errors.Is(err, io.ErrUnexpectedEOF) && !lines.Scan() {
				err = a.lost(err) // the response was cut within this line
			}
			return redisq.Reply{}, err
		}
		if e.Type == "done" {
			a.seen = e.Seen
			return redisq.Reply{Text: e.Text, Data: e.Data}, nil
		}
		if err := a.apply(e); err != nil {
			return redisq.Reply{}, err
		}
		a.events.increment()
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return redisq.Reply{}, fmt.Errorf("the agent sent an event over the limit of %d MiB", maxJSONBytes>>20)
	}
	return redisq.Reply{}, a.lost(cmp.Or(lines.Err(), errors.New("its response ended without done, fail, retry or postpone")))
}

// apply acts on any event but done. An error ends the attempt.
func (a *attempt) apply(e event) error {
	switch e.Type {
	case "delta":
		a.run.Write(e.Text)
	case "tool":
		a.run.Tool(e.Name, e.Phase)
	case "progress":
		activity, known := activities[e.Activity]
		if !known {
			return fmt.Errorf("the agent reported the unknown activity %.50q: use model, tool, child, slot or person", e.Activity)
		}
		a.run.Progress(activity)
	case "hand_back":
		a.run.HandBack(e.IDs...)
	case "wind_down":
		a.windsDown = true
	case "fail":
		return e.cause()
	case "retry":
		return redisq.Retry(e.cause())
	case "postpone":
		return a.postpone(e.cause(), e.AfterMS.duration())
	default:
		return fmt.Errorf("the agent sent the unknown event type %.50q: use delta, tool, progress, hand_back, wind_down, done, fail, retry or postpone", e.Type)
	}
	return nil
}

// A statedReason is the agent's own, and reaches the gateway as it is.
type statedReason string

func (r statedReason) Error() string { return string(r) }

func (e event) cause() error {
	if e.Reason == "" {
		return fmt.Errorf("the agent sent %s with no reason", e.Type)
	}
	return statedReason(e.Reason)
}
