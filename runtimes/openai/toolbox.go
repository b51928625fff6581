package openai

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	maxNameLength  = 64
	maxResultBytes = 64 << 10
)

// toolbox holds the tools of every MCP server under the names that the model uses.
type toolbox struct {
	connections []*connection
	definitions []toolDefinition
	byName      map[string]tool
}

type tool struct {
	server *connection
	name   string
}

type toolDefinition struct {
	Type     string `json:"type"`
	Function struct {
		Name        string `json:"name"`
		Description string `json:"description,omitempty"`
		Parameters  any    `json:"parameters,omitempty"`
	} `json:"function"`
}

func openToolbox(ctx context.Context, servers map[string]MCPServer, logger *slog.Logger) (*toolbox, error) {
	box := &toolbox{byName: map[string]tool{}}
	// The same order on every worker keeps the provider's prompt cache warm.
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		server := newConnection(servers[name], logger.With("mcp_server", name))
		box.connections = append(box.connections, server)
		if err := box.addTools(ctx, name, server); err != nil {
			box.close()
			return nil, fmt.Errorf("MCP server %q: %w", name, err)
		}
	}
	return box, nil
}

func (b *toolbox) addTools(ctx context.Context, serverName string, server *connection) error {
	tools, err := server.listTools(ctx)
	if err != nil {
		return err
	}
	for _, t := range tools {
		name := functionName(serverName + "__" + t.Name)
		if _, taken := b.byName[name]; taken {
			return fmt.Errorf("two tools are named %q", name)
		}
		b.byName[name] = tool{server, t.Name}
		definition := toolDefinition{Type: "function"}
		definition.Function.Name = name
		definition.Function.Description = t.Description
		definition.Function.Parameters = t.InputSchema
		b.definitions = append(b.definitions, definition)
	}
	return nil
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
	t, known := b.byName[f.Name]
	if !known {
		return "", fmt.Errorf("there is no tool named %q", f.Name)
	}
	var arguments map[string]json.RawMessage
	if err := json.Unmarshal([]byte(f.Arguments), &arguments); err != nil || arguments == nil {
		return "", fmt.Errorf("the arguments are not a JSON object: %s", f.Arguments)
	}
	result, err := t.server.callTool(ctx, &mcp.CallToolParams{Name: t.name, Arguments: arguments})
	if err != nil {
		return "", err
	}
	if result.IsError {
		return "", errors.New(resultText(result))
	}
	return resultText(result), nil
}

func (b *toolbox) close() {
	for _, server := range b.connections {
		server.close()
	}
}

// resultText renders a result for a tool message, which can hold only text.
func resultText(result *mcp.CallToolResult) string {
	if len(result.Content) == 0 && result.StructuredContent != nil {
		data, _ := json.Marshal(result.StructuredContent) // it was decoded from JSON
		return string(data)
	}
	parts := make([]string, len(result.Content))
	for i, content := range result.Content {
		parts[i] = "[Content that is not text was left out.]"
		switch c := content.(type) {
		case *mcp.TextContent:
			parts[i] = c.Text
		case *mcp.ResourceLink:
			parts[i] = c.URI
		case *mcp.EmbeddedResource:
			if c.Resource != nil && c.Resource.Text != "" {
				parts[i] = c.Resource.Text
			}
		}
	}
	return strings.Join(parts, "\n")
}

func shorten(result string) string {
	if len(result) <= maxResultBytes {
		return result
	}
	return fmt.Sprintf("%s\n[Cut short: the result had %d bytes.]", strings.ToValidUTF8(result[:maxResultBytes], ""), len(result))
}
