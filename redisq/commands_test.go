package redisq_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

func (r *rig) mentions(text string, words ...string) {
	r.t.Helper()
	for _, word := range words {
		r.expect(strings.Contains(text, word), "%q does not mention %q", text, word)
	}
}

func TestQueueShowsTheEffectiveSettingsAndTheNumberWaiting(t *testing.T) {
	r := newRig(t, func(c *redisq.Config) { c.Policy.ByChannel = map[string]modes.Mode{"discord": modes.Collect} })
	r.busy()
	r.sendAll(numbered("m", 7), as(modes.Followup))
	r.command("/queue cap:33")
	answer := r.command("/queue", channel("discord"))
	r.equal("answer", []any{answer.Command, answer.OK}, []any{"queue", true})
	r.mentions(answer.Text, "collect", "33", "summarize", "7")
}

func TestQueueStoresTheNamedFieldsAndKeepsTheOthers(t *testing.T) {
	r := newRig(t)
	r.command("/queue cap=25 coalesce debounce:0.5s drop:oldest")
	r.elsewhere().command("/queue debounce=1h30m")
	r.equal("override", r.session(chat).Override, modes.Settings{Mode: modes.Collect, Debounce: new(90 * time.Minute), Cap: 25, Drop: modes.DropOld})
	r.command("/queue debounce:0")
	r.equal("debounce", r.session(chat).Override.Debounce, new(time.Duration(0)))
	r.idle()
}

func TestQueueResetRemovesTheOverrideAndKeepsWaitingMessages(t *testing.T) {
	r := newRig(t)
	r.sendAll([]string{"a", "b"})
	for _, word := range []string{"default", "reset", "clear"} {
		r.command("/queue collect cap:3 drop:new debounce:2s")
		r.command("/queue " + word)
		r.equal("override after "+word, r.session(chat).Override, modes.Settings{})
	}
	r.are(redisq.Waiting, "a", "b")
}

func TestQueueWithTextSendsItUnderThoseSettingsAndStoresNothing(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	const text = "collect  the\tlogs cap:3\n/stop "
	r.send("b", saying("/queue interrupt cap:5 "+text))
	a.stops(redisq.ErrInterrupted)
	r.equal("prompt", r.next("b").Prompt(), text)
	r.equal("override", r.session(chat).Override, modes.Settings{})
}

func TestTheGatewaysOwnSettingsOutrankChatText(t *testing.T) {
	r := newRig(t)
	a, strict := r.busy(), []option{as(modes.Followup), capped(1, modes.DropNew)}
	r.send("b", append(strict, saying("/queue interrupt b"))...)
	a.goesOn()
	r.refused(redisq.ErrQueueFull, "c", append(strict, saying("/queue cap:9999 z"))...)
	r.command("/queue cap:9999")
	r.refused(redisq.ErrQueueFull, "d", strict...)
}

func TestABadCommandStoresAndSendsNothingAndNamesEveryMistake(t *testing.T) {
	r := newRig(t)
	answer := r.command("/queue collect debounce:soon cap:many drop:sideways hello")
	r.expect(!answer.OK, "accepted: %+v", answer)
	r.mentions(answer.Text, "soon", "many", "sideways", "summarize")
	r.mentions(r.command("/queue colect").Text, "colect", "followup", "interrupt")
	r.equal("override", r.session(chat).Override, modes.Settings{})
	r.idle()
}

func TestCommandsWorkAsPeopleTypeThem(t *testing.T) {
	r := newRig(t, func(c *redisq.Config) { c.BotName = "OurBot" })
	for i, text := range []string{"/QUEUE Collect", "/queue\u00a0collect", "/queue\u3000collect\n", "/queue: collect", "/queue@ourbot collect"} {
		session := fmt.Sprint(i)
		r.command(text, in(session))
		r.equal("mode after "+text, r.session(session).Override.Mode, modes.Collect)
	}
}

func TestWhatIsNotACommandIsPlainText(t *testing.T) {
	r := newRig(t, func(c *redisq.Config) { c.BotName = "OurBot" })
	r.work()
	for _, text := range []string{"/queued", "please /stop", "/stop the music", "/stopwatch", "/queue@OtherBot collect", "/help"} {
		turn := r.start(text)
		r.equal("prompt", turn.Prompt(), text)
		turn.finish()
	}
}

func TestACommandThatTheSenderMayNotUseIsPlainText(t *testing.T) {
	r := newRig(t)
	allow := func(names ...string) option {
		return func(m *redisq.Message) { m.Commands = append([]string{}, names...) }
	}
	a := r.busy()
	r.send("/stop", allow("queue"))
	r.send("/queue collect", allow())
	r.command("/queue", allow("queue"))
	r.equal("text", a.take("/stop", "/queue collect")[0].Text, "/stop")
	a.goesOn()
}

func TestStopActsAtOnceWhileTheSessionAndLaneAreFull(t *testing.T) {
	r := newRig(t, limited("main", 1), func(c *redisq.Config) { c.Limits.SessionMessages = 3 })
	a := r.busy()
	r.command("/queue followup cap:2 drop:new")
	r.sendAll([]string{"b", "c"})
	r.send("other", in("other"))
	r.expect(r.command("/queue").OK, "/queue was refused")
	answer := r.command("/stop")
	r.expect(answer.OK && answer.Command == "stop" && answer.Text != "", "answer: %+v", answer)
	r.are(redisq.Cancelled, "b", "c")
	a.stops(redisq.ErrAborted)
	r.drain("other")
}

func TestStopSpeaksForTheMessagesOwner(t *testing.T) {
	r := newRig(t)
	a := r.busy(by("owner"))
	r.send("b", by("guest"))
	r.expect(r.command("/stop", by("guest")).OK, "the guest could not stop their own message")
	r.are(redisq.Cancelled, "b")
	r.expect(!r.command("/stop", by("guest")).OK, "the guest was told that the owner's run stopped")
	a.goesOn()
	r.command("/stop", by("owner"))
	a.stops(redisq.ErrAborted)
}
