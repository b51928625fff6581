// Package reply turns what a run writes into deltas, previews and the segments of its final reply.
package reply

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/laneq/laneq/internal/markdown"
)

const (
	defaultSilentWord = "NO_REPLY"
	defaultBlockSize  = 2000
)

// The bounds of [Options.BlockSize].
const (
	MinBlockSize = 32
	MaxBlockSize = 100_000
)

// Options are a worker's settings for replies. A zero field has its default.
type Options struct {
	BlockSize    int
	SilentWord   string
	NoSilentWord bool
}

// Validate reports a setting that cannot work.
func (o Options) Validate() error {
	switch {
	case o.BlockSize != 0 && (o.BlockSize < MinBlockSize || o.BlockSize > MaxBlockSize):
		return fmt.Errorf("block size %d: use %d to %d", o.BlockSize, MinBlockSize, MaxBlockSize)
	case strings.ContainsFunc(o.SilentWord, unicode.IsControl) || strings.Contains(o.SilentWord, `\`) || o.SilentWord != strings.TrimSpace(o.SilentWord):
		return fmt.Errorf("silent word %.40q: use one line with no backslash and no space around it", o.SilentWord)
	}
	return nil
}

// A Builder gathers one attempt's reply. It is not safe for concurrent use.
type Builder struct {
	stream    string
	word      string
	blockSize int

	closed  []string
	current *segment
	heard   bool // a closed segment had the silent word

	blocks    *markdown.Splitter
	read      int // how much of the current segment has been made into deltas, or given to blocks
	deltas    []string
	streamed  strings.Builder // the current segment's blocks, for previews
	previewed bool            // nothing has been streamed since the last preview
}

// NewBuilder returns a Builder for a way of streaming: "partial", "block" or "off".
func NewBuilder(stream string, o Options) *Builder {
	b := &Builder{stream: stream, blockSize: cmp.Or(o.BlockSize, defaultBlockSize), previewed: true}
	if !o.NoSilentWord {
		b.word = cmp.Or(o.SilentWord, defaultSilentWord)
	}
	b.openSegment()
	return b
}

func (b *Builder) openSegment() {
	b.current, b.read = &segment{word: b.word}, 0
	b.streamed.Reset()
	if b.stream == "block" {
		b.blocks = markdown.NewSplitter(b.blockSize)
	}
}

// Write adds text to the current segment.
func (b *Builder) Write(text string) { b.current.write(text) }

// Segment returns the number of the current segment, counted from 0.
func (b *Builder) Segment() int { return len(b.closed) }

// SegmentBytes returns the size of the current segment's text.
func (b *Builder) SegmentBytes() int { return b.current.shown.Len() + len(b.current.held) }

// Deltas returns the text that has become ready for readers since the last call.
func (b *Builder) Deltas() (deltas []string) {
	b.advance(wholeCharacters(b.current.streamable()))
	deltas, b.deltas = b.deltas, nil
	return deltas
}

// Flush is Deltas for a pause in the text, such as a tool call: it also ends the current block.
func (b *Builder) Flush() []string {
	b.current.pause()
	if b.advance(wholeCharacters(b.current.streamable())); b.blocks != nil {
		b.add(b.blocks.Flush())
	}
	return b.Deltas()
}

// Preview returns the segments as readers have them, or nil if they are the same as last time.
func (b *Builder) Preview() []string {
	if b.advance(wholeCharacters(b.current.streamable())); b.previewed {
		return nil
	}
	b.previewed = true
	if b.blocks != nil {
		return append(slices.Clip(b.closed), b.streamed.String())
	}
	return append(slices.Clip(b.closed), b.current.streamable()[:b.read])
}

// NextSegment starts a segment, and returns the last deltas of the one that it ends.
func (b *Builder) NextSegment() []string {
	deltas := b.endSegment(false)
	b.closed, b.heard = append(b.closed, b.current.text()), b.heard || b.current.heard
	b.openSegment()
	return deltas
}

// An Ending is how the handler ended.
type Ending struct {
	// Text, if set, takes the place of the last segment. Silent empties that segment, as the silent word would.
	Text   string
	Silent bool
	// Cut says that the handler failed or was stopped, perhaps in the middle of a word.
	Cut bool
}

// End returns the last deltas and the reply. That is silent if the agent chose to say nothing at all.
func (b *Builder) End(e Ending) (deltas, segments []string, silent bool) {
	deltas = b.endSegment(e.Cut)
	last := b.current
	if e.Silent {
		last = &segment{heard: true}
	} else if e.Text != "" {
		last = &segment{word: b.word}
		last.write(e.Text)
		last.end(e.Cut)
	}
	segments = append(slices.Clip(b.closed), last.text())
	hasText := slices.ContainsFunc(segments, func(s string) bool { return strings.TrimSpace(s) != "" })
	return deltas, segments, (b.heard || last.heard) && !hasText && !e.Cut
}

func (b *Builder) endSegment(cut bool) []string {
	b.current.end(cut)
	if b.advance(b.current.streamable()); b.blocks != nil {
		b.add(b.blocks.End())
	}
	return b.Deltas()
}

// advance streams the current segment as far as the given start of it.
func (b *Builder) advance(text string) {
	if len(text) <= b.read || b.stream == "off" {
		return
	}
	text, b.read = text[b.read:], len(text)
	if b.blocks != nil {
		b.add(b.blocks.Write(text))
	} else {
		b.deltas, b.previewed = append(b.deltas, text), false
	}
}

func (b *Builder) add(blocks []string) {
	for _, block := range blocks {
		b.deltas, b.previewed = append(b.deltas, block), false
		b.streamed.WriteString(block)
	}
}
