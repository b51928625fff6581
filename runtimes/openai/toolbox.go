package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	maxNameLength = 64
	longestPause  = 30 * time.Second // between tries of a server that has never answered
)

// toolbox holds the tools of every MCP server under the names that the model uses.
type toolbox struct {
	connections []*connection
	// awaiting has a goroutine for each server that has not answered yet.
	awaiting     sync.WaitGroup
	stopAwaiting context.CancelFunc

	mu     sync.Mutex
	byName map[string]tool
}

type tool struct {
	*mcp.Tool
	server     *connection
	parameters schema
}

type toolDefinition struct {
	Type     string `json:"type"`
	Function struct {
		Name        string `json:"name"`
		Description string `json:"description,omitempty"`
		Parameters  schema `json:"parameters"`
	} `json:"function"`
}

func openToolbox(ctx context.Context, cfg Config) (*toolbox, error) {
	lifetime, stop := context.WithCancel(context.WithoutCancel(ctx))
	box := &toolbox{byName: map[string]tool{}, stopAwaiting: stop}
	for _, name := range slices.Sorted(maps.Keys(cfg.MCPServers)) {
		server := newConnection(name, cfg.MCPServers[name], cfg.Logger)
		box.connections = append(box.connections, server)
		err := box.addTools(ctx, server)
		switch {
		case errors.Is(err, errUnreachable) && server.URL != "" && ctx.Err() == nil:
			// Another service's outage must not keep a fleet from starting.
			box.awaiting.Go(func() { box.await(lifetime, server, err, cfg.RetryBackoff) })
		case err != nil:
			box.close()
			return nil, fmt.Errorf("MCP server %q: %w", name, err)
		}
	}
	return box, nil
}

// await tries a server that has failed with err, until it has its tools.
func (b *toolbox) await(ctx context.Context, server *connection, err error, pause time.Duration) {
	for ; err != nil; err = b.addTools(ctx, server) {
		if ctx.Err() == nil {
			server.logger.Warn("running without this MCP server's tools until it answers", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
			pause = min(2*pause, longestPause)
		}
	}
	server.logger.Info("the MCP server's tools are available")
}

func (b *toolbox) addTools(ctx context.Context, server *connection) error {
	tools, err := server.listTools(ctx)
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	byName := maps.Clone(b.byName)
	for _, t := range tools {
		name := functionName(server.name + "__" + t.Name)
		if _, taken := byName[name]; taken {
			return fmt.Errorf("two tools are named %q", name)
		}
		byName[name] = tool{t, server, parameters(t.InputSchema)}
	}
	b.byName = byName
	return nil
}

// current returns a map that is replaced, never changed.
func (b *toolbox) current() map[string]tool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.byName
}

// definitions has the same order on every worker, which keeps the provider's prompt cache warm.
func (b *toolbox) definitions() (definitions []toolDefinition) {
	tools := b.current()
	for _, name := range slices.Sorted(maps.Keys(tools)) {
		definition := toolDefinition{Type: "function"}
		definition.Function.Name = name
		definition.Function.Description = tools[name].Description
		definition.Function.Parameters = tools[name].parameters
		definitions = append(definitions, definition)
	}
	return definitions
}

var notInFunctionName = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// functionName fits a name to what providers accept. A checksum keeps altered names apart.
func functionName(name string) string {
	fitted := notInFunctionName.ReplaceAllString(name, "_")
	if fitted == name && len(name) <= maxNameLength {
		return name
	}
	return fmt.Sprintf("%.*s_%08x", maxNameLength-9, fitted, crc32.ChecksumIEEE([]byte(name)))
}

func (b *toolbox) call(ctx context.Context, f function) (string, error) {
	t, known := b.current()[f.Name]
	if !known {
		return "", fmt.Errorf("there is no tool named %q", f.Name)
	}
	arguments, err := f.parseArguments()
	if err != nil {
		return "", err
	}
	result, err := t.server.callTool(ctx, &mcp.CallToolParams{Name: t.Name, Arguments: arguments})
	if err != nil {
		return "", err
	}
	if result.IsError {
		return "", errors.New(resultText(result))
	}
	return resultText(result), nil
}

func (f function) parseArguments() (arguments map[string]json.RawMessage, err error) {
	if err := json.Unmarshal([]byte(f.Arguments), &arguments); err != nil || arguments == nil {
		return nil, fmt.Errorf("the arguments are not a JSON object: %s", f.Arguments)
	}
	return arguments, nil
}

// wellFormed is for the history: servers that check past tool calls would refuse
// every later request over a bad name, or arguments that are not a JSON object.
func wellFormed(calls []toolCall) []toolCall {
	calls = slices.Clone(calls)
	for i := range calls {
		f := &calls[i].Function
		f.Name = functionName(cmp.Or(f.Name, "unnamed"))
		if _, err := f.parseArguments(); err != nil {
			f.Arguments = "{}"
		}
	}
	return calls
}

func (b *toolbox) close() {
	b.stopAwaiting()
	b.awaiting.Wait()
	for _, server := range b.connections {
		server.close()
	}
}
