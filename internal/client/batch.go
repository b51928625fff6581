package client

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"net/http"
)

// MaxBatch is the most messages that one request may send.
const MaxBatch = 256

// Batch is several sends in one request.
type Batch struct {
	Messages []Addressed `json:"messages" maxItems:"256"`
}

// Addressed is a message with its session.
type Addressed struct {
	Session ID `json:"session"`
	Input
}

// UnmarshalJSONFrom refuses an oversized batch as it is read, before it takes up memory.
func (*Addressed) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if kind, index := dec.StackIndex(dec.StackDepth()); kind == '[' && index >= MaxBatch {
		return fmt.Errorf("a batch holds at most %d messages", MaxBatch)
	}
	return errors.ErrUnsupported // decode as usual
}

// BatchResults has a result for each message of a batch, in order.
type BatchResults struct {
	Results []Result `json:"results"`
}

// Result is what a single send would have answered. One field is set.
type Result struct {
	Message *Message `json:"message,omitzero"`
	Answer  *Answer  `json:"answer,omitzero"`
	Problem *Problem `json:"problem,omitzero"`
}

// SendBatch sends up to [MaxBatch] messages, those of each session in order.
// Each is accepted or refused by itself.
func (c *Client) SendBatch(ctx context.Context, messages []Addressed) ([]Result, error) {
	batch, err := call[BatchResults](ctx, c, http.MethodPost, "/v1/messages", Batch{messages})
	return batch.Results, err
}
