package config

import (
	"math"
	"time"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

// readOpenClawKeys reads the keys that laneq shares with openclaw.json.
// Only messages.queue is wholly ours; unknown keys elsewhere are OpenClaw's.
func (f *File) readOpenClawKeys(root *node) {
	f.Queue.Policy = readPolicy(root.key("messages").key("queue"))

	agents := root.key("agents").key("defaults")
	f.Queue.RunTimeout = time.Duration(agents.key("timeoutSeconds").integer(0, math.MaxInt32)) * time.Second

	cronLimit := root.key("cron").key("maxConcurrentRuns").positive()
	f.Queue.Lanes = map[string]redisq.LaneConfig{}
	for lane, limit := range map[string]int{
		redisq.LaneMain:       agents.key("maxConcurrent").positive(),
		redisq.LaneSubagent:   agents.key("subagents").key("maxConcurrent").positive(),
		redisq.LaneCron:       cronLimit,
		redisq.LaneCronNested: cronLimit,
	} {
		if limit > 0 {
			f.Queue.Lanes[lane] = redisq.LaneConfig{Limit: limit}
		}
	}

	diagnostics := root.key("diagnostics")
	enabled := diagnostics.key("enabled")
	f.Diagnostics = Diagnostics{
		Disabled:   enabled.isSet() && !enabled.flag(),
		WarnAfter:  time.Duration(diagnostics.key("stuckSessionWarnMs").positive()) * time.Millisecond,
		AbortAfter: time.Duration(diagnostics.key("stuckSessionAbortMs").positive()) * time.Millisecond,
	}
}

func readPolicy(n *node) modes.Policy {
	defer n.refuseOtherKeys()
	return modes.Policy{
		Global: modes.Settings{
			Mode:     readMode(n.key("mode")),
			Debounce: optional(n.key("debounceMs"), readDebounce),
			Cap:      max(n.key("cap").integer(math.MinInt32, math.MaxInt32), 0),
			Drop:     parse(n.key("drop"), modes.ParseDrop),
		},
		ByChannel:         mapOf(n.key("byChannel"), readMode),
		DebounceByChannel: mapOf(n.key("debounceMsByChannel"), readDebounce),
	}
}

func readMode(n *node) modes.Mode { return parse(n, modes.ParseMode) }

func readDebounce(n *node) time.Duration {
	debounce := parse(n, modes.ParseDuration)
	_, err := modes.Settings{Debounce: &debounce}.Canonical()
	n.check(err)
	return debounce
}
