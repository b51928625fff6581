// Package markdown splits streamed Markdown into blocks that can each be posted as a chat message.
package markdown

import (
	"bytes"
	"slices"

	"github.com/yuin/goldmark/v2/ast"
)

// Looking for the end of a block parses it again from its start. Each byte written
// pays for a few bytes of that, so the total stays in proportion to the text.
const (
	initialCredit = 64 << 10
	creditPerByte = 4
)

// A Splitter ends a block at each blank line that is outside code and lists. It cuts
// a block that is too long where that hurts least, and repairs both sides of the cut.
type Splitter struct {
	size int

	pending    []byte
	length     int  // of pending, in characters
	lineBlank  bool // the unfinished line is blank so far
	afterBlank bool // the line before it was blank
	mayHaveEnd bool // a line has come that may end a block
	credit     int
	blocks     []string
}

// NewSplitter returns a Splitter whose blocks have at most size characters, counted in UTF-16 as chat apps do.
func NewSplitter(size int) *Splitter {
	return &Splitter{size: size, lineBlank: true, credit: initialCredit}
}

// Write adds text, and returns the blocks that it completes.
func (s *Splitter) Write(text string) []string {
	for _, b := range []byte(text) {
		s.length += width(b)
		if b == '\n' {
			s.mayHaveEnd = s.mayHaveEnd || s.lineBlank || s.afterBlank
			s.afterBlank, s.lineBlank = s.lineBlank, true
		} else if b > ' ' {
			s.lineBlank = false
		}
	}
	s.pending = append(s.pending, text...)
	s.credit += creditPerByte * len(text)
	if s.length > s.lookAhead() || s.mayHaveEnd && s.credit >= len(s.pending) {
		s.split()
		s.credit, s.mayHaveEnd = max(s.credit-len(s.pending), 0), false
	}
	return s.take()
}

// Flush returns the rest as blocks, unless it stops inside a code fence. More text may follow.
func (s *Splitter) Flush() []string {
	s.split()
	if missingFence(s.pending) != "" {
		return s.take()
	}
	return s.End()
}

// End returns the rest as blocks, and closes a code fence that the text left open.
func (s *Splitter) End() []string {
	for s.split(); !isBlank(s.pending); s.split() {
		whole := cut{end: len(s.pending), next: len(s.pending), closer: missingFence(s.pending)}
		if length(whole.block(s.pending, s.size)) > s.size {
			whole = bestCut(s.pending, s.size)
		}
		s.apply(whole)
	}
	return s.take()
}

// lookAhead is how much text is read before a cut, so that a link or emphasis across the limit is seen whole.
func (s *Splitter) lookAhead() int { return 2 * s.size }

// split moves all the blocks that later text cannot change out of pending.
func (s *Splitter) split() {
	for {
		window := prefix(s.pending, s.lookAhead())
		start, tooLong := 0, len(window) < len(s.pending)
		for _, end := range blockEnds(window) {
			if tooLong = length(trimEnd(window[start:end])) > s.size; tooLong {
				window = window[:end]
				break
			}
			s.apply(cut{end: end - start, next: end - start})
			start = end
		}
		switch {
		case tooLong:
			s.apply(bestCut(window[start:], s.size))
		case start == 0 || len(window)-start == len(s.pending):
			return
		}
	}
}

func (s *Splitter) apply(c cut) {
	if block := c.block(s.pending, s.size); !isBlank(block) {
		s.blocks = append(s.blocks, string(block))
	}
	s.length += length([]byte(c.opener)) - length(s.pending[:c.next])
	s.pending = s.pending[c.next-len(c.opener):] // the opener overwrites what has left, so the rest is never copied
	copy(s.pending, c.opener)
}

func (s *Splitter) take() (blocks []string) {
	blocks, s.blocks = s.blocks, nil
	return blocks
}

// blockEnds returns the offsets at which blocks end for certain: after the blank line that follows each.
func blockEnds(source []byte) (ends []int) {
	lines := source[:lineStart(source, len(source))]
	// A line of plain text shows whether the last block is still open.
	probed := slices.Concat(lines, []byte("x"))
	for n := parse(probed).FirstChild(); n.NextSibling() != nil; n = n.NextSibling() {
		next := lineStart(probed, n.NextSibling().Pos())
		if n.Kind() == ast.KindHeading || next == len(lines) && spansBlankLines(n) {
			continue
		}
		lastLine := lineEnd(lines, len(trimEnd(lines[:next])))
		if lastLine < next {
			ends = append(ends, lineEnd(lines, lastLine))
		}
	}
	return ends
}

func spansBlankLines(n ast.Node) bool {
	code, ok := n.(*ast.CodeBlock)
	return n.Kind() == ast.KindList || ok && code.CodeBlockKind == ast.CodeBlockKindIndented
}

// missingFence returns the line that closes the code fence in which source ends, if it ends in one.
func missingFence(source []byte) string {
	n := parse(source)
	for n.LastChild() != nil {
		n = n.LastChild()
	}
	code, ok := n.(*ast.CodeBlock)
	if !ok || code.CodeBlockKind != ast.CodeBlockKindFenced {
		return ""
	}
	last := code.Pos()
	if lines := code.Value.Segments(); len(lines) > 0 {
		last = lines[len(lines)-1].Start
	}
	switch {
	case !isBlank(source[lineEnd(source, last):]):
		return ""
	case bytes.HasSuffix(source, []byte("\n")):
		return closingFence(source, code)
	}
	return "\n" + closingFence(source, code)
}
