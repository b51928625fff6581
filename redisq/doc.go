// Package redisq is a durable queue over Redis for chat gateways that run agents.
//
// Gateways call [Queue.Send], and read what happens with [Queue.Wait],
// [Queue.Events] or [Queue.Deliver]. Workers call [Queue.Work] with a
// [Handler]. Across any number of both, a session has one run at a time, a lane
// has no more runs than its limit, and every accepted message reaches exactly
// one final state. A message that arrives during a run is steered into it,
// queued, merged or made an interrupt, as its mode says (see package modes).
//
// To follow a message through the source, read send.go, then arrival.go and turn.go
// in internal/session, then attempt.go, and last finish.go in internal/session.
package redisq
