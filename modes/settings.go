package modes

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"
)

const (
	defaultDebounce = 500 * time.Millisecond
	defaultCap      = 20
	maxDebounce     = 24 * time.Hour
	// maxCap is beyond any session's size, and small enough to stay exact in Redis's Lua.
	maxCap = math.MaxInt32
)

// Settings is one layer of queue settings: a message's own, a session's override, or the global ones.
// A zero field is unset, and leaves the choice to the next layer.
type Settings struct {
	// Mode defaults to Steer.
	Mode Mode
	// Debounce is how long the session must be quiet before a waiting turn starts, from 0 to 24 h.
	// It defaults to 500 ms.
	Debounce *time.Duration
	// Cap bounds the session's waiting messages. Below 1 it is unset. It defaults to 20.
	Cap int
	// Drop defaults to DropSummarize.
	Drop Drop
}

// Or fills the unset fields of s from fallback.
func (s Settings) Or(fallback Settings) Settings {
	return Settings{
		Mode:     cmp.Or(s.Mode, fallback.Mode),
		Debounce: cmp.Or(s.Debounce, fallback.Debounce),
		Cap:      cmp.Or(max(s.Cap, 0), max(fallback.Cap, 0)),
		Drop:     cmp.Or(s.Drop, fallback.Drop),
	}
}

// Canonical turns any spelling into this package's constants and an ignored cap into 0.
// Its error names every invalid field.
func (s Settings) Canonical() (Settings, error) {
	var modeErr, debounceErr, dropErr error
	if s.Mode != "" {
		s.Mode, modeErr = ParseMode(string(s.Mode))
	}
	if s.Debounce != nil {
		debounceErr = checkDebounce(*s.Debounce)
	}
	if s.Drop != "" {
		s.Drop, dropErr = ParseDrop(string(s.Drop))
	}
	s.Cap = min(max(s.Cap, 0), maxCap)
	if err := errors.Join(modeErr, debounceErr, dropErr); err != nil {
		return Settings{}, err
	}
	return s, nil
}

func checkDebounce(d time.Duration) error {
	if d < 0 || d > maxDebounce {
		return fmt.Errorf("debounce %v is out of range: use 0 to 24h", d)
	}
	return nil
}

// Policy holds the configured layers, which rank below a message's own settings and its session's override.
// The maps are keyed by channel name, compared exactly.
type Policy struct {
	Global Settings
	// ByChannel outranks Global.Mode.
	ByChannel map[string]Mode
	// DebounceByChannel is the operator's choice. It outranks PluginDebounce, the default that
	// suits a channel's plugin, which outranks Global.Debounce.
	DebounceByChannel, PluginDebounce map[string]time.Duration
}

// Canonical returns a copy of p in canonical spelling, or an error that names every invalid entry.
func (p Policy) Canonical() (Policy, error) {
	debounce := func(d time.Duration) (time.Duration, error) { return d, checkDebounce(d) }
	mode := func(m Mode) (Mode, error) { return ParseMode(string(m)) }

	var errs [4]error
	p.Global, errs[0] = p.Global.Canonical()
	p.ByChannel, errs[1] = mapChannels(p.ByChannel, mode)
	p.DebounceByChannel, errs[2] = mapChannels(p.DebounceByChannel, debounce)
	p.PluginDebounce, errs[3] = mapChannels(p.PluginDebounce, debounce)
	if err := errors.Join(errs[:]...); err != nil {
		return Policy{}, err
	}
	return p, nil
}

func mapChannels[V any](in map[string]V, canonical func(V) (V, error)) (map[string]V, error) {
	if in == nil {
		return nil, nil
	}
	out := make(map[string]V, len(in))
	var errs []error
	for channel, value := range in {
		var err error
		if out[channel], err = canonical(value); err != nil {
			errs = append(errs, fmt.Errorf("channel %s: %w", quote(channel), err))
		}
	}
	return out, errors.Join(errs...)
}

// For resolves the policy for one channel. Every field of the result is set.
func (p Policy) For(channel string) Settings {
	debounce := defaultDebounce
	if d, ok := p.DebounceByChannel[channel]; ok {
		debounce = d
	} else if d, ok := p.PluginDebounce[channel]; ok {
		debounce = d
	} else if p.Global.Debounce != nil {
		debounce = *p.Global.Debounce
	}
	return Settings{Mode: p.ByChannel[channel], Debounce: &debounce}.
		Or(p.Global).
		Or(Settings{Mode: Steer, Cap: defaultCap, Drop: DropSummarize})
}
