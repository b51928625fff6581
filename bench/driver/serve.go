package driver

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/metrics"
	"runtime/pprof"
	"sync"
	"syscall"
	"time"
)

// PickupGap is the pause that lets a queue go idle between two latency samples.
const PickupGap = 2 * time.Millisecond

type queue struct {
	send       func(ctx context.Context, session, id string) error
	unfinished func(ctx context.Context) (int, error)
	loggedRuns func(ctx context.Context, load Load) ([]Run, error)
}

// handler is the no-op handler of every queue.
type handler func(id string, bytes int)

var queues = map[string]func(context.Context, Options, handler) (queue, error){
	"asynq":      openAsynq,
	"laneq":      openLaneq,
	"laneq-chat": openChat,
}

type server struct {
	queue   queue
	gate    sync.RWMutex
	started chan time.Time // the latest handler start, if it has not been read
	mu      sync.Mutex
	runs    []Run
}

// Serve is the main function of a Go driver process. It returns when its input ends.
func Serve(ctx context.Context, argument string) error {
	var options Options
	err := json.Unmarshal([]byte(argument), &options)
	if err != nil {
		return err
	}
	s := &server{started: make(chan time.Time, 1)}
	if s.queue, err = queues[options.Queue](ctx, options, s.handle); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	in, out := jsontext.NewDecoder(os.Stdin), jsontext.NewEncoder(os.Stdout)
	for {
		var request Request
		if err := json.UnmarshalDecode(in, &request); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		response, err := s.answer(ctx, request)
		if err != nil {
			return fmt.Errorf("%s: %s: %w", options.Queue, request.Op, err)
		}
		if err := json.MarshalEncode(out, response); err != nil {
			return err
		}
	}
}

func (s *server) handle(id string, bytes int) {
	s.gate.RLock()
	defer s.gate.RUnlock()
	now := time.Now()
	s.mu.Lock()
	s.runs = append(s.runs, Run{Message: Number(id), Bytes: bytes, At: now.UnixNano()})
	s.mu.Unlock()
	select {
	case s.started <- now:
	default:
	}
}

func (s *server) answer(ctx context.Context, request Request) (response Response, err error) {
	switch request.Op {
	case OpSend:
		err = request.Load.Send(ctx, s.queue.send)
	case OpPickup:
		response.Latencies, err = s.pickup(ctx, request.Load)
	case OpHold:
		s.gate.Lock()
	case OpRelease:
		s.gate.Unlock()
	case OpStatus:
		response, err = s.status()
	case OpUnfinished:
		response.Unfinished, err = s.queue.unfinished(ctx)
	case OpRuns:
		s.mu.Lock()
		response.Runs, s.runs = s.runs, nil
		s.mu.Unlock()
	case OpLoggedRuns:
		response.Runs, err = s.queue.loggedRuns(ctx, request.Load)
	case OpProfile:
		err = startProfile(request.Path)
	default:
		err = errors.New("unknown operation")
	}
	return response, err
}

func (s *server) pickup(ctx context.Context, load Load) ([]int64, error) {
	select {
	case <-s.started:
	default:
	}
	var latencies []int64
	for message := load.First; message < load.First+load.Count; message++ {
		time.Sleep(PickupGap)
		sent := time.Now()
		if err := s.queue.send(ctx, load.Session(message), ID(message)); err != nil {
			return nil, err
		}
		latencies = append(latencies, int64((<-s.started).Sub(sent)))
	}
	return latencies, nil
}

func (s *server) status() (Response, error) {
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	mapped := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	metrics.Read(mapped)
	s.mu.Lock()
	defer s.mu.Unlock()
	return Response{Ran: len(s.runs), CPU: usage.Utime.Nano() + usage.Stime.Nano(), PeakMemory: int64(mapped[0].Value.Uint64())}, err
}

func startProfile(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return pprof.StartCPUProfile(file)
}
