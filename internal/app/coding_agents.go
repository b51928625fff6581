package app

import (
	"cmp"
	"context"

	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/codex"
	"github.com/laneq/laneq/runtimes/codingagent"
	"github.com/laneq/laneq/runtimes/pi"
)

func buildCodex(_ context.Context, setup runtimeSetup) (redisq.Handler, func(), error) {
	file := setup.File.Codex
	handler, err := codex.New(codex.Config{Settings: setup.complete(file.Settings), Access: codex.Access(file.Access), Approve: file.Approve})
	return handler, func() {}, err
}

func buildPi(_ context.Context, setup runtimeSetup) (redisq.Handler, func(), error) {
	file := setup.File.Pi
	handler, err := pi.New(pi.Config{Settings: setup.complete(file.Settings), Tools: file.Tools})
	return handler, func() {}, err
}

// complete adds what does not come from the config file.
func (s runtimeSetup) complete(file codingagent.Settings) codingagent.Settings {
	file.Model, file.Logger = cmp.Or(s.Env.Model, file.Model), s.Logger
	return file
}
