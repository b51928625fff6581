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
	name      string
	queue     string
	ordered   bool                // promises order within a session at any concurrency
	settings  settings            // split puts the sender and the worker in separate processes
	workloads map[string]settings // those that it takes part in, with the settings that differ there
	trying    settings            // from the command line, which outranks both
	overHTTP  bool                // the ingress and worker programs instead of a driver
	reference bool                // no headline figure rests on it
	build     *build
}

const (
	followupName = "laneq"
	defaultsName = "laneq, default mode"
	steerName    = "laneq, steer mode without debounce"
	httpName     = "laneq, HTTP ingress and echo worker"
)

const defaultContenders = "laneq-defaults,laneq,laneq-steer,laneq-http,laneq-http-batch,bullmq,groupmq,asynq,asynq-plain"

var (
	laneqSettings = settings{"split": 0, "handlers": concurrency, "steer": 0, "debounceMs": 0}
	// BullMQ and asynq keep a session's order only by running one message at a time, and GroupMQ is fastest so.
	oneAtATime = settings{"handlers": 1, "loops": 1, "pipeline": 0, "batch": 0}
	spreadOnly = map[string]settings{"spread": nil}
)

var allContenders = map[string]contender{
	"laneq": {
		name: followupName, queue: "laneq", ordered: true, settings: laneqSettings,
		workloads: map[string]settings{"spread": nil, "chat": nil, "hot": nil, "pickup": nil, "cluster": nil, "four": nil, "long": nil, "memory": nil},
	},
	"laneq-defaults": {
		name: defaultsName, queue: "laneq", ordered: true, settings: laneqSettings,
		workloads: map[string]settings{"spread": {"steer": 1, "debounceMs": 500}},
	},
	"laneq-steer": {
		name: steerName, queue: "laneq", ordered: true, reference: true, settings: laneqSettings,
		workloads: map[string]settings{"spread": {"steer": 1}},
	},
	"laneq-http": {
		name: httpName, queue: "laneq", overHTTP: true, settings: settings{"batch": 1}, workloads: spreadOnly,
	},
	"laneq-http-batch": {
		name: "laneq, HTTP with 32 messages to a request", queue: "laneq", overHTTP: true, reference: true, settings: settings{"batch": 32}, workloads: spreadOnly,
	},
	"bullmq": {
		name: "BullMQ", queue: "bullmq",
		settings:  settings{"split": 0, "handlers": concurrency, "keep": 0, "loops": 1, "pipeline": 0, "events": 10000},
		workloads: map[string]settings{"spread": nil, "hot": oneAtATime, "pickup": oneAtATime, "four": nil, "long": nil, "memory": {"keep": 1}},
	},
	"groupmq": {
		name: "GroupMQ", queue: "groupmq", ordered: true,
		settings: settings{"split": 0, "handlers": concurrency, "keep": 0, "loops": 64, "pipeline": 0, "batch": 64},
		workloads: map[string]settings{
			"spread": nil, "chat": nil, "hot": oneAtATime, "pickup": {"loops": 1, "batch": 0},
			"four": {"loops": 4}, "long": {"batch": 0}, "memory": {"keep": 1},
		},
	},
	"asynq": {
		name: "asynq", queue: "asynq",
		settings:  settings{"split": 0, "handlers": concurrency, "keep": 0, "loops": 64, "pipeline": 1, "pollMicros": 10000},
		workloads: map[string]settings{"spread": nil, "hot": oneAtATime, "pickup": {"pipeline": 0}, "four": nil, "long": {"pipeline": 0}, "memory": {"keep": 1}},
	},
	"asynq-plain": {
		name: "asynq, plain", queue: "asynq", reference: true, workloads: spreadOnly,
		settings: settings{"split": 0, "handlers": concurrency, "keep": 0, "loops": 1, "pipeline": 0, "pollMicros": 10000},
	},
}

func (c contender) isPeer() bool { return !strings.HasPrefix(c.queue, "laneq") }

func (c contender) with(changes settings) contender {
	merged := settings{}
	maps.Copy(merged, c.settings)
	maps.Copy(merged, changes)
	maps.Copy(merged, c.trying)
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
	c.trying = settings{}
	for _, word := range words[1:] {
		key, text, _ := strings.Cut(word, "=")
		value, err := strconv.Atoi(text)
		if _, known := c.settings[key]; !known || err != nil {
			return c, fmt.Errorf("bad setting %q: %s takes whole numbers for %v", word, c.name, slices.Sorted(maps.Keys(c.settings)))
		}
		c.trying[key] = value
		c.name += " " + word
	}
	return c, nil
}
