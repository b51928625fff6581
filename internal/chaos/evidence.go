// Package chaos checks the queue's promises against what senders, handlers and
// a gateway saw while faults were injected. The checker shares no code with the
// queue. The harness that gathers the evidence is this package's test behind
// the build tag chaos: see make chaos.
package chaos

// Evidence is everything that was observed of one fleet.
type Evidence struct {
	Limits     map[string]int // by lane
	Messages   []Message
	Attempts   []Attempt
	Deliveries []Delivery // in their order of arrival
	Leftovers  []string   // locks, slots and turns that remained once all work had ended
}

// Key names a message. A session's sender numbers them from 1, and sends each
// only once the one before has been answered.
type Key struct {
	Session string
	Number  int
}

// Message is a sender's account of one message, and its last lookup.
type Message struct {
	Key
	Mode          string
	Refused       bool   // by the cap; otherwise it was acknowledged
	AcceptedAgain bool   // sent again after its acknowledgement, and not called a duplicate
	NoDelivery    bool   // it named no destination
	MayBeCutShort bool   // its session is sent aborts, interrupts, low caps or failing work
	Aborted       bool   // an acknowledged abort covered it
	Summarized    bool   // folded by the cap, which lets it overtake
	TakenBy       string // the last run that, by the session's log, took it as a steer; known only if it MayBeCutShort
	Outcome       Outcome
}

// Outcome is how a message ended. Its State is empty if the queue does not know the message.
type Outcome struct {
	State  string
	Run    string
	Result string // the Name of the attempt whose reply was recorded
}

// Attempt is a handler's account of one execution, up to its last write that the queue accepted.
type Attempt struct {
	Name    string // unique; also the handler's reply
	Session string
	Lane    string
	Run     string
	Number  int
	Fence   int64
	Saw     []int // its messages, then its steers

	// The handler began at From, and began an accepted write at Until, so it
	// held its fence all the time between. Both are on one machine's clock.
	From, Until int64
	// OnlyReplied is for a handler whose one write was its reply, at Until. It
	// cannot know if that was accepted, and counts only if the reply is recorded.
	OnlyReplied bool
}

// Delivery is an outcome that reached the gateway.
type Delivery struct {
	ID       string
	Session  string
	Messages []int
	Outcome  Outcome
}
