package session_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/session"
)

// TestScenarios runs the files in testdata, whose README explains them. With -rewrite it records what happens.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata/scenarios", func(t *testing.T, path string) {
		m := newMemory()
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			return line{t, d, m}.run()
		})
	})
}

const worker = "worker"

var configured = modes.Policy{}.For("")

// A line is one input of a scenario.
type line struct {
	t *testing.T
	*datadriven.TestData
	*memory
}

func (l line) arg[T any](name string) (value T) {
	l.MaybeScanArgs(l.t, name, &value)
	return value
}

func (l line) run() string {
	l.now += l.arg[time.Duration]("after").Milliseconds()
	switch l.Cmd {
	case "append":
		if !l.append(l.arrival(l.arg[string]("id"))) {
			return "declined"
		}
		return "stored, and not yet seen"
	case "claim":
		claim := &session.Claim{Holder: worker, Micros: l.now * 1000, Unseen: l.unseen}
		return l.report("", l.step(claim, (*session.Session).Touch))
	}
	var answer string
	s := l.step(nil, func(s *session.Session) { answer = l.apply(s) })
	return l.report(answer, s)
}

func (l line) report(answer string, s *session.Session) string {
	if !s.Changed() {
		return cmp.Or(answer, "nothing changes")
	}
	return strings.TrimSpace(answer + "\n" + l.describe(l.commit(s)))
}

// apply returns what the input's sender is told.
func (l line) apply(s *session.Session) string {
	switch l.Cmd {
	case "send":
		return l.send(s)
	case "command":
		m := &schema.Message{Id: l.arg[string]("id"), Owner: l.arg[string]("owner")}
		return "answer: " + s.Command(m, modes.ParseCommand(l.Input, nil, ""), configured).Record.Answer.Text
	case "abort":
		return l.abort(s)
	case "take":
		if taken := s.Take(1, l.HasArg("settle")); taken.Wait > 0 {
			return fmt.Sprintf("wait %dms", taken.Wait)
		}
	case "accept-steering":
		s.AcceptSteering(!l.HasArg("no"))
	case "write":
		s.Emit("", []*schema.Event{{Type: session.EventDelta, Text: l.Input}})
	case "finish":
		s.Finish(l.outcome())
	case "recover":
		s.Recover(worker, 3)
	case "tick":
		s.Tick()
	case "erase":
		s.Erase()
	case "expire":
		s.Expire()
	case "purge":
		s.Purge(l.arg[string]("id"))
	case "status":
		return describeRecord(s.Status(l.arg[string]("id")))
	case "events":
		return cmp.Or(describeLog(s.Events(nil)), "none")
	default:
		l.Fatalf(l.t, "there is no input %q", l.Cmd)
	}
	return ""
}

func (l line) arrival(id string) session.Arrival {
	own := modes.Settings{Mode: modes.Mode(l.arg[string]("mode")), Cap: l.arg[int]("cap"), Drop: modes.Drop(l.arg[string]("drop"))}
	if l.HasArg("debounce") {
		own.Debounce = new(l.arg[time.Duration]("debounce"))
	}
	return session.Arrival{
		Message: &schema.Message{
			Id: id, Lane: "main", Owner: l.arg[string]("owner"), Tenant: l.arg[string]("tenant"), Deliver: l.arg[string]("deliver"),
			OnLost: l.arg[string]("on-lost"), Route: &schema.Route{Thread: l.arg[string]("thread")},
		},
		Own: own, Configured: configured, Tell: l.HasArg("tell"), IfIdle: l.HasArg("if-idle"), MaxMessages: 10_000, MaxBytes: 1 << 20,
	}
}

func (l line) send(s *session.Session) string {
	id := l.arg[string]("id")
	if count := l.arg[int]("count"); count > 0 {
		for i := range count {
			s.Arrive(l.arrival(fmt.Sprint(id, i+1)))
		}
		return ""
	}
	receipt := s.Arrive(l.arrival(id))
	if receipt.Duplicate {
		return "duplicate: " + describeRecord(receipt.Record)
	}
	if receipt.Refusal != 0 {
		return "refused: " + map[session.Refusal]string{session.Busy: "busy", session.QueueFull: "queue full"}[receipt.Refusal]
	}
	return "accepted in mode " + receipt.Record.Mode
}

func (l line) abort(s *session.Session) string {
	requester := session.Requester{Name: l.arg[string]("by"), Admin: l.HasArg("admin")}
	var did session.Abort
	if l.HasArg("id") {
		did = s.AbortMessage(l.arg[string]("id"), requester)
	} else {
		did = s.AbortAll(requester)
	}
	if did.Forbidden {
		return "forbidden"
	}
	return fmt.Sprintf("cancelled %s, stopped %s", list(did.Cancelled), list(did.Stopped))
}

func (l line) outcome() session.Outcome {
	o := session.Outcome{State: cmp.Or(l.arg[string]("state"), session.Completed)}
	if l.HasArg("retry-in") {
		o = session.Outcome{Reason: "error", Delay: l.arg[time.Duration]("retry-in").Milliseconds(), MaxFailures: 3}
	}
	if l.Input != "" {
		o.Reply = &schema.Reply{Segments: []string{l.Input}}
	}
	if l.HasArg("hand-back") {
		o.HandedBack = []uint64{l.records[l.arg[string]("hand-back")].Seq}
	}
	return o
}
