package openai

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/laneq/laneq/internal/retryafter"
	"github.com/laneq/laneq/internal/web"
	"github.com/laneq/laneq/runtimes/internal/reason"
)

// model is a client of the chat completions endpoint.
type model struct {
	cfg      Config
	endpoint string
}

// complete makes one streamed call. It calls onChunk for each sign of life, with
// any new text. With an error it returns the text that had arrived.
func (m *model) complete(ctx context.Context, history []message, tools []toolDefinition, onChunk func(text string)) (message, error) {
	body, err := requestBody(m.cfg, history, tools)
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
		return message{}, &failure{code: reason.Unavailable, detail: fmt.Sprint("calling the model: ", web.WithoutURL(err))}
	}
	defer response.Body.Close()

	answer, err := readResponse(response, onChunk)
	if f, failed := errors.AsType[*failure](err); failed {
		f.retryAfter = retryafter.Read(response.Header)
		if m.cfg.APIKey != "" { // servers quote a wrong key
			f.detail = strings.ReplaceAll(f.detail, m.cfg.APIKey, "[key]")
		}
	}
	return answer, err
}

func readResponse(response *http.Response, onChunk func(text string)) (message, error) {
	if response.StatusCode != http.StatusOK {
		return message{}, refusal(response.StatusCode, web.Excerpt(response))
	}
	// The blank line completes a last event that lacks one.
	body := bufio.NewReader(io.MultiReader(response.Body, strings.NewReader("\n\n")))
	stream := &http.Response{Body: io.NopCloser(body)}
	if start, _ := body.Peek(1); string(start) == "{" { // an error in place of the stream
		return message{}, errorInStream([]byte(web.Excerpt(stream)))
	}
	return readStream(stream, onChunk)
}
