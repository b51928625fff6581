package redisq

import (
	"cmp"
	"log/slog"
	"regexp"
	"time"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/store"
)

const (
	maxNameBytes         = 512
	maxLanes             = 256
	maxShards            = 64
	defaultClusterShards = 12
	defaultRunTimeout    = 48 * time.Hour
)

// The lanes that have a meaning of their own. Any other name makes a lane with a limit of 1.
const (
	LaneMain       = "main"
	LaneSubagent   = "subagent"
	LaneCron       = "cron"
	LaneCronNested = "cron-nested"
	LaneNested     = "nested"
)

// Config configures a [Queue]. The zero value is ready to use.
type Config struct {
	// Namespace prefixes every key and channel, so that queues can share a Redis. Default "laneq".
	Namespace string
	// Shards is how many hash slots the sessions spread over. It is fixed when
	// the queue is first opened. More shards use more Cluster masters; one is
	// fastest on a single server. Default: what is stored, else 1, or 12 on Cluster.
	Shards int
	// Policy gives the settings of messages that this process sends, where
	// neither the message nor its session has its own.
	Policy modes.Policy
	// BotName, if set, is the only name to which a command may be addressed. It may list several names and ids, with commas.
	BotName string
	// Lanes replaces the configured limits and rates of the whole fleet. With
	// nil, they stay as they are. Unnamed lanes have 4 (main), 8 (subagent) or 1.
	Lanes map[string]LaneConfig
	// Retention replaces that of the whole fleet. With the zero value, it stays as it is.
	Retention Retention
	// Limits bounds what this process accepts.
	Limits Limits
	// RunTimeout is for messages without a timeout. The sender's goes before the worker's. Default 48 h.
	RunTimeout time.Duration
	// CallTimeout is how long a call waits for Redis before [ErrUnavailable]. Default 5 s.
	CallTimeout time.Duration
	// Logger gets notices and background errors. Default [slog.Default].
	Logger *slog.Logger
}

// LaneConfig is a lane's configured limit, rate and run timeout.
type LaneConfig struct {
	// Limit is the most runs at once in the whole fleet. Zero keeps the built-in limit.
	Limit int
	Rate  Rate
	// Timeout is for the lane's messages that this process sends without one. Default [Config.RunTimeout].
	Timeout time.Duration
}

// Rate allows at most Starts run starts in any period of Per. The zero value allows any number.
type Rate struct {
	Starts int
	Per    time.Duration
}

// Retention says how long finished things are kept. A zero field has its default.
// Unfinished work, dead letters, undelivered outcomes and overrides never expire.
type Retention struct {
	// Messages is how long a finished message's state and reply can be looked up, and its id is a duplicate. Default 24 h.
	Messages time.Duration
	// Events is how long a reader can resume from an event. Default 1 h.
	Events time.Duration
	// Deltas is how long streamed text outlasts its run, whose reply has all of it. Default 1 min.
	Deltas time.Duration
	// Conversations is how long an idle session's store is kept. Default: for ever.
	Conversations time.Duration
	// EventBytes bounds a session's event log, of which at least the newer half is kept. Default 1 MiB.
	EventBytes int
}

// DefaultRetention returns the retention of a queue that was never given one.
func DefaultRetention() Retention {
	return Retention{Messages: 24 * time.Hour, Events: time.Hour, Deltas: time.Minute, EventBytes: 1 << 20}
}

func (r Retention) stored() *schema.Retention {
	d := DefaultRetention()
	return &schema.Retention{
		Messages: session.Millis(cmp.Or(r.Messages, d.Messages)), Events: session.Millis(cmp.Or(r.Events, d.Events)),
		Deltas: session.Millis(cmp.Or(r.Deltas, d.Deltas)), Conversations: session.Millis(r.Conversations),
		EventBytes: int64(cmp.Or(r.EventBytes, d.EventBytes)),
	}
}

// Limits are the sizes past which input is refused. A zero field has its default.
type Limits struct {
	// MessageBytes bounds a message's text and data together. Default 1 MiB.
	MessageBytes int
	// SessionMessages bounds a session's unfinished messages, whatever its cap. Default 10,000.
	SessionMessages int
	// SessionBytes bounds their size. Default 32 MiB.
	SessionBytes int
	// ReplyBytes bounds a run's reply; a run that writes more fails. Default 8 MiB.
	ReplyBytes int
	// StoreBytes bounds one value in a run's store. Default 32 MiB.
	StoreBytes int
}

var namespacePattern = regexp.MustCompile(`^[A-Za-z0-9_.:-]{1,64}$`)

func (c Config) withDefaults() (Config, error) {
	c.Namespace = cmp.Or(c.Namespace, "laneq")
	c.CallTimeout = cmp.Or(c.CallTimeout, 5*time.Second)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.Limits = Limits{
		MessageBytes:    cmp.Or(c.Limits.MessageBytes, 1<<20),
		SessionMessages: cmp.Or(c.Limits.SessionMessages, 10_000),
		SessionBytes:    cmp.Or(c.Limits.SessionBytes, 32<<20),
		ReplyBytes:      cmp.Or(c.Limits.ReplyBytes, 8<<20),
		StoreBytes:      cmp.Or(c.Limits.StoreBytes, 32<<20),
	}
	var err error
	if c.Policy, err = c.Policy.Canonical(); err != nil {
		return c, invalid("policy: %w", err)
	}
	return c, c.validate()
}

func (c Config) validate() error {
	r, l := c.Retention, c.Limits
	switch {
	case !namespacePattern.MatchString(c.Namespace):
		return invalid("namespace %q: use 1 to 64 letters, digits and _ . : -", c.Namespace)
	case c.Shards < 0 || c.Shards > maxShards:
		return invalid("shard count %d: use 1 to %d", c.Shards, maxShards)
	case min(c.RunTimeout, c.CallTimeout) < 0:
		return invalid("timeout: it is negative")
	case min(r.Messages, r.Events, r.Deltas, r.Conversations) < 0 || r.EventBytes < 0:
		return invalid("retention: a field is negative")
	case min(l.MessageBytes, l.SessionMessages, l.SessionBytes, l.ReplyBytes, l.StoreBytes) < 0:
		return invalid("limits: a field is negative")
	case len(c.Lanes) > maxLanes:
		return invalid("lanes: %d are configured, and the limit is %d", len(c.Lanes), maxLanes)
	}
	for name, lane := range c.Lanes {
		if err := checkRequired("lane", name); err != nil {
			return err
		}
		if rate := lane.Rate; lane.Limit < 0 || lane.Timeout < 0 || rate != (Rate{}) && (rate.Starts < 1 || rate.Per <= 0) {
			return invalid("lane %q: its limit, its timeout, and both parts of a rate, must be positive", name)
		}
	}
	return nil
}

func (c Config) storeOptions() store.Options {
	options := store.Options{
		Namespace: c.Namespace, Shards: c.Shards, CallTimeout: c.CallTimeout, Logger: c.Logger, DefaultRetention: Retention{}.stored(),
	}
	if c.Retention != (Retention{}) {
		options.Retention = c.Retention.stored()
	}
	if c.Lanes != nil {
		options.Lanes = map[string]store.LaneLimits{}
	}
	for name, lane := range c.Lanes {
		options.Lanes[name] = store.LaneLimits{Limit: lane.Limit, Starts: lane.Rate.Starts, Per: session.Millis(lane.Rate.Per)}
	}
	return options
}
