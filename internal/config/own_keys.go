package config

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/laneq/laneq/internal/reply"
	"github.com/laneq/laneq/redisq"
)

// readOwnKeys reads the laneq object, whose settings outrank those from OpenClaw's keys.
func (f *File) readOwnKeys(n *node) {
	defer n.refuseOtherKeys()
	for name, entry := range n.key("lanes").entries() {
		lane, shared := readLane(entry), f.Queue.Lanes[name]
		lane.Limit, lane.Timeout = cmp.Or(lane.Limit, shared.Limit), cmp.Or(lane.Timeout, shared.Timeout)
		f.Queue.Lanes[name] = lane
	}
	f.Queue.Policy.PluginDebounce = mapOf(n.key("pluginDebounceMs"), readDebounce)
	f.Queue.BotName = readBotNames(n.key("botName"))
	f.Queue.Shards = n.key("shards").positive()
	f.Queue.Limits = readLimits(n.key("limits"))
	f.Queue.Retention = readRetention(n.key("retention"))
	f.Worker = readWorker(n.key("worker"), f.Worker.BlockSize)
	f.Destinations = mapOf(n.key("destinations"), readDestination)
	f.Runtimes = readRuntimes(n.key("runtimes"))
}

func readBotNames(n *node) string {
	var names []string
	for _, item := range n.items() {
		name := item.text() // a Discord id is a number, and too long for a float
		item.check(checkBotName(name))
		names = append(names, name)
	}
	return strings.Join(names, ",")
}

// checkBotName refuses a name that no command could address, since /stop@name would then be plain text.
func checkBotName(s string) error {
	if strings.ContainsFunc(s, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
		return fmt.Errorf("%.40q is not valid: use the one word that follows the @ in /stop@SomeBot, or a list of such names and ids", s)
	}
	return nil
}

func readLane(n *node) redisq.LaneConfig {
	defer n.refuseOtherKeys()
	return redisq.LaneConfig{Limit: n.key("limit").positive(), Rate: readRate(n.key("rate")), Timeout: n.key("timeout").duration()}
}

func readRate(n *node) redisq.Rate {
	defer n.refuseOtherKeys()
	return redisq.Rate{Starts: n.required("starts").positive(), Per: n.required("per").duration()}
}

func readLimits(n *node) redisq.Limits {
	defer n.refuseOtherKeys()
	return redisq.Limits{
		MessageBytes:    n.key("messageBytes").positive(),
		SessionMessages: n.key("sessionMessages").positive(),
		SessionBytes:    n.key("sessionBytes").positive(),
		ReplyBytes:      n.key("replyBytes").positive(),
		StoreBytes:      n.key("storeBytes").positive(),
	}
}

// readRetention fills every field, so that removing a key from the file restores its default.
func readRetention(n *node) redisq.Retention {
	defer n.refuseOtherKeys()
	standard := redisq.DefaultRetention()
	return redisq.Retention{
		Messages:      cmp.Or(n.key("messages").duration(), standard.Messages),
		Events:        cmp.Or(n.key("events").duration(), standard.Events),
		Deltas:        cmp.Or(n.key("deltas").duration(), standard.Deltas),
		Conversations: cmp.Or(n.key("conversations").duration(), standard.Conversations),
		EventBytes:    cmp.Or(n.key("eventBytes").positive(), standard.EventBytes),
	}
}

func readWorker(n *node, blockSize int) redisq.WorkerConfig {
	defer n.refuseOtherKeys()
	silentWord, silenceOff := readSilentWord(n.key("silentWord"))
	return redisq.WorkerConfig{
		Lease:         n.key("lease").duration(),
		AbortGrace:    n.key("abortGrace").duration(),
		RetryBackoff:  n.key("retryBackoff").duration(),
		MaxFailures:   n.key("maxFailures").positive(),
		DeltaInterval: n.key("deltaInterval").duration(),
		BlockSize:     cmp.Or(n.key("blockSize").integer(reply.MinBlockSize, reply.MaxBlockSize), blockSize),
		SilentWord:    silentWord,
		NoSilentWord:  silenceOff,
	}
}

// readSilentWord takes false or an empty text for no word at all.
func readSilentWord(n *node) (word string, off bool) {
	word = parse(n, func(s string) (string, error) { return s, reply.Options{SilentWord: s}.Validate() })
	if word == "true" || word == "false" {
		return "", word == "false"
	}
	return word, n.isSet() && word == ""
}

func readDestination(n *node) Destination {
	defer n.refuseOtherKeys()
	return Destination{
		URL:     n.required("url").httpURL(),
		Secrets: n.required("secret").texts(),
		Delivery: redisq.DeliveryConfig{
			Queued:      n.key("queued").flag(),
			Started:     n.key("started").flag(),
			Previews:    n.key("previews").duration(),
			Concurrency: n.key("concurrency").positive(),
			Timeout:     n.key("timeout").duration(),
			Backoff:     n.key("backoff").duration(),
			GiveUpAfter: n.key("giveUpAfter").duration(),
			Lease:       n.key("lease").duration(),
		},
	}
}
