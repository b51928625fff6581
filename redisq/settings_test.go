package redisq_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

// resolved reports the settings that a message is given on arrival.
func (r *rig) resolved(options ...option) string {
	r.t.Helper()
	id := fmt.Sprint("m", len(r.sessions))
	r.send(id, options...)
	turn := r.next(id)
	turn.finish()
	s := turn.Messages[0].Queue
	return fmt.Sprint(s.Mode, " ", s.Debounce)
}

func TestModeAndDebounceFollowTheirPrecedence(t *testing.T) {
	r := newRig(t, func(c *redisq.Config) {
		c.Policy = modes.Policy{
			Global:            modes.Settings{Mode: modes.Followup, Debounce: new(4 * time.Second)},
			ByChannel:         map[string]modes.Mode{"discord": modes.Collect},
			DebounceByChannel: map[string]time.Duration{"discord": 2 * time.Second},
			PluginDebounce:    map[string]time.Duration{"discord": 9 * time.Second, "slack": 3 * time.Second},
		}
	})
	r.work()
	r.equal("built in", r.elsewhere(func(c *redisq.Config) { c.Policy = modes.Policy{} }).resolved(), "steer 500ms")
	r.equal("global", r.resolved(channel("irc")), "followup 4s")
	r.equal("plugin", r.resolved(channel("slack")), "followup 3s")
	r.equal("channel", r.resolved(channel("discord")), "collect 2s")
	r.command("/queue queue debounce:1s")
	r.equal("stored", r.resolved(channel("discord")), "queue 1s")
	r.equal("own", r.resolved(channel("discord"), as(modes.Steer), debounce(0)), "steer 0s")
	r.equal("own mode only", r.resolved(channel("discord"), as(modes.Steer)), "steer 1s")
	r.equal("another session", r.resolved(channel("discord"), in("other")), "collect 2s")
}

func TestCapAndDropFollowTheirPrecedence(t *testing.T) {
	r := newRig(t, func(c *redisq.Config) { c.Policy.Global.Cap, c.Policy.Global.Drop = 1, modes.DropNew })
	r.sendAll([]string{"a", "b"})
	r.refused(redisq.ErrQueueFull, "c")
	r.command("/queue cap:2 drop:old")
	r.send("c")
	r.are(redisq.Waiting, "b")
	r.send("d")
	r.are(redisq.Dropped, "b")
	r.send("e", capped(3, modes.DropNew))
	r.refused(redisq.ErrQueueFull, "f", capped(3, modes.DropNew))
}

func TestACapBelowOneIsIgnoredEverywhere(t *testing.T) {
	r := newRig(t, func(c *redisq.Config) { c.Policy.Global.Cap = -1 })
	r.equal("cap", r.session(chat).Settings.Cap, 20)
	r.command("/queue cap:2 drop:new")
	r.command("/queue cap:0")
	r.sendAll([]string{"a", "b", "c"}, capped(-5, ""))
	r.refused(redisq.ErrQueueFull, "d", capped(-5, ""))
}

func TestAMessagesOwnSettingsMayUseAnySpelling(t *testing.T) {
	r := newRig(t)
	r.equal("mode", r.send("a", as("Steer+Backlog"), capped(1, "oldest")).Mode, modes.SteerBacklog)
}
