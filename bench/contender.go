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
	name     string
	queue    string
	ordered  bool     // promises order within a session at any concurrency
	settings settings // for throughput; split puts the sender and the worker in separate processes
	lone     settings // replaces some of those where messages come one at a time
}

var allContenders = map[string]contender{
	"laneq": {name: "laneq", queue: "laneq", ordered: true, settings: settings{"split": 0, "handlers": concurrency, "steer": 0, "debounceMs": 0}},
	"bullmq": {
		name: "BullMQ", queue: "bullmq",
		settings: settings{"split": 0, "handlers": concurrency, "keep": 0, "loops": 1, "pipeline": 0, "events": 10000},
	},
	"groupmq": {
		name: "GroupMQ", queue: "groupmq", ordered: true,
		settings: settings{"split": 0, "handlers": concurrency, "keep": 0, "loops": 8, "pipeline": 0, "batch": 64},
		lone:     settings{"loops": 1, "batch": 0},
	},
	"asynq": {
		name: "asynq", queue: "asynq",
		settings: settings{"split": 0, "handlers": concurrency, "keep": 0, "loops": 64, "pipeline": 1, "pollMicros": 10000},
		lone:     settings{"pipeline": 0},
	},
	"asynq-plain": {
		name: "asynq, plain", queue: "asynq",
		settings: settings{"split": 0, "handlers": concurrency, "keep": 0, "loops": 1, "pipeline": 0, "pollMicros": 10000},
	},
}

func (c contender) isPeer() bool { return c.queue != "laneq" }

func (c contender) with(changes settings) contender {
	c.settings = maps.Clone(c.settings)
	maps.Copy(c.settings, changes)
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
	return c.with(changes), nil
}
