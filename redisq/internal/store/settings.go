package store

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/transport"
)

// settings is a shard's copy of what the fleet shares. Every call says which version it has, and is told of a newer one.
type settings struct {
	*schema.Settings
	version string
}

// LaneLimits is a lane's configured limit and rate, as the semaphore keeps them.
type LaneLimits struct {
	Limit  int   `json:"limit,omitzero"`
	Starts int   `json:"starts,omitzero"`
	Per    int64 `json:"per,omitzero"`
}

// Settings returns the fleet's settings, as of the shard's last reply.
func (s *Shard) Settings() *schema.Settings { return s.settings.Load().Settings }

func (s *Shard) retention() *schema.Retention {
	return cmp.Or(s.Settings().Retention, s.store.options.DefaultRetention)
}

// noteSettings takes in the stored settings. If Redis has lost those that this process was configured with, it may restore them.
func (s *Shard) noteSettings(ctx context.Context, version, encoded string, restore bool) {
	stored := &schema.Settings{}
	if err := decode(encoded, stored); err != nil {
		s.store.options.Logger.Error("the fleet's settings are damaged, and the defaults apply", "shard", s.Index, "error", err)
	}
	s.settings.Store(&settings{stored, version})
	if o := s.store.options; restore && (o.Retention != nil && stored.Retention == nil || o.Lanes != nil && !stored.LanesConfigured) {
		if err := s.SetUp(ctx, false); err != nil {
			o.Logger.Warn("the configured limits could not be restored", "shard", s.Index, "error", err)
		}
	}
}

// setupCall runs an op that may be repeated freely, on a shard that may be empty.
func (s *Shard) setupCall(ctx context.Context, op *transport.Script) transport.Answer {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	c := s.newCaller(kindSetup, kindSetup, s.store.options.CallTimeout)
	go c.Run(ctx) //nolint:errcheck // only a worker's caller can be fenced
	return c.Do(ctx, op)
}

// padding keeps the index of locks out of Redis's compact encoding, whose every operation is a linear search.
var padding = strings.Repeat("#", 65)

// SetUp prepares the shard and stores the process's fleet-wide settings. Without overrule, it stores only those that Redis lacks.
func (s *Shard) SetUp(ctx context.Context, overrule bool) error {
	a := s.setupCall(ctx, transport.Command("setup.shard").And("HSET", s.Prefix+"locks", padding, ""))
	if a.Err != nil {
		return a.Err
	}
	if a.Line != s.store.format {
		return s.store.wrongFormat(a.Line)
	}
	o := s.store.options
	return s.configure(ctx, func(next *schema.Settings, op *transport.Script) {
		if was := s.retention(); o.Retention != nil && (overrule || next.Retention == nil) {
			if next.Retention = o.Retention; isShorter(o.Retention, was) {
				op.And("HSET", s.Ledger, "rescan", "0")
			}
		}
		if o.Lanes != nil && (overrule || !next.LanesConfigured) {
			next.LanesConfigured, next.Lanes = true, slices.Sorted(maps.Keys(o.Lanes))
			op.And("+semaphore.configure", s.encodeLanes(o.Lanes))
		}
	})
}

func isShorter(a, b *schema.Retention) bool {
	return a.Messages < b.Messages || a.Events < b.Events || a.Deltas < b.Deltas ||
		a.Conversations != 0 && (b.Conversations == 0 || a.Conversations < b.Conversations)
}

func (s *Shard) encodeLanes(lanes map[string]LaneLimits) string {
	homed := map[string]LaneLimits{}
	for name, limits := range lanes {
		if s.store.ShardOf(name) == s && limits != (LaneLimits{}) {
			homed[escape(name)] = limits
		}
	}
	encoded, _ := json.Marshal(homed) // tokens and integers always encode
	return string(encoded)
}

// configure stores a change to the settings, with any commands that go with it.
func (s *Shard) configure(ctx context.Context, change func(next *schema.Settings, op *transport.Script)) error {
	for {
		current := s.settings.Load()
		next, op := &settings{proto.CloneOf(current.Settings), current.version}, transport.Command("setup.guard", "settings_version", current.version)
		change(next.Settings, op)
		if !proto.Equal(next.Settings, current.Settings) {
			next.version = newVersion()
		} else if len(op.Commands) == 1 {
			return nil
		}
		op.And("HSET", s.Ledger, "settings_version", next.version, "settings", encode(next.Settings))
		if a := s.setupCall(ctx, op); a.Line != "moved" {
			if a.Err == nil {
				s.settings.Store(next)
			}
			return a.Err
		}
	}
}

// maxDestinations is how many are remembered. Past it, the one whose consumer started longest ago is forgotten.
const maxDestinations = 256

// A consumer that is still running takes its place back, from one that has had its own for
// minRemembered milliseconds. So too many running ones cannot keep the settings changing at every call.
const minRemembered = 5000

func oldest(known map[string]*schema.Destination) string {
	return slices.MinFunc(slices.Collect(maps.Keys(known)), func(a, b string) int {
		return cmp.Compare(known[a].Registered, known[b].Registered)
	})
}

// Register stores which notices a destination wants. Without overrule, it does so only if Redis has lost that.
func (s *Shard) Register(ctx context.Context, destination string, notices *schema.Notices, overrule bool) error {
	known := s.Settings().Destinations
	if !overrule && (known[destination] != nil || len(known) >= maxDestinations && known[oldest(known)].Registered > s.Now()-minRemembered) {
		return nil
	}
	return s.configure(ctx, func(next *schema.Settings, _ *transport.Script) {
		if next.Destinations == nil {
			next.Destinations = map[string]*schema.Destination{}
		}
		delete(next.Destinations, destination)
		if known := next.Destinations; len(known) >= maxDestinations {
			delete(known, oldest(known))
		}
		next.Destinations[destination] = &schema.Destination{Notices: notices, Registered: s.Now()}
	})
}

// Ping returns nil if every shard answers. It also brings their settings up to date.
func (st *Store) Ping(ctx context.Context) error {
	_, err := st.readEveryShard(ctx, func(*Shard) [][]string { return nil })
	return err
}
