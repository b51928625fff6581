package api_test

import (
	"context"
	"encoding/json"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/laneq/laneq/internal/api"
	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/redisq/redisqtest"
)

func liveMebibytes() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc >> 20)
}

// It measures the whole process, so it does not run in parallel.
func TestSlowReadersOfALargeReplyShareOneCopy(t *testing.T) {
	long := strings.Repeat("x", 7800<<10)
	for name, reply := range map[string]redisq.Reply{"text": {Text: long}, "data": {Data: json.RawMessage(`"` + long + `"`)}} {
		t.Run(name, func(t *testing.T) {
			in := serve(t, api.Config{})
			redisqtest.Work(t, in.queue, redisq.WorkerConfig{}, func(context.Context, *redisq.Run) (redisq.Reply, error) { return reply, nil })
			in.run("s", client.Input{ID: "a", Text: "hello", Stream: "off"})
			beforeReply := must(in.queue.History(t.Context(), "s", ""))
			before := liveMebibytes()

			paths := []string{"events", "history?cursor=" + beforeReply[len(beforeReply)-1].Cursor, "messages/a"}
			for i := range 130 {
				response := in.open("GET /v1/sessions/s/"+paths[i%len(paths)], "")
				defer response.Body.Close()
				must(io.CopyN(io.Discard, response.Body, 10<<10))
				if i%10 == 0 {
					runtime.GC() // which would free a copy that no reader keeps
				}
			}
			if growth := liveMebibytes() - before; growth > 50 {
				t.Errorf("130 readers hold %d MiB", growth)
			}
		})
	}
}
