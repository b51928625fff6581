package openai

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const maxResultBytes = 64 << 10

// resultText renders a result for a tool message, which can hold only text.
func resultText(result *mcp.CallToolResult) string {
	var parts []string
	for _, content := range result.Content {
		parts = append(parts, contentText(content))
	}
	if result.StructuredContent != nil {
		var data strings.Builder
		encoder := json.NewEncoder(&data)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(result.StructuredContent) // it was decoded from JSON
		if structured := strings.TrimSpace(data.String()); !repeatedIn(parts, structured) {
			parts = append(parts, structured)
		}
	}
	return strings.Join(parts, "\n")
}

func contentText(content mcp.Content) string {
	switch c := content.(type) {
	case *mcp.TextContent:
		return c.Text
	case *mcp.ResourceLink:
		return strings.TrimSpace(fmt.Sprintf("%s %s %s", c.URI, c.Name, c.Description))
	case *mcp.EmbeddedResource:
		if c.Resource != nil && c.Resource.Text != "" {
			return c.Resource.Text
		}
	}
	return "[Content that is not text was left out.]"
}

// repeatedIn reports whether one of the texts has all of a result's structured content. MCP
// asks servers to repeat it as JSON, and Python's SDK wraps a plain value as {"result": …}.
func repeatedIn(texts []string, structured string) bool {
	whole := decoded(structured)
	return slices.ContainsFunc(texts, func(text string) bool {
		value := decoded(text)
		return reflect.DeepEqual(value, whole) || reflect.DeepEqual(map[string]any{"result": value}, whole)
	})
}

// decoded returns text as it is, unless it is JSON.
func decoded(text string) (value any) {
	if json.Unmarshal([]byte(text), &value) != nil {
		return text
	}
	return value
}

func shorten(result string) string {
	if len(result) <= maxResultBytes {
		return result
	}
	return fmt.Sprintf("%s\n[Cut short: the result had %d bytes.]", strings.ToValidUTF8(result[:maxResultBytes], ""), len(result))
}
