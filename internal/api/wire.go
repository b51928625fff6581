package api

import (
	"math"
	"time"

	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

// This file converts between the queue's types and those on the wire.

func queueMessage(session string, in *client.Input, traceparent string) redisq.Message {
	m := redisq.Message{
		Session: session, ID: string(in.ID), Text: in.Text, Data: in.Data,
		Sender: string(in.Sender), Owner: string(in.Owner), Scope: string(in.Scope),
		Route: redisq.Route{Channel: string(in.Channel), Account: string(in.Account), To: string(in.To), Thread: string(in.Thread)},
		Lane:  in.Lane, Tenant: string(in.Tenant),
		Queue:    modes.Settings{Mode: modes.Mode(in.Queue.Mode), Cap: in.Queue.Cap, Drop: modes.Drop(in.Queue.Drop)},
		Commands: in.Commands, IfIdle: in.IfIdle, OnLost: redisq.OnLost(in.OnLost), Stream: redisq.Stream(in.Stream),
		Timeout: Milliseconds(in.TimeoutMS), Deliver: in.Deliver, Trace: traceparent,
	}
	if ms := in.Queue.DebounceMS; ms != nil {
		m.Queue.Debounce = new(Milliseconds(*ms))
	}
	if string(m.Data) == "null" {
		m.Data = nil
	}
	return m
}

func queuePage(p client.PageRequest) redisq.PageRequest {
	return redisq.PageRequest{Cursor: p.Cursor, Limit: p.Limit}
}

// Milliseconds converts a client's number. It saturates, so that a huge one cannot wrap around to a small one.
func Milliseconds(ms int64) time.Duration {
	const most = math.MaxInt64 / int64(time.Millisecond)
	return time.Duration(max(-most, min(ms, most))) * time.Millisecond
}

func wireInput(m redisq.Message) client.Input {
	return client.Input{
		Text: m.Text, ID: client.ID(m.ID), Data: m.Data,
		Sender: client.ID(m.Sender), Owner: client.ID(m.Owner), Scope: client.ID(m.Scope),
		Route: wireRoute(m.Route), Lane: m.Lane, Queue: wireSettings(m.Queue), Tenant: client.ID(m.Tenant),
		OnLost: string(m.OnLost), Stream: string(m.Stream),
		TimeoutMS: m.Timeout.Milliseconds(), Deliver: m.Deliver,
	}
}

func wireRoute(r redisq.Route) client.Route {
	return client.Route{Channel: client.ID(r.Channel), Account: client.ID(r.Account), To: client.ID(r.To), Thread: client.ID(r.Thread)}
}

func wireSettings(s modes.Settings) client.Settings {
	settings := client.Settings{Mode: string(s.Mode), Cap: s.Cap, Drop: string(s.Drop)}
	if s.Debounce != nil {
		settings.DebounceMS = new(s.Debounce.Milliseconds())
	}
	return settings
}

func wireMessage(s redisq.Status) client.Message {
	return client.Message{
		ID: s.ID, Session: s.Session, State: string(s.State), Mode: string(s.Mode), Cursor: s.Cursor,
		RunID: s.RunID, Attempt: s.Attempt, Summarized: s.Summarized, Reason: s.Reason, Reply: wireReply(s.Reply),
		Accepted: s.Accepted.UTC(), Finished: s.Finished.UTC(), Silent: isSilent(s.Reply),
	}
}

func wireReceipt(r redisq.Receipt) *client.Message {
	message := wireMessage(r.Status)
	message.Duplicate, message.Unserved = r.Duplicate, r.Unserved && r.State == redisq.Waiting // it may have been waited for
	return &message
}

func wireAnswer(r redisq.Receipt) *client.Answer {
	return &client.Answer{Command: r.Command.Command, OK: r.Command.OK, Reply: r.Command.Text, Duplicate: r.Duplicate}
}

func resultOf(r redisq.Receipt, err error) client.Result {
	switch {
	case err != nil:
		return client.Result{Problem: ProblemOf(err)}
	case r.Command != nil:
		return client.Result{Answer: wireAnswer(r)}
	}
	return client.Result{Message: wireReceipt(r)}
}

func wireReply(r *redisq.Reply) *client.Reply {
	if r == nil {
		return nil
	}
	return &client.Reply{Text: r.Text, Segments: r.Segments, Data: r.Data, Silent: r.Silent, Source: r}
}

func isSilent(r *redisq.Reply) bool { return r != nil && r.Silent }

func wireEvent(e redisq.Event) client.Event {
	event := client.Event{
		Cursor: e.Cursor, Type: string(e.Type), At: e.At.UTC(), Session: e.Session, MessageIDs: e.MessageIDs,
		RunID: e.RunID, Attempt: e.Attempt, Segment: e.Segment, Text: e.Text,
		State: string(e.State), Reason: e.Reason, Lane: e.Lane, Reply: wireReply(e.Reply), Silent: isSilent(e.Reply),
	}
	if e.Type == redisq.EventStarted {
		event.WaitedMS = new(e.Waited.Milliseconds())
	}
	if e.Current != nil {
		event.Current = new(wireSession(*e.Current))
	}
	return event
}

func wireSession(s redisq.Session) client.Session {
	return client.Session{
		Session: s.Key, Phase: string(s.Phase), Lane: s.Lane, Tenant: s.Tenant,
		Due: s.Due.UTC(), Since: s.Since.UTC(), LastMessage: s.LastMessage.UTC(), Now: s.Now.UTC(),
		ActiveRun: wireRun(s.Run), WaitingCount: s.WaitingCount,
		Waiting: each(s.Waiting, func(p redisq.Pending) client.Waiting {
			return client.Waiting{Message: wireMessage(p.Status), Input: wireInput(p.Message)}
		}),
		Settings: wireSettings(s.Settings), Override: wireSettings(s.Override), Cursor: s.Cursor,
	}
}

func wireRun(r *redisq.RunInfo) *client.Run {
	if r == nil {
		return nil
	}
	return &client.Run{
		RunID: r.ID, Attempt: r.Attempt, Active: r.Active, Fence: r.Fence, Worker: r.Worker, Lane: r.Lane, Owner: r.Owner,
		MessageIDs: r.MessageIDs, Started: r.Started.UTC(), Progress: r.Progress.UTC(), Activity: string(r.Activity),
		AcceptsSteering: r.AcceptsSteering, Stopping: r.Stopping, Diagnostic: r.Diagnostic,
	}
}

func wireLane(l redisq.Lane) client.Lane {
	return client.Lane{
		Lane: l.Name, Limit: l.Limit, ConfiguredLimit: l.ConfiguredLimit, Active: l.Active, Ready: l.Ready, Depth: l.Depth,
		Paused: l.Paused, Rate: client.Rate{Starts: l.Rate.Starts, PerMS: l.Rate.Per.Milliseconds()},
		HeldForMS: l.HeldFor.Milliseconds(), OldestWaitMS: l.OldestWait.Milliseconds(),
	}
}

func wireWorker(w redisq.Worker) client.Worker {
	return client.Worker{
		ID: w.ID, Name: w.Name, Lanes: w.Lanes, Concurrency: w.Concurrency, Active: w.Active,
		Draining: w.Draining, Started: w.Started.UTC(), Expires: w.Expires.UTC(),
	}
}

func wireTask(t redisq.Task) client.Task {
	return client.Task{Message: wireMessage(t.Status), Lane: t.Lane, ParentSession: t.ParentSession, ParentRunID: t.ParentRunID}
}

func wireDeadLetter(d redisq.DeadLetter) client.DeadLetter {
	return client.DeadLetter{
		Session: d.Message.Session, ID: d.Message.ID, RunID: d.RunID, Attempt: d.Attempt,
		Reason: d.Reason, Failed: d.Failed.UTC(), Input: wireInput(d.Message),
	}
}

// WireDelivery returns an outbox entry as it is listed and as it is posted.
func WireDelivery(d redisq.Delivery) client.Delivery {
	return client.Delivery{
		DeliveryID: d.ID, Kind: string(d.Kind), Destination: d.Destination, Session: d.Session, RunID: d.RunID,
		MessageIDs: d.MessageIDs, Route: wireRoute(d.Route), State: string(d.State), Reason: d.Reason, Reply: wireReply(d.Reply),
		Silent:  isSilent(d.Reply),
		Segment: d.Segment, Memo: d.Memo, Attempt: d.Attempt, Created: d.Created.UTC(), SetAside: d.SetAside, LastError: d.LastError,
	}
}

func wireRedis(s redisq.Server) client.Redis {
	return client.Redis{
		Addr: s.Addr, Version: s.Version, EvictionPolicy: s.EvictionPolicy, UsedMemory: s.UsedMemory,
		MaxMemory: s.MaxMemory, Replicas: s.Replicas, AppendOnly: s.AppendOnly,
	}
}

func wirePage[T, W any](convert func(T) W) func(redisq.Page[T]) client.Page[W] {
	return func(p redisq.Page[T]) client.Page[W] {
		return client.Page[W]{Items: each(p.Items, convert), Next: p.Next}
	}
}

func each[T, W any](items []T, convert func(T) W) []W {
	converted := make([]W, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
