package config

import (
	"errors"
	"time"

	"github.com/laneq/laneq/runtimes/codingagent"
)

// Runtimes holds each runtime's settings. A worker uses those of the one that LANEQ_RUNTIME names.
type Runtimes struct {
	OpenAI OpenAI
	HTTP   HTTPAgent
	Codex  Codex
	Pi     Pi
}

// OpenAI configures the runtime for OpenAI-compatible chat servers.
type OpenAI struct {
	SystemPrompt string
	// HistoryBytes bounds the stored conversation.
	HistoryBytes  int
	MaxToolRounds int
	// Params are further fields of each request, as JSON values.
	Params     map[string]any
	MCPServers map[string]MCPServer
}

// MCPServer is a source of tools: a Command that speaks on stdio, or a URL for streamable HTTP.
type MCPServer struct {
	Command string
	Args    []string
	Env     map[string]string
	URL     string
	Headers map[string]string
	Tools   []string
	Timeout time.Duration
}

// HTTPAgent configures the runtime that posts turns to an agent's URL.
type HTTPAgent struct {
	URL     string
	Headers map[string]string
}

// Codex configures the runtime that drives Codex.
type Codex struct {
	codingagent.Settings
	Access  string
	Approve bool
}

// Pi configures the runtime that drives Pi.
type Pi struct {
	codingagent.Settings
	Tools []string
}

func readRuntimes(n *node) Runtimes {
	defer n.refuseOtherKeys()
	return Runtimes{
		OpenAI: readOpenAI(n.key("openai")),
		HTTP:   readHTTPAgent(n.key("http")),
		Codex:  readCodex(n.key("codex")),
		Pi:     readPi(n.key("pi")),
	}
}

func readOpenAI(n *node) OpenAI {
	defer n.refuseOtherKeys()
	return OpenAI{
		SystemPrompt:  n.key("systemPrompt").text(),
		HistoryBytes:  n.key("historyBytes").positive(),
		MaxToolRounds: n.key("maxToolRounds").positive(),
		Params:        mapOf(n.key("params"), (*node).jsonValue),
		MCPServers:    mapOf(n.key("mcpServers"), readMCPServer),
	}
}

func readMCPServer(n *node) MCPServer {
	defer n.refuseOtherKeys()
	command, url := n.key("command"), n.key("url")
	if n.isSet() && command.isSet() == url.isSet() {
		n.check(errors.New("needs either command or url"))
	}
	return MCPServer{
		Command: command.text(),
		Args:    n.key("args").texts(),
		Env:     mapOf(n.key("env"), (*node).text),
		URL:     url.httpURL(),
		Headers: mapOf(n.key("headers"), (*node).text),
		Tools:   n.key("tools").texts(),
		Timeout: n.key("timeout").duration(),
	}
}

func readHTTPAgent(n *node) HTTPAgent {
	defer n.refuseOtherKeys()
	return HTTPAgent{URL: n.key("url").httpURL(), Headers: mapOf(n.key("headers"), (*node).text)}
}

func readCodex(n *node) Codex {
	defer n.refuseOtherKeys()
	return Codex{Settings: readCodingAgent(n), Access: n.key("access").text(), Approve: n.key("approve").flag()}
}

func readPi(n *node) Pi {
	defer n.refuseOtherKeys()
	return Pi{Settings: readCodingAgent(n), Tools: n.key("tools").texts()}
}

func readCodingAgent(n *node) codingagent.Settings {
	return codingagent.Settings{
		Command:      n.key("command").texts(),
		Env:          mapOf(n.key("env"), (*node).text),
		Home:         n.key("home").filePath(),
		Workspace:    n.key("workspace").filePath(),
		Dir:          n.key("dir").filePath(),
		Model:        n.key("model").text(),
		Instructions: n.key("instructions").text(),
		MaxProcesses: n.key("maxProcesses").positive(),
		StallTimeout: n.key("stallTimeout").duration(),
	}
}
