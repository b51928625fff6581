package app

import (
	"cmp"
	"context"

	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/codex"
	"github.com/laneq/laneq/runtimes/pi"
)

func buildCodex(_ context.Context, setup runtimeSetup) (redisq.Handler, func(), error) {
	file := setup.File.Codex
	handler, err := codex.New(codex.Config{
		Command:      file.Command,
		Home:         file.Home,
		Model:        cmp.Or(setup.Env.Model, file.Model),
		Instructions: file.Instructions,
		Env:          file.Env,
		Access:       codex.Access(file.Access),
		Approve:      file.Approve,
		Workspace:    file.Workspace,
		Dir:          file.Dir,
		MaxProcesses: file.MaxProcesses,
		StallTimeout: file.StallTimeout,
		Logger:       setup.Logger,
	})
	return handler, func() {}, err
}

func buildPi(_ context.Context, setup runtimeSetup) (redisq.Handler, func(), error) {
	file := setup.File.Pi
	handler, err := pi.New(pi.Config{
		Command:      file.Command,
		Home:         file.Home,
		Model:        cmp.Or(setup.Env.Model, file.Model),
		Instructions: file.Instructions,
		Env:          file.Env,
		Tools:        file.Tools,
		Workspace:    file.Workspace,
		Dir:          file.Dir,
		MaxProcesses: file.MaxProcesses,
		StallTimeout: file.StallTimeout,
		Logger:       setup.Logger,
	})
	return handler, func() {}, err
}
