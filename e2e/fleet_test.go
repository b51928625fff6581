//go:build realredis

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/internal/fleettest"
	"github.com/laneq/laneq/internal/modeltest"
	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/modes"
)

const mainLimit = 4

var people = []modes.Line{
	{Sender: "Ana", Text: "¿Qué tiempo hará mañana?"},
	{Sender: "美咲", Text: "明日の天気を教えて"},
	{Sender: "ليلى", Text: "كيف سيكون الطقس غدًا؟"},
	{Sender: "Олег", Text: "Какая завтра погода?"},
	{Sender: "प्रिया", Text: "कल मौसम कैसा रहेगा?"},
	{Sender: "Zoë 🌦️", Text: "Rain\ntomorrow? \"<b>\" 👩‍👩‍👧"},
}

// fleet is two ingresses and three workers with default settings, and a model
// that sees every run from the outside.
type fleet struct {
	t       *testing.T
	gateway [2]gateway
	// workers are known by their API key, so a model call shows which one made it.
	workers map[string]*fleettest.Process
	calls   chan *modeltest.Call

	mu sync.Mutex
	// inModel holds the conversations, by their first message, that have an open call.
	inModel map[string]bool
}

func startFleet(t *testing.T) *fleet {
	f := &fleet{t: t, workers: map[string]*fleettest.Process{}, calls: make(chan *modeltest.Call, 100), inModel: map[string]bool{}}
	model := modeltest.Serve(t, f.admit)
	processes := fleettest.New(t, testredis.Single(t, testredis.Setup{}).URL())
	for i := range f.gateway {
		f.gateway[i] = connect(t, processes.Ingress())
	}
	for _, key := range []string{"one", "two", "three"} {
		f.workers["Bearer "+key] = processes.Worker("LANEQ_RUNTIME=openai", "LANEQ_MODEL=scripted", "OPENAI_BASE_URL="+model.URL, "OPENAI_API_KEY="+key)
	}
	return f
}

func conversationOf(call *modeltest.Call) string { return call.Texts("user")[0] }

func (f *fleet) admit(call *modeltest.Call) {
	f.mu.Lock()
	defer f.mu.Unlock()
	conversation := conversationOf(call)
	if f.inModel[conversation] {
		f.t.Errorf("two runs at once in the conversation %q", conversation)
	}
	if f.inModel[conversation] = true; len(f.inModel) > mainLimit {
		f.t.Errorf("%d runs at once", len(f.inModel))
	}
	f.calls <- call
}

func (f *fleet) nextCall() *modeltest.Call {
	f.t.Helper()
	select {
	case call := <-f.calls:
		return call
	case <-time.After(patience):
		f.t.Fatal("the model was not called")
		return nil
	}
}

// release comes before whatever ends the call, so that the next call finds it gone.
func (f *fleet) release(call *modeltest.Call) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.inModel, conversationOf(call))
}

func (f *fleet) answer(call *modeltest.Call, text string) {
	f.release(call)
	call.Answer(text)
}

func (f *fleet) workerOf(call *modeltest.Call) *fleettest.Process {
	return f.workers[call.Header.Get("Authorization")]
}

func inputOf(line modes.Line) client.Input {
	return client.Input{Text: line.Text, Sender: client.ID(line.Sender)}
}

func heard(line modes.Line) string { return "user: " + modes.Attribute(line) }

func TestAFleetKeepsItsLimitsAndEveryConversation(t *testing.T) {
	const sessions, turns = 12, 3
	f := startFleet(t)
	// Followups make the number of model calls exact.
	followup := client.Settings{Mode: "followup", DebounceMS: new(int64(0))}
	sent := map[client.Message]modes.Line{}
	script := map[string][]string{} // each whole conversation, by its first message
	for s := range sessions {
		var conversation string
		for turn := range turns {
			line := people[(s+turn)%len(people)]
			line.Text += fmt.Sprintf(" (%d.%d)", s, turn)
			in := inputOf(line)
			in.Queue = followup
			sent[f.gateway[(s+turn)%2].send(fmt.Sprintf("chat/%s:{%d}", people[s%len(people)].Sender, s), in)] = line
			if turn == 0 {
				conversation = modes.Attribute(line)
			}
			script[conversation] = append(script[conversation], heard(line), "assistant: ✓ "+modes.Attribute(line))
		}
	}

	// The lane is kept as full as the remaining work allows before each answer.
	var open []*modeltest.Call
	answered := map[string]int{}
	for unfinished := sessions; unfinished > 0; open = open[1:] {
		for len(open) < min(mainLimit, unfinished) {
			open = append(open, f.nextCall())
		}
		if lane, err := f.gateway[0].Lane(t.Context(), "main"); err != nil || lane.Active > mainLimit {
			t.Fatalf("lane %+v, error %v", lane, err)
		}
		call, conversation := open[0], conversationOf(open[0])
		equal(t, "conversation", call.Transcript(), script[conversation][:2*answered[conversation]+1]...)
		f.answer(call, "✓ "+string(call.Last().Content))
		if answered[conversation]++; answered[conversation] == turns {
			unfinished--
		}
	}
	for message, line := range sent {
		equal(t, "reply", f.gateway[1].completed(message).Reply.Segments, "✓ "+modes.Attribute(line))
	}
}

func TestASteeredRunSurvivesTheDeathOfItsWorker(t *testing.T) {
	const session = "group:家族"
	f := startFleet(t)
	near, far := f.gateway[0], f.gateway[1]

	earlier := near.send(session, inputOf(people[0]))
	f.answer(f.nextCall(), "Hará sol.")
	near.completed(earlier)

	// Four messages come through the other ingress during a model call.
	messages := []client.Message{near.send(session, inputOf(people[1]))}
	call := f.nextCall()
	want := []string{heard(people[0]), "assistant: Hará sol.", heard(people[1]), "assistant: 晴れです。"}
	var steers []string
	for _, line := range people[2:] {
		messages = append(messages, far.send(session, inputOf(line)))
		steers = append(steers, modes.Attribute(line))
	}
	want = append(want, "user: "+strings.Join(steers, "\n\n"))
	f.answer(call, "晴れです。")
	call = f.nextCall()
	equal(t, "the next call", call.Transcript(), want...)

	// The owner dies in the middle of its answer to them, with one more message on offer.
	call.Write("Half an ans")
	last := modes.Line{Sender: "Ana", Text: "¿Sigues ahí?"}
	messages = append(messages, far.send(session, inputOf(last)))
	f.release(call)
	owner, killed := f.workerOf(call), time.Now()
	owner.Kill()

	call = f.nextCall()
	restart := far.event(messages[len(messages)-1], "started")
	takeover := restart.At.Sub(killed)
	t.Logf("the turn started again %s after kill -9", takeover.Round(time.Millisecond))
	if takeover > 12*time.Second || restart.Attempt != 2 || f.workerOf(call) == owner {
		t.Errorf("attempt %d started after %s on %s", restart.Attempt, takeover, f.workerOf(call))
	}
	equal(t, "the successor's call", call.Transcript(), want...)
	f.answer(call, "Sunny for all of you.")
	call = f.nextCall()
	equal(t, "its next call", call.Transcript(), slices.Concat(want, []string{"assistant: Sunny for all of you.", heard(last)})...)
	f.answer(call, "Aquí estoy.")

	for _, sent := range messages {
		message := near.completed(sent)
		equal(t, "run", []string{message.RunID}, restart.RunID)
		equal(t, "reply", strings.Split(message.Reply.Text, "\n\n"), "晴れです。", "Sunny for all of you.", "Aquí estoy.")
	}
	if lane, err := near.Lane(t.Context(), "main"); err != nil || lane.Active != 0 || lane.Depth != 0 {
		t.Errorf("lane %+v, error %v", lane, err)
	}
}
