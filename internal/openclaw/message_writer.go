package openclaw

import (
	"context"
	"io"

	"github.com/coder/websocket"
)

const maxUnfragmented = 64 << 10

// A messageWriter sends a short message as one frame, and a long one in fragments, so that a slow client holds no copy of it.
type messageWriter struct {
	ctx       context.Context
	socket    *websocket.Conn
	start     []byte
	fragments io.WriteCloser
}

func (m *messageWriter) Write(piece []byte) (_ int, err error) {
	if m.fragments != nil {
		return m.fragments.Write(piece)
	}
	if m.start = append(m.start, piece...); len(m.start) > maxUnfragmented {
		if m.fragments, err = m.socket.Writer(m.ctx, websocket.MessageText); err == nil {
			_, err = m.fragments.Write(m.start)
		}
	}
	return len(piece), err
}

func (m *messageWriter) Close() error {
	if m.fragments != nil {
		return m.fragments.Close()
	}
	return m.socket.Write(m.ctx, websocket.MessageText, m.start)
}
