package format1

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
)

// The first byte of a stored state. The last three are notes of what has happened to the state behind them.
const (
	formIdle = iota
	formBusy
	formWithRun
	noteArrived
	noteStarted
	noteStreaming
)

// A state is a session's field in the hash "sessions". Messages are named by their entries.
type state struct {
	phase, lane, tenant, worker, front string
	// at is when the phase began or, for debounce and retry, when it ends.
	at, accepted, born int64
	// progressed overrules the progress in extra.
	progressed int64
	// events counts all that were ever logged. The last few are in tail, and not yet in the log.
	events, logged int64
	tail           []string
	run            *run
	extra          extra
}

type run struct {
	id, fence, started, attempt, failures int64
	// entry is that of the first message, and header the first line of its content.
	entry, header string
}

// extra is what few sessions have. Lua writes an empty table as a list.
type extra struct {
	Base     uint64            `msgpack:"base"`
	Mark     uint64            `msgpack:"mark"`
	Override map[string]string `msgpack:"override"`
	Folded   []string          `msgpack:"folded"`
	Tells    []string          `msgpack:"tells"`
	Deltas   *struct {
		From  uint64 `msgpack:"from"`
		To    uint64 `msgpack:"to"`
		Ended uint64 `msgpack:"ended"`
		Due   int64  `msgpack:"due"`
	} `msgpack:"deltas"`
	Run struct {
		Kind     string   `msgpack:"kind"`
		Batch    []string `msgpack:"batch"`
		Steers   []string `msgpack:"steers"`
		Copies   any      `msgpack:"copies"`
		Pinned   any      `msgpack:"pinned"`
		Children any      `msgpack:"children"`
		Stop     string   `msgpack:"stop"`
		Activity string   `msgpack:"activity"`
		Progress int64    `msgpack:"progress"`
		Preview  string   `msgpack:"preview"`
	} `msgpack:"run"`
}

// packed reads what Redis's struct library wrote: little-endian numbers, and strings that end in a zero byte.
type packed struct {
	tokens
	short bool
}

func (p *packed) bytes(length int) []byte {
	p.short = p.short || len(p.tokens) < length
	return append([]byte(p.take(length)), make([]byte, length)...)
}

func (p *packed) double() int64 {
	return int64(math.Float64frombits(binary.LittleEndian.Uint64(p.bytes(8))))
}

func (p *packed) uint32() int64 { return int64(binary.LittleEndian.Uint32(p.bytes(4))) }

func (p *packed) string() string {
	p.short = p.short || !strings.Contains(string(p.tokens), "\x00")
	return p.upTo("\x00")
}

var errMalformed = errors.New("it is malformed")

func decodeState(stored string) (*state, error) {
	s, p := &state{}, &packed{tokens: tokens(stored)}
	if s.decode(p); p.short {
		return nil, errMalformed
	}
	if p.tokens == "" {
		return s, nil
	}
	return s, msgpack.Unmarshal([]byte(p.tokens), &s.extra)
}

func (s *state) decode(p *packed) {
	switch form := p.bytes(1)[0]; form {
	case formIdle, formBusy, formWithRun:
		s.decodeForm(form, p)
	case noteArrived:
		s.decodeArrival(p)
	case noteStarted:
		at, worker, fence, _ := p.double(), p.string(), number(p.string()), p.bytes(1)
		id, header := s.decodeArrival(p)
		s.run = &run{id: fence, fence: fence, started: at, attempt: 1, entry: s.front, header: id + " " + header}
		s.tail = append(s.tail, fmt.Sprintf("started %d %s %d 1 0 running  %s %d", at, id, fence, url.PathEscape(s.lane), max(at-s.at, 0)))
		s.phase, s.at, s.worker, s.front, s.events = "running", at, worker, "", s.events+1
	case noteStreaming:
		progress, events, logged, _, _ := p.double(), p.double(), p.uint32(), p.string(), p.string()
		s.decode(p)
		s.progressed, s.events, s.logged = progress, events, logged
	default:
		p.short = true
	}
}

func (s *state) decodeArrival(p *packed) (id, header string) {
	at, id, _, header := p.double(), p.string(), p.string(), p.string()
	s.decode(p)
	m := parseMessage(id + " " + header)
	s.phase, s.at, s.accepted, s.lane, s.tenant = "ready", at, at, m.Lane, m.Tenant
	s.front, s.tail, s.events = fmt.Sprintf("%d-%d", at, s.events), []string{fmt.Sprintf("queued %d %s", at, id)}, s.events+1
	return id, header
}

func (s *state) decodeForm(form byte, p *packed) {
	s.at, s.accepted, s.born, s.events, s.logged, _ = p.double(), p.double(), p.double(), p.double(), p.uint32(), p.double()
	if form == formIdle {
		return
	}
	p.bytes(4 + 8 + 4) // counts that the inbox gives again
	if form == formWithRun {
		s.run = &run{started: p.double()}
		p.uint32()
	}
	s.phase, s.lane, s.tenant, _, s.worker, s.front = p.string(), unescape(p.string()), unescape(p.string()), p.string(), p.string(), p.string()
	for range 2 {
		if event := p.string(); event != "" {
			s.tail = append(s.tail, event)
		}
	}
	if r := s.run; r != nil {
		r.id, r.attempt, r.failures, r.fence = parseRun(p.string()), number(p.string()), number(p.string()), number(p.string())
		r.entry, r.header = p.string(), p.string()+" "+p.string()+" 0 "+p.string()
	}
}
