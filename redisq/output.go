package redisq

import (
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/laneq/laneq/internal/reply"
	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/session"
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

// maxEventIDs bounds the ids of a delta or a tool event.
const maxEventIDs = 32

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
		o.addEvent(o.reply.Segment(), EventTool, phase, name)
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
	events      []*schema.Event
	inBlocks    bool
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
	o.deltas = pacer{every: r.worker.config.DeltaInterval, input: (*output).emission}
	o.previews = pacer{every: previewEvery, input: (*output).preview}
}

func (o *output) open(messages, steers []Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.reply = reply.NewBuilder(string(messages[0].Stream), o.run.worker.config.replyOptions())
	o.inBlocks = messages[0].Stream == StreamBlock
	o.addIDs(messages)
	o.addIDs(steers)
}

func (o *output) addIDs(messages []Message) {
	for i := range min(len(messages), maxEventIDs-len(o.ids)) {
		o.ids = append(o.ids, messages[i].ID)
	}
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
	o.events = append(o.events, &schema.Event{Type: string(kind), Ids: slices.Clip(o.ids), Segment: int32(segment), Reason: reason, Text: text})
}

func (o *output) addDeltas(segment int, deltas []string) {
	for _, text := range deltas {
		for len(text) > session.MaxDelta && !o.inBlocks {
			end := session.MaxDelta
			for end > session.MaxDelta-utf8.UTFMax && !utf8.RuneStart(text[end]) {
				end--
			}
			o.addEvent(segment, EventDelta, "", text[:end])
			text = text[end:]
		}
		o.addEvent(segment, EventDelta, "", text)
	}
}

// emission returns the input that logs the events so far, and the run's progress.
func (o *output) emission() func(*session.Session) {
	o.addDeltas(o.reply.Segment(), o.reply.Deltas())
	activity, events := o.activity, o.events
	if len(o.awaiting) > 0 {
		activity = o.awaiting[0]
	}
	o.events = nil
	return func(s *session.Session) { s.Emit(string(activity), events) }
}

func (o *output) preview() func(*session.Session) {
	segments, ids := o.reply.Preview(), slices.Clip(o.ids)
	if segments == nil {
		return nil
	}
	return func(s *session.Session) { s.Preview(ids, &schema.Reply{Segments: segments}) }
}

// flush sends the events that are waiting for their pace, so that they precede the next op.
func (o *output) flush() {
	if len(o.events) > 0 {
		o.run.apply(o.emission(), nil)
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

// close sends the last events, and returns the whole reply to store. With cut, the handler failed or was stopped.
func (o *output) close(returned Reply, cut bool) (stored *schema.Reply, overflow error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	if o.cleanUp != nil {
		o.cleanUp()
	}
	if o.reply == nil {
		return nil, nil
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
	if len(returned.Data) == 0 && !silent && len(segments) == 1 && segments[0] == "" {
		return nil, overflow
	}
	return &schema.Reply{Segments: segments, Data: returned.Data, Silent: silent}, overflow
}
