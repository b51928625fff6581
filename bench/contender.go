package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

type settings = map[string]int

// A contender is a queue at particular settings. docs/performance.md says how they were chosen.
type contender struct {
	name       string
	queue      string
	ordered    bool     // promises order within a session at any concurrency
	settings   settings // for throughput; split puts the sender and the worker in separate processes
	lone       settings // replaces some of those where messages come one at a time
	four       settings // and in each of four worker processes
	long       settings // and for long messages
	overHTTP   bool     // the ingress and worker programs instead of a driver
	spreadOnly bool
}

const (
	steerName    = "laneq, steer mode"
	defaultsName = "laneq, steer mode with its 500 ms debounce"
	httpName     = "laneq, HTTP ingress and echo worker"
)

var allContenders = map[string]contender{
	"laneq":            laneq("laneq", settings{}),
	"laneq-steer":      laneq(steerName, settings{"steer": 1}),
	"laneq-defaults":   laneq(defaultsName, settings{"steer": 1, "debounceMs": 500}),
	"laneq-http":       {name: httpName, queue: "laneq", overHTTP: true, spreadOnly: true, settings: settings{"batch": 1}},
	"laneq-http-batch": {name: "laneq, the same with 32 messages to a request", queue: "laneq", overHTTP: true, spreadOnly: true, settings: settings{"batch": 32}},
	"bullmq": {
		name: "BullMQ", queue: "bullmq",
		settings: settings{"split": 0, "handlers": concurrency, "keep": 0, "loops": 1, "pipeline": 0, "events": 10000},
		lone:     settings{"handlers": 1},
	},
	"groupmq": {
		name: "GroupMQ", queue: "groupmq", ordered: true,
		settings: settings{"split": 0, "handlers": concurrency, "keep": 0, "loops": 64, "pipeline": 0, "batch": 64},
		four:     settings{"loops": 4},
		long:     settings{"batch": 0},
		lone:     settings{"loops": 1, "batch": 0},
	},
	"asynq": {
		name: "asynq", queue: "asynq",
		settings: settings{"split": 0, "handlers": concurrency, "keep": 0, "loops": 64, "pipeline": 1, "pollMicros": 10000},
		lone:     settings{"pipeline": 0},
		long:     settings{"pipeline": 0},
	},
	"asynq-plain": {
		name: "asynq, plain", queue: "asynq", spreadOnly: true,
		settings: settings{"split": 0, "handlers": concurrency, "keep": 0, "loops": 1, "pipeline": 0, "pollMicros": 10000},
	},
}

func laneq(name string, changes settings) contender {
	return contender{
		name: name, queue: "laneq", ordered: true, spreadOnly: len(changes) > 0,
		settings: settings{"split": 0, "handlers": concurrency, "steer": 0, "debounceMs": 0},
	}.with(changes)
}

func (c contender) isPeer() bool { return !strings.HasPrefix(c.queue, "laneq") }

func (c contender) with(changes settings) contender {
	merged := settings{}
	maps.Copy(merged, c.settings)
	maps.Copy(merged, changes)
	c.settings = merged
	return c
}

// parseContender reads a queue's name and any settings to try, as in "groupmq:batch=32:loops=4".
func parseContender(spec string) (contender, error) {
	words := strings.Split(spec, ":")
	c, known := allContenders[strings.ToLower(words[0])]
	if !known {
		return c, fmt.Errorf("unknown contender %q: choose from %v", words[0], slices.Sorted(maps.Keys(allContenders)))
	}
	changes := settings{}
	for _, word := range words[1:] {
		key, text, _ := strings.Cut(word, "=")
		value, err := strconv.Atoi(text)
		if _, known := c.settings[key]; !known || err != nil {
			return c, fmt.Errorf("bad setting %q: %s takes whole numbers for %v", word, c.name, slices.Sorted(maps.Keys(c.settings)))
		}
		changes[key] = value
		c.name += " " + word
	}
	c.lone = c.with(c.lone).with(changes).settings
	c.four = c.with(c.four).with(changes).settings
	c.long = c.with(c.long).with(changes).settings
	return c.with(changes), nil
}
