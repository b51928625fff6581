package redisq

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	// A reading that has a worker for the lane is renewed in the background after servedFor.
	// One that has none is believed for unservedFor, so that a flood of sends shares few readings.
	servedFor   = 5 * time.Second
	unservedFor = 100 * time.Millisecond
	// maxServedWait bounds how long the receipt of a stored message waits for a reading.
	maxServedWait = time.Second
	warnEvery     = time.Minute
)

// Serves reports whether the worker takes new turns of a lane.
func (w Worker) Serves(lane string) bool {
	return !w.Draining && (len(w.Lanes) == 0 || slices.Contains(w.Lanes, lane))
}

// servedLanes tells senders of lanes that no worker serves. Only a send to such a lane waits for Redis.
type servedLanes struct {
	queue    *Queue
	last     atomic.Pointer[workerList]
	readings singleflight.Group

	mu          sync.Mutex
	warned      map[string]bool
	warnedSince time.Time
}

type workerList struct {
	workers []Worker
	read    time.Time
}

func (l *workerList) serves(lane string) bool {
	return slices.ContainsFunc(l.workers, func(w Worker) bool { return w.Serves(lane) })
}

// open takes a first reading. It counts as old, since the workers may be just starting too.
func (s *servedLanes) open(ctx context.Context, q *Queue) {
	workers, _ := q.Workers(ctx) // without it, the first send asks
	s.queue = q
	s.last.Store(&workerList{workers, time.Now().Add(-unservedFor)})
}

func (s *servedLanes) read() <-chan singleflight.Result {
	return s.readings.DoChan("", func() (any, error) {
		workers, err := s.queue.Workers(s.queue.ctx)
		if err == nil {
			s.last.Store(&workerList{workers, time.Now()})
		}
		return nil, err
	})
}

// lacksWorker reports whether the lane is known to have no worker, and logs that now and then.
func (s *servedLanes) lacksWorker(ctx context.Context, lane string) bool {
	last := s.last.Load()
	if last.serves(lane) {
		if time.Since(last.read) > servedFor {
			s.read()
		}
		return false
	}
	if time.Since(last.read) >= unservedFor {
		select {
		case result := <-s.read():
			if result.Err != nil || s.last.Load().serves(lane) {
				return false
			}
		case <-time.After(maxServedWait):
			return false
		case <-ctx.Done():
			return false
		}
	}
	s.warn(lane)
	return true
}

func (s *servedLanes) warn(lane string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.warnedSince) > warnEvery {
		s.warned, s.warnedSince = map[string]bool{}, time.Now()
	}
	if !s.warned[lane] && len(s.warned) < maxLanes {
		s.warned[lane] = true
		s.queue.config.Logger.Warn("no worker serves the lane, so its messages wait and hold up their sessions", "lane", lane)
	}
}
