package openai

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/laneq/laneq/internal/retryafter"
	"github.com/laneq/laneq/internal/web"
)

// model is a client of the chat completions endpoint.
type model struct {
	cfg      Config
	endpoint string
}

// complete makes one streamed call. It calls onChunk for each sign of life, with
// any new text. With an error it returns the text that had arrived.
func (m *model) complete(ctx context.Context, history []message, tools []toolDefinition, onChunk func(text string)) (message, error) {
	// Some providers refuse an assistant message with nothing in it.
	history = slices.DeleteFunc(history, func(m message) bool {
		return m.Role == roleAssistant && m.Content == "" && len(m.ToolCalls) == 0
	})
	if m.cfg.SystemPrompt != "" {
		history = slices.Insert(history, 0, message{Role: roleSystem, Content: m.cfg.SystemPrompt})
	}
	fields := map[string]any{"model": m.cfg.Model, "messages": history, "stream": true}
	if len(tools) > 0 {
		fields["tools"] = tools
	}
	maps.Copy(fields, m.cfg.Params)
	body, err := json.Marshal(fields)
	if err != nil {
		return message{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, m.endpoint, bytes.NewReader(body))
	if err != nil {
		return message{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	if m.cfg.APIKey != "" {
		request.Header.Set("Authorization", "Bearer "+m.cfg.APIKey)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return message{}, fmt.Errorf("calling the model: %w", web.WithoutURL(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return message{}, m.readRefusal(response)
	}
	return readStream(response, onChunk)
}

// refusal is an HTTP error from the model's server.
type refusal struct {
	status     int
	body       string
	retryAfter time.Duration
}

func (m *model) readRefusal(response *http.Response) *refusal {
	body := web.Excerpt(response)
	if m.cfg.APIKey != "" {
		// Servers quote a wrong key, and a run's reason can end up in a chat.
		body = strings.ReplaceAll(body, m.cfg.APIKey, "[key]")
	}
	return &refusal{status: response.StatusCode, body: body, retryAfter: retryafter.Read(response.Header)}
}

func (r *refusal) Error() string {
	return fmt.Sprintf("the model's server answered %d %s: %s", r.status, http.StatusText(r.status), r.body)
}

func (r *refusal) temporary() bool {
	if r.status == http.StatusTooManyRequests {
		return !strings.Contains(r.body, "insufficient_quota") && !r.tooLong()
	}
	return r.status == http.StatusRequestTimeout || r.status >= http.StatusInternalServerError
}

// Servers share no code for a request that exceeds the model's context.
var overflowWording = regexp.MustCompile(`(?i)context.(length|size|window|limit)|too (long|large)|too many (input )?tokens|` +
	`maximum (prompt length|number of tokens|model length)|reduce the length|max_new_tokens`)

func (r *refusal) tooLong() bool {
	switch r.status {
	case http.StatusRequestEntityTooLarge:
		return true
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		return overflowWording.MatchString(r.body)
	case http.StatusTooManyRequests: // for a request above a whole minute's allowance of tokens
		return strings.Contains(r.body, "Request too large")
	}
	return false
}

// ofContent reports whether the server may have objected to what the messages hold.
func (r *refusal) ofContent() bool {
	return r.tooLong() || r.status == http.StatusBadRequest || r.status == http.StatusUnprocessableEntity
}
