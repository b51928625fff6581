// Package codingagent has the settings that the codex and pi runtimes share.
package codingagent

import (
	"log/slog"
	"time"
)

// Settings say how to run a coding agent. The zero value uses the user's own login and default model.
type Settings struct {
	// Command is the program and any arguments of its own. Pi loads only the extensions and
	// skills that are named here. Default: codex or pi, from PATH.
	Command []string
	// Home is the agent's own directory, from which it takes its login, settings and instructions.
	// Chat users get the MCP servers and hooks of a Codex home, whatever its access is.
	// Default: for Codex only the login, from ~/.codex; for Pi ~/.pi/agent.
	Home string
	// Model overrides the agent's own choice. Pi's has the form "provider/id".
	Model string
	// Instructions are added to the agent's own.
	Instructions string
	// Env is added to the process's environment, which otherwise has little more than PATH, HOME and the locale.
	Env map[string]string

	// Workspace is the agent's working directory, shared by all sessions. Default: "workspace" under Dir.
	Workspace string
	// Dir holds each running turn's private files. Default: laneq/codex or laneq/pi in the user's cache directory.
	Dir string
	// MaxProcesses bounds the agent's processes, one for each running turn. Further runs wait. Default: 8.
	MaxProcesses int
	// StallTimeout interrupts a turn that is silent for this long outside a tool call. Default: 3 minutes.
	StallTimeout time.Duration
	// Logger gets warnings about saves and files. Default: slog's.
	Logger *slog.Logger
}
