package api

import (
	"context"
	"net/http"
	"sync"

	"github.com/laneq/laneq/internal/client"
)

type batchInput struct {
	Traceparent string `header:"Traceparent" maxLength:"512" doc:"As for a single send."`
	Body        client.Batch
}

// sendBatch sends to all sessions at once, so that they share calls to Redis.
func (s *server) sendBatch(ctx context.Context, in *batchInput) (*output[client.BatchResults], error) {
	messages := in.Body.Messages
	bySession := make(map[client.ID][]int, len(messages))
	for i := range messages {
		bySession[messages[i].Session] = append(bySession[messages[i].Session], i)
	}
	results := make([]client.Result, len(messages))
	var sessions sync.WaitGroup
	for session, indexes := range bySession {
		sessions.Go(func() {
			var last client.Result
			for _, i := range indexes {
				// What the sender must repeat is not overtaken: the rest of its session gets the same problem.
				if last.Problem == nil || last.Problem.Status < http.StatusInternalServerError {
					last = resultOf(s.Send(ctx, queueMessage(string(session), &messages[i].Input, in.Traceparent)))
				}
				results[i] = last
			}
		})
	}
	sessions.Wait()
	return &output[client.BatchResults]{client.BatchResults{Results: results}}, nil
}
