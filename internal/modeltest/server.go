// Package modeltest is an OpenAI-compatible chat server on loopback whose
// every answer is decided by the test.
//
// With [Start], each model call stays open until the test takes it with
// [Server.Next] and ends it, so a test can act "during a model call" without
// sleeping. With [Serve], a function answers every call.
package modeltest

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

// patience only bounds a test that has already failed.
const patience = time.Minute

// Server is a running chat server. It stops when its test ends.
type Server struct {
	// URL is the base URL, as OPENAI_BASE_URL wants it.
	URL string

	t     testing.TB
	calls chan *Call
}

// Start returns a server whose calls wait for [Server.Next].
func Start(t testing.TB) *Server {
	calls := make(chan *Call)
	server := Serve(t, func(call *Call) {
		select {
		case calls <- call:
		case <-call.Gone():
		}
	})
	server.calls = calls
	return server
}

// Serve returns a server that passes each call to script, on a goroutine of
// its own. A call that script does not end stays open.
func Serve(t testing.TB, script func(*Call)) *Server {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		call := &Call{Header: r.Header, gone: r.Context().Done(), steps: make(chan step)}
		// Only a request read to its end notices that its sender hangs up.
		call.Body, _ = io.ReadAll(r.Body)
		if err := json.Unmarshal(call.Body, &call.Request); err != nil {
			refuse(w, http.StatusBadRequest, err.Error())
			return
		}
		if err := call.checkHistory(); err != nil {
			t.Errorf("modeltest: %v", err)
			refuse(w, http.StatusBadRequest, err.Error())
			return
		}
		go script(call)
		call.serve(w)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		server.Config.Close() // unlike server.Close, it does not wait for open calls
		server.Close()
	})
	return &Server{URL: server.URL + "/v1", t: t}
}

// Next waits for the next model call. Call it from the test's goroutine.
func (s *Server) Next() *Call {
	s.t.Helper()
	select {
	case call := <-s.calls:
		return call
	case <-time.After(patience):
		s.t.Fatal("modeltest: the model was not called")
		return nil
	}
}

// Calls is what [Server.Next] reads from, for use in a select.
func (s *Server) Calls() <-chan *Call { return s.calls }

func refuse(w http.ResponseWriter, status int, reason string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(object{"error": object{"message": reason}})
}
