package redisq

import (
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/laneq/laneq/internal/reply"
)

// Activity is what a run says it is doing. A watchdog judges its silence by that.
type Activity string

// The activities. A run that awaits a child, a slot or a person is never taken for stalled.
const (
	ActivityNone   Activity = ""
	ActivityModel  Activity = "model"
	ActivityTool   Activity = "tool"
	ActivityChild  Activity = "child"
	ActivitySlot   Activity = "slot"
	ActivityPerson Activity = "person"
)

const (
	maxEventIDs  = 32
	maxEmitItems = 256
)

// Write adds text to the reply. It never blocks: text that comes faster than
// [WorkerConfig.DeltaInterval] reaches readers as one event.
func (r *Run) Write(text string) {
	r.output.change(func(o *output) {
		if o.size += len(text); o.size > o.limit {
			go r.stop(o.overflow())
			return
		}
		o.reply.Write(text)
		if o.previews.every > 0 {
			o.previews.request(o)
		}
	})
}

// Tool tells readers that a tool call has reached a phase, such as "start" or "end".
func (r *Run) Tool(name, phase string) {
	r.output.change(func(o *output) {
		o.addDeltas(o.reply.Segment(), o.reply.Flush())
		o.addEvent(o.reply.Segment(), EventTool, escape(phase), name)
	})
}

// Progress says that the run is alive, and what it is in. Writing and tool events count as progress too.
func (r *Run) Progress(activity Activity) {
	r.output.change(func(o *output) { o.activity = activity })
}

// KeepSegment stops takes of steering from starting a new segment. It is for an
// agent that reads a steer some time after it is taken; call [Run.NextSegment] when it does.
func (r *Run) KeepSegment() {
	r.output.change(func(o *output) { o.keepSegment = true })
}

// NextSegment puts later text into a new segment.
func (r *Run) NextSegment() { r.output.change((*output).nextSegment) }

// output gathers a run's reply, and streams it to the event log and to previews.
type output struct {
	run   *Run
	limit int

	mu          sync.Mutex
	reply       *reply.Builder // nil until the run has its messages
	ids         []string
	size        int
	events      []string // pairs of a type and its details
	activity    Activity
	awaiting    []Activity
	keepSegment bool
	deltas      pacer
	previews    pacer
	closed      bool
	cleanUp     func()
}

func (o *output) init(r *Run, previewEvery time.Duration) {
	o.run, o.limit = r, r.worker.queue.config.Limits.ReplyBytes
	o.deltas = pacer{every: r.worker.config.DeltaInterval, ops: (*output).emitOps}
	o.previews = pacer{every: previewEvery, ops: (*output).previewOps}
}

func (o *output) open(messages []Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.reply = reply.NewBuilder(string(messages[0].Stream), o.run.worker.config.replyOptions())
	o.addIDs(messages)
}

func (o *output) addIDs(messages []Message) {
	o.ids = append(o.ids, idsOf(messages[:min(len(messages), maxEventIDs-len(o.ids))])...)
}

// change applies f, and reports it as progress.
func (o *output) change(f func(*output)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.closed {
		f(o)
		o.deltas.request(o)
	}
}

// during reports an activity until the returned function is called.
func (o *output) during(activity Activity) (restore func()) {
	o.change(func(o *output) { o.awaiting = append(o.awaiting, activity) })
	return func() {
		o.change(func(o *output) {
			at := slices.Index(o.awaiting, activity)
			o.awaiting = slices.Delete(o.awaiting, at, at+1)
		})
	}
}

func (o *output) overflow() error { return tooLarge("the reply", o.size, o.limit) }

func (o *output) addEvent(segment int, kind EventType, reason, text string) {
	o.events = append(o.events, string(kind), strconv.Itoa(segment)+" running "+reason+" "+text)
}

func (o *output) addDeltas(segment int, deltas []string) {
	for _, text := range deltas {
		o.addEvent(segment, EventDelta, "", text)
	}
}

func (o *output) emitOps() []*op {
	o.addDeltas(o.reply.Segment(), o.reply.Deltas())
	activity := o.activity
	if len(o.awaiting) > 0 {
		activity = o.awaiting[0]
	}
	var ops []*op
	for len(ops) == 0 || len(o.events) > 0 {
		count := min(len(o.events), maxEmitItems)
		ops = append(ops, o.run.op("run.emit", escape(string(activity)), escapeList(o.ids)).with(o.events[:count]...))
		o.events = o.events[count:]
	}
	o.events = nil
	return ops
}

func (o *output) previewOps() []*op {
	segments := o.reply.Preview()
	if segments == nil {
		return nil
	}
	return []*op{o.run.op("run.preview", escapeList(o.ids), encodeReply(segments, nil, false))}
}

// flush sends the events that are waiting for their pace, so that they precede the next op.
func (o *output) flush() {
	if len(o.events) > 0 {
		o.run.link.pipe.submit(o.emitOps()...)
	}
}

func (o *output) nextSegment() {
	ended := o.reply.Segment()
	o.addDeltas(ended, o.reply.NextSegment())
}

// beforeTake returns the segment that a steer would open.
func (o *output) beforeTake() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.addDeltas(o.reply.Segment(), o.reply.Deltas())
	o.flush()
	return o.reply.Segment() + 1
}

func (o *output) afterTake(steers []Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.keepSegment {
		o.nextSegment()
		o.flush()
	}
	o.addIDs(steers)
}

func (o *output) onClose(f func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.cleanUp = f
}

// close sends the last events, and returns the whole reply as a payload. With cut, the handler failed or was stopped.
func (o *output) close(returned Reply, cut bool) (payload string, overflow error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	if o.cleanUp != nil {
		o.cleanUp()
	}
	if o.reply == nil {
		return "", nil
	}
	ending := reply.Ending{Text: returned.Text, Silent: returned.Silent, Cut: cut}
	if returned.Text != "" {
		o.size += len(returned.Text) - o.reply.SegmentBytes()
	}
	if o.size += len(returned.Data); o.size > o.limit {
		ending, returned.Data, overflow = reply.Ending{Cut: true}, nil, o.overflow()
	}
	deltas, segments, silent := o.reply.End(ending)
	o.addDeltas(o.reply.Segment(), deltas)
	o.flush()
	return encodeReply(segments, returned.Data, silent), overflow
}
