package config

import "errors"

// Runtimes holds each runtime's settings. A worker uses those of the one that LANEQ_RUNTIME names.
type Runtimes struct {
	OpenAI    OpenAI
	HTTP      HTTPAgent
	Codex, Pi CodingAgent
}

// OpenAI configures the runtime for OpenAI-compatible chat servers.
type OpenAI struct {
	SystemPrompt string
	// HistoryBytes bounds the stored conversation.
	HistoryBytes int
	MCPServers   map[string]MCPServer
}

// MCPServer is a source of tools: a Command that speaks on stdio, or a URL for streamable HTTP.
type MCPServer struct {
	Command string
	Args    []string
	Env     map[string]string
	URL     string
	Headers map[string]string
}

// HTTPAgent configures the runtime that posts turns to an agent's URL.
type HTTPAgent struct {
	URL     string
	Headers map[string]string
}

// CodingAgent configures a runtime that drives Codex or Pi as child processes.
type CodingAgent struct {
	Command string
	Args    []string
	Env     map[string]string
	// Home holds the agent's own settings and credentials. WorkDir is where its tools run.
	Home, WorkDir           string
	MaxProcesses            int
	AllowShell, AllowWrites bool
}

func readRuntimes(n *node) Runtimes {
	defer n.refuseOtherKeys()
	return Runtimes{
		OpenAI: readOpenAI(n.key("openai")),
		HTTP:   readHTTPAgent(n.key("http")),
		Codex:  readCodingAgent(n.key("codex")),
		Pi:     readCodingAgent(n.key("pi")),
	}
}

func readOpenAI(n *node) OpenAI {
	defer n.refuseOtherKeys()
	return OpenAI{
		SystemPrompt: n.key("systemPrompt").text(),
		HistoryBytes: n.key("historyBytes").positive(),
		MCPServers:   mapOf(n.key("mcpServers"), readMCPServer),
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
	}
}

func readHTTPAgent(n *node) HTTPAgent {
	defer n.refuseOtherKeys()
	return HTTPAgent{URL: n.key("url").httpURL(), Headers: mapOf(n.key("headers"), (*node).text)}
}

func readCodingAgent(n *node) CodingAgent {
	defer n.refuseOtherKeys()
	return CodingAgent{
		Command:      n.key("command").text(),
		Args:         n.key("args").texts(),
		Env:          mapOf(n.key("env"), (*node).text),
		Home:         n.key("home").text(),
		WorkDir:      n.key("workDir").text(),
		MaxProcesses: n.key("maxProcesses").positive(),
		AllowShell:   n.key("allowShell").flag(),
		AllowWrites:  n.key("allowWrites").flag(),
	}
}
