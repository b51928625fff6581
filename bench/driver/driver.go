// Package driver puts every queue behind one small process protocol, so that the harness
// treats them all alike. A driver reads one JSON Request per line on standard input and
// answers each with one JSON Response. peers/driver.js is the same thing for Node.
//
// The package is also built against earlier commits, so it may use only what laneq has always exported.
package driver

import "strconv"

// Options is a driver's one argument, as JSON.
type Options struct {
	Queue       string         `json:"queue"`
	Redis       []string       `json:"redis"`       // one server, or the masters of a Cluster
	Bytes       int            `json:"bytes"`       // of each message's text
	Concurrency int            `json:"concurrency"` // handlers at once; 0 makes a process that only sends
	Settings    map[string]int `json:"settings"`    // each queue's own; 1 turns a switch on
}

// Op names what a Request asks for.
type Op string

// The operations of a driver.
const (
	OpSend       Op = "send"       // send Load, and answer when all of it is acknowledged
	OpPickup     Op = "pickup"     // send Load one message at a time to an idle queue: Latencies
	OpHold       Op = "hold"       // make handlers block, so that a backlog builds up
	OpRelease    Op = "release"    // let them go on
	OpStatus     Op = "status"     // Ran, CPU and PeakMemory
	OpUnfinished Op = "unfinished" // ask the queue itself: Unfinished
	OpRuns       Op = "runs"       // hand over the Runs seen so far, and count from zero
	OpLoggedRuns Op = "loggedRuns" // laneq only: read the Runs of Load from its event logs
	OpProfile    Op = "profile"    // Go only: write a CPU profile to Path until the driver ends
)

// Request is one line of a driver's input.
type Request struct {
	Op   Op     `json:"op"`
	Load Load   `json:"load"`
	Path string `json:"path"`
}

// Response is one line of a driver's output.
type Response struct {
	Ran        int     `json:"ran"`
	CPU        int64   `json:"cpu"`        // nanoseconds used by the process
	PeakMemory int64   `json:"peakMemory"` // Go only: bytes that the runtime has taken from the system
	Unfinished int     `json:"unfinished"`
	Runs       []Run   `json:"runs"`
	Latencies  []int64 `json:"latencies"` // nanoseconds
}

// Run records that a handler was given a message.
type Run struct {
	Message int   `json:"message"`
	Bytes   int   `json:"bytes"`
	At      int64 `json:"at"` // nanoseconds, comparable between the processes of one queue
}

// Load is Count messages, numbered from First and dealt in turn to Sessions sessions.
// Each session belongs to one of the Senders, so its order is the order of its numbers.
type Load struct {
	First    int `json:"first"`
	Count    int `json:"count"`
	Sessions int `json:"sessions"`
	Senders  int `json:"senders"`
	// Merged sends all the sessions under one name. Each still has its own order within it.
	Merged bool `json:"merged"`
}

// Resized is a load of the same shape with about count messages, and at least one session.
func (l Load) Resized(count int) Load {
	perSession := l.Count / l.Sessions
	l.Sessions = max(count/perSession, 1)
	l.Count = l.Sessions * perSession
	return l
}

// Session names the session of a message.
func (l Load) Session(message int) string {
	if l.Merged {
		message = l.First
	}
	return "s" + strconv.Itoa(l.First+(message-l.First)%l.Sessions)
}

// ID is the caller-supplied id of a message.
func ID(message int) string { return "m" + strconv.Itoa(message) }

// Number is the inverse of ID. An id of any other form gives -1, which no Load contains.
func Number(id string) int {
	n, err := strconv.Atoi(id[1:])
	if err != nil {
		return -1
	}
	return n
}
