//go:build agents

package http_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/laneq/laneq/internal/fleettest"
	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/internal/agenttest"
)

func TestTheExampleAgents(t *testing.T) {
	for program, file := range map[string]string{"python3": "agent-python/agent.py", "node": "agent-typescript/agent.mts"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			agent := fleettest.Exec(t, exec.Command(program, "../../examples/"+file, "0"))
			url := agent.WaitForLog(`listening on (\S+)\n`)[1]
			s := agenttest.NewStage(t)

			// The worker is replaced while the agent answers a steer.
			s.Say("hola", "日本語")
			stop := work(t, s, url)
			s.Event(redisq.EventSteered)
			stop()
			work(t, s, url)
			reply := s.Ends("日本語", redisq.Completed).Reply
			equal(t, "reply", []string{strings.Join(reply.Segments, "")}, "So far you said: hola So far you said: hola, 日本語 ")

			// After an abort the agent goes on, with the history that it had saved.
			long, err := s.Queue.Send(t.Context(), redisq.Message{Session: agenttest.Session, Text: strings.Repeat("word ", 10_000)})
			if err != nil {
				t.Fatal(err)
			}
			for event, err := range s.Queue.Events(t.Context(), agenttest.Session, long.Cursor) {
				if err != nil || event.Type == redisq.EventDelta || event.Type == redisq.EventFinished {
					break
				}
			}
			s.Abort()
			s.Ends(long.ID, redisq.Aborted)
			s.Say("bye")
			equal(t, "reply", s.Ends("bye", redisq.Completed).Reply.Segments, "So far you said: hola, 日本語, bye ")

			// On SIGTERM the agent finishes its turn, and then exits.
			s.Send(redisq.Message{ID: "last", Text: strings.Repeat("word ", 10), OnLost: redisq.OnLostFail})
			testredis.Eventually(t, "the agent is answering", func() bool {
				events, err := s.Queue.History(t.Context(), agenttest.Session, s.Ends("bye", redisq.Completed).Cursor)
				return err == nil && slices.ContainsFunc(events, func(e redisq.Event) bool {
					return e.Type == redisq.EventDelta && e.MessageIDs[0] == "last"
				})
			})
			agent.Term()
			contains(t, s.Ends("last", redisq.Completed).Reply.Text, strings.Repeat("word ", 10))
			if code := agent.Wait(); code != 0 {
				t.Errorf("the agent's exit code is %d", code)
			}
		})
	}
}
