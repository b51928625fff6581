package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"encoding/json/v2"
	"github.com/valyala/fasthttp"
	"golang.org/x/sync/errgroup"

	"github.com/laneq/laneq/bench/driver"
	"github.com/laneq/laneq/internal/client"
)

// overHTTP is the system of an ingress and an echo worker.
type overHTTP struct {
	*fleet // one driver of the same build, which only reads what they have done
	url    string
	sent   int
	text   string
	batch  int // messages to a request
	// The load shares the cores that it measures, so its client is a lean one.
	connections *fasthttp.HostClient
}

type outgoing struct {
	Session string `json:"session,omitzero"`
	ID      string `json:"id"`
	Text    string `json:"text"`
}

type receipt struct {
	Session   string `json:"session"`
	ID        string `json:"id"`
	Duplicate bool   `json:"duplicate"`
}

func (r receipt) check(session, id string) error {
	if r != (receipt{Session: session, ID: id}) {
		return fmt.Errorf("sent %s to %s, and the answer was %+v", id, session, r)
	}
	return nil
}

func (b *bench) httpTrial(ctx context.Context, c contender, load driver.Load) (figures, error) {
	p, err := b.startIngress(ctx, c.build, "")
	if err != nil {
		return nil, err
	}
	defer p.stop()
	if err := p.startWorker(ctx); err != nil {
		return nil, err
	}
	reader, err := b.startFleet(ctx, c, 0)
	if err != nil {
		return nil, err
	}
	defer reader.stop()
	connections := &fasthttp.HostClient{Addr: strings.TrimPrefix(p.url, "http://"), MaxIdemponentCallAttempts: 1}
	s := &overHTTP{fleet: reader, url: p.url, text: driver.Text(b.bytes), batch: c.settings["batch"], connections: connections}
	measured, err := b.timeLoads(ctx, s, load, false)
	connections.CloseIdleConnections()
	if err != nil {
		return nil, err
	}
	// Another program's CPU time is known only at its end, so this one covers the warm-up too.
	measured[clientCPU] = microsEach(p.stop(), s.sent)
	return measured, nil
}

func (s *overHTTP) run(ctx context.Context, load driver.Load) error {
	s.sent += load.Count
	if err := s.send(ctx, load); err != nil {
		return err
	}
	return awaitZero(ctx, s.unfinished)
}

func (s *overHTTP) send(ctx context.Context, load driver.Load) error {
	if s.batch > 1 {
		return s.sendBatches(load)
	}
	return load.Send(ctx, func(_ context.Context, session, id string) error {
		var answer receipt
		if err := s.post("/v1/sessions/"+session+"/messages", &outgoing{ID: id, Text: s.text}, http.StatusAccepted, &answer); err != nil {
			return err
		}
		return answer.check(session, id)
	})
}

// sendBatches has fewer senders, so that as many messages are in flight as with single sends.
func (s *overHTTP) sendBatches(load driver.Load) error {
	shares := make([][]outgoing, max(load.Senders/s.batch, 1))
	for i := range load.Count {
		sender, number := i%load.Sessions%len(shares), load.First+i
		shares[sender] = append(shares[sender], outgoing{Session: load.Session(number), ID: driver.ID(number), Text: s.text})
	}
	var senders errgroup.Group
	for _, share := range shares {
		senders.Go(func() error {
			for batch := range slices.Chunk(share, s.batch) {
				if err := s.sendBatch(batch); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return senders.Wait()
}

func (s *overHTTP) sendBatch(batch []outgoing) error {
	var answer struct {
		Results []struct {
			Message receipt         `json:"message"`
			Problem *client.Problem `json:"problem"`
		} `json:"results"`
	}
	if err := s.post("/v1/messages", object{"messages": batch}, http.StatusOK, &answer); err != nil {
		return err
	}
	if len(answer.Results) != len(batch) {
		return fmt.Errorf("%d results for %d messages", len(answer.Results), len(batch))
	}
	for i, result := range answer.Results {
		if result.Problem != nil {
			return result.Problem
		}
		if err := result.Message.check(batch[i].Session, batch[i].ID); err != nil {
			return err
		}
	}
	return nil
}

// post has a keep-alive connection to itself until the answer is read. It takes
// no context: when the trial's ends, so does the ingress.
func (s *overHTTP) post(path string, body any, status int, answer any) error {
	request, response := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
	defer fasthttp.ReleaseRequest(request)
	defer fasthttp.ReleaseResponse(response)
	request.SetRequestURI(s.url + path)
	request.Header.SetMethod(http.MethodPost)
	request.Header.SetContentType("application/json")
	if err := json.MarshalWrite(request.BodyWriter(), body); err != nil {
		return err
	}
	if err := s.connections.Do(request, response); err != nil {
		return err
	}
	if response.StatusCode() != status {
		return fmt.Errorf("POST %s: %d: %s", path, response.StatusCode(), response.Body())
	}
	return json.Unmarshal(response.Body(), answer)
}

// check reads the runs from the event logs, since the handlers are in another program.
func (s *overHTTP) check(_ context.Context, load driver.Load) error {
	logged, err := s.processes[0].Ask(driver.Request{Op: driver.OpLoggedRuns, Load: load})
	if err != nil {
		return err
	}
	return checkRuns(load, len(s.text), logged.Runs, true)
}
