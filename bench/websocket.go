package main

import (
	"context"
	"fmt"

	"encoding/json/v2"
	"github.com/coder/websocket"
)

type object = map[string]any

// frame is what the harness needs of OpenClaw's Gateway protocol.
type frame struct {
	Type    string
	Error   *struct{ Message string }
	Payload struct {
		State   string
		Message struct{ Content []struct{ Text string } }
	}
}

func (g gateway) viaWebSocket(ctx context.Context) (exchange, error) {
	socket, _, err := websocket.Dial(ctx, g.url, nil) //nolint:bodyclose // the library closes it
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = socket.CloseNow() })
	socket.SetReadLimit(-1)
	call := func(method string, params object, isLast func(frame) bool) (frame, error) {
		err := writeFrame(ctx, socket, object{"type": "req", "id": method, "method": method, "params": params})
		for err == nil {
			var f frame
			if f, err = readFrame(ctx, socket); f.Error != nil {
				err = fmt.Errorf("%s: %s", method, f.Error.Message)
			} else if isLast(f) {
				return f, err
			}
		}
		return frame{}, err
	}
	_, err = call("connect", object{"minProtocol": 4, "maxProtocol": 4}, func(f frame) bool { return f.Type == "res" })
	return func(id, text string) (reply string, err error) {
		final, err := call("chat.send", object{"sessionKey": chatSession, "message": text, "idempotencyKey": id},
			func(f frame) bool { return f.Payload.State != "" && f.Payload.State != "delta" })
		for _, part := range final.Payload.Message.Content {
			reply += part.Text
		}
		return reply, err
	}, err
}

func writeFrame(ctx context.Context, socket *websocket.Conn, request object) error {
	data, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return socket.Write(ctx, websocket.MessageText, data)
}

// readFrame uses the decoder that the other interfaces' clients do, so that their times compare.
func readFrame(ctx context.Context, socket *websocket.Conn) (f frame, err error) {
	_, data, err := socket.Reader(ctx)
	if err != nil {
		return f, err
	}
	err = json.UnmarshalRead(data, &f, json.MatchCaseInsensitiveNames(true))
	return f, err
}
