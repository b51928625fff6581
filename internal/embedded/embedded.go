// Package embedded runs an in-memory Redis inside the process.
package embedded

import (
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"
)

const clockTick = 50 * time.Millisecond

// Server is a miniredis whose keys expire as time passes. It listens on loopback and keeps nothing on disk.
type Server struct {
	redis *miniredis.Miniredis
	stop  chan struct{}
	clock sync.WaitGroup
}

// Start starts a server on a free port.
func Start() (*Server, error) {
	redis, err := miniredis.Run()
	if err != nil {
		return nil, err
	}
	s := &Server{redis: redis, stop: make(chan struct{})}
	s.clock.Go(s.runClock)
	return s, nil
}

// runClock ages keys, which miniredis does only when told. A tick that comes
// late counts as one, so that a pause of the whole process expires no lease.
func (s *Server) runClock() {
	for {
		select {
		case <-time.After(clockTick):
			s.redis.FastForward(clockTick)
		case <-s.stop:
			return
		}
	}
}

// Addr returns the server's host and port.
func (s *Server) Addr() string { return s.redis.Addr() }

// Close stops the server.
func (s *Server) Close() {
	close(s.stop)
	s.clock.Wait()
	// The connections go first: miniredis panics if it closes while an INFO is being served.
	s.redis.Server().Close()
	s.redis.Close()
}
