package config

import (
	"maps"
	"math"
	"time"

	"github.com/laneq/laneq/internal/reply"
	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

// readOpenClawKeys reads the keys that laneq shares with openclaw.json.
// Only messages.queue is wholly ours; unknown keys elsewhere are OpenClaw's. Its older spellings yield to the newer.
func (f *File) readOpenClawKeys(root *node) {
	f.Queue.Policy = readPolicy(root.key("messages").key("queue").or(root.key("routing").key("queue")))

	defaults, older := root.key("agents").key("defaults"), root.key("agent")
	agent := func(key string) *node { return defaults.key(key).or(older.key(key)) }
	subagents := func(key string) *node { return defaults.key("subagents").key(key).or(older.key("subagents").key(key)) }
	f.Queue.RunTimeout = readTimeoutSeconds(agent("timeoutSeconds"))
	if size := agent("blockStreamingChunk").key("maxChars").positive(); size > 0 {
		f.Worker.BlockSize = min(max(size, reply.MinBlockSize), reply.MaxBlockSize)
	}

	cron := redisq.LaneConfig{Limit: root.key("cron").key("maxConcurrentRuns").positive()}
	f.Queue.Lanes = map[string]redisq.LaneConfig{
		redisq.LaneMain:       {Limit: agent("maxConcurrent").positive()},
		redisq.LaneSubagent:   {Limit: subagents("maxConcurrent").positive(), Timeout: readTimeoutSeconds(subagents("runTimeoutSeconds"))},
		redisq.LaneCron:       cron,
		redisq.LaneCronNested: cron,
	}
	maps.DeleteFunc(f.Queue.Lanes, func(_ string, lane redisq.LaneConfig) bool { return lane == redisq.LaneConfig{} })

	diagnostics := root.key("diagnostics")
	enabled := diagnostics.key("enabled")
	f.Diagnostics = Diagnostics{
		Disabled:   enabled.isSet() && !enabled.flag(),
		WarnAfter:  time.Duration(diagnostics.key("stuckSessionWarnMs").positive()) * time.Millisecond,
		AbortAfter: time.Duration(diagnostics.key("stuckSessionAbortMs").positive()) * time.Millisecond,
	}
}

// readTimeoutSeconds reads a time limit for which 0 means none, as it does to OpenClaw.
func readTimeoutSeconds(n *node) time.Duration {
	seconds := n.integer(0, math.MaxInt32)
	if n.isSet() && seconds == 0 {
		seconds = math.MaxInt32
	}
	return time.Duration(seconds) * time.Second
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
		ByChannel:         mapOf(n.key("byChannel").or(n.key("byProvider")).or(n.key("bySurface")), readMode),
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
