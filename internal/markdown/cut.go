package markdown

import (
	"bytes"
	"iter"
	"regexp"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
	"github.com/yuin/goldmark/v2/ast"
	gfmast "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/text"
)

// A cut parts a source into source[:end] + closer and opener + source[next:].
type cut struct {
	end, next      int
	closer, opener string
	rank           int
}

// block returns the first part. White space at its end gives way to the size.
func (c cut) block(source []byte, size int) []byte {
	block := source[:c.end]
	if c.closer == "" && length(block) > size {
		return trimEnd(block)
	}
	return slices.Concat(block, []byte(c.closer))
}

// The ranks of cuts, from worst to best.
const (
	inMarkedWord = iota
	inWord
	betweenMarkedWords
	betweenWords
	betweenSentences
	betweenLines
	halfFull     = 10   // is added to the ranks above, so that a good place near the start does not make a tiny block
	betweenNodes = 1000 // less the depth of the node that follows
)

// A cutter looks for the last of the best cuts whose first part fits.
type cutter struct {
	source  []byte
	size    int
	limit   int   // the offset at which the size is reached
	lengths []int // of the source up to each offset
	best    cut
}

func bestCut(source []byte, size int) cut {
	c := cutter{source: source, size: size, limit: len(prefix(source, size)), lengths: make([]int, len(source)+1)}
	for i, b := range source {
		c.lengths[i+1] = c.lengths[i] + width(b)
	}
	if c.visit(parse(source), 0); c.best.next > 0 {
		return c.best
	}
	// What cannot be repaired, such as one huge link or table row, is cut as plain text.
	end := c.limit
	if space := bytes.LastIndexAny(source[:end], " \n"); space > end/2 {
		end = space + 1
	}
	return cut{end: end, next: end}
}

func (c *cutter) offer(k cut) {
	end := k.end
	if k.closer == "" {
		end = len(trimEnd(c.source[:end]))
	}
	filled := c.lengths[end] + len(k.closer)
	if filled > c.size/2 && k.rank <= betweenLines {
		k.rank += halfFull
	}
	// An opener must leave room for text, and be shorter than what it replaces, or the rest would never shrink.
	if k.rank >= c.best.rank && filled <= c.size && len(k.opener) < k.next && length([]byte(k.opener)) <= c.size*3/4 {
		c.best = k
	}
}

// visit offers the cuts between and inside the children of a container.
func (c *cutter) visit(parent ast.Node, depth int) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		line := lineStart(c.source, n.Pos())
		if len(trimEnd(c.source[:line])) > c.limit {
			return
		}
		if depth == 0 || n.PreviousSibling() != nil {
			c.offer(cut{end: line, next: line, opener: c.reopen(n, line), rank: betweenNodes - depth})
		}
		switch n := n.(type) {
		case *ast.List:
			c.visit(n, depth)
		case *ast.ListItem, *ast.Blockquote:
			c.visit(n, depth+1)
		case *ast.CodeBlock:
			c.visitCode(n)
		case *ast.HTMLBlock:
			c.visitLines(n.Value.Segments(), c.reopen(n, line), "")
		case *gfmast.Table:
			c.visitTable(n)
		case *ast.Paragraph, *ast.Heading:
			c.visitProse(n.(ast.BlockNode), n, "", "")
		}
	}
}

var listMarker = regexp.MustCompile(`^\d*.`)

// reopen returns the markers of the list items that hold n and began before a line.
// After them, that line's indentation means what it did.
func (c *cutter) reopen(n ast.Node, line int) (opener string) {
	for n = n.Parent(); n != nil; n = n.Parent() {
		if at := n.Pos(); n.Kind() == ast.KindListItem && at < line {
			line = lineStart(c.source, at)
			opener = string(c.source[line:at]) + string(listMarker.Find(c.source[at:])) + "\n" + opener
		}
	}
	return opener
}

func (c *cutter) visitTable(table *gfmast.Table) {
	line := lineStart(c.source, table.Pos())
	opener := c.reopen(table, line) + string(c.source[line:lineEnd(c.source, lineEnd(c.source, line))])
	for row := table.LastChild().FirstChild(); row != nil; row = row.NextSibling() {
		if row.Kind() == gfmast.KindTableRow && row.PreviousSibling() != nil {
			at := lineStart(c.source, row.Pos())
			c.offer(cut{end: at, next: at, opener: opener, rank: betweenLines})
		}
	}
}

func (c *cutter) visitCode(code *ast.CodeBlock) {
	line := lineStart(c.source, code.Pos())
	opener, closer := c.reopen(code, line), ""
	if code.CodeBlockKind == ast.CodeBlockKindFenced {
		opener, closer = opener+string(c.source[line:lineEnd(c.source, line)]), closingFence(c.source, code)
	}
	c.visitLines(code.Value.Segments(), opener, closer)
}

var notQuoteOrTab = regexp.MustCompile(`[^>\t]`)

func closingFence(source []byte, code *ast.CodeBlock) string {
	indent := notQuoteOrTab.ReplaceAll(source[lineStart(source, code.Pos()):code.Pos()], []byte(" "))
	return string(indent) + string(run(source[code.Pos():])) + "\n"
}

// visitLines offers the cuts in text that has no inline markup.
func (c *cutter) visitLines(lines []text.Segment, opener, closer string) {
	for i, line := range lines {
		start := lineStart(c.source, line.Start)
		if i > 0 {
			c.offer(cut{end: start, next: start, closer: closer, opener: opener, rank: betweenLines + halfFull})
		}
		inLine := cut{opener: opener + string(c.source[start:line.Start])}
		if closer != "" {
			inLine.closer = "\n" + closer
		}
		for at := range c.characters(line.Start, line.Stop) {
			if inLine.end, inLine.next, inLine.rank = at, at, c.rankAt(at); at > line.Start && c.mayStartLine(at) {
				c.offer(inLine)
			}
		}
	}
}

// visitProse offers the cuts among the inline children of parent, which the given marks open and close.
func (c *cutter) visitProse(block ast.BlockNode, parent ast.Node, open, shut string) {
	for n := parent.FirstChild(); n != nil && n.Pos() <= c.limit+1; n = n.NextSibling() {
		if n.PreviousSibling() != nil {
			c.offerInProse(block, n.Pos(), open, shut)
		}
		switch n := n.(type) {
		case *ast.Text:
			c.visitWords(block, n.Value.Index(), open, shut)
		case *ast.CodeSpan:
			ticks := string(run(c.source[n.Pos():]))
			for _, words := range n.Value.Indices() {
				c.visitWords(block, words, open+ticks, ticks+shut)
			}
		case *ast.Emphasis, *ast.Strong, *gfmast.Strikethrough:
			mark := string(run(c.source[n.Pos():]))
			if n.Kind() == ast.KindEmphasis {
				mark = mark[:1]
			}
			mark = mark[:min(len(mark), 2)]
			c.visitProse(block, n, open+mark, mark+shut)
		}
	}
}

func (c *cutter) visitWords(block ast.BlockNode, words text.Index, open, shut string) {
	for at := range c.characters(words.Start, words.Stop) {
		if at > words.Start {
			c.offerInProse(block, at, open, shut)
		}
	}
}

func (c *cutter) offerInProse(block ast.BlockNode, at int, open, shut string) {
	lines := block.Source()
	if at <= lines[0].Start {
		return // the parser gives emphasis the position of marks that it left as text before it
	}
	k := cut{end: at, next: at, closer: shut, rank: c.rankAt(at)}
	i, startsLine := slices.BinarySearchFunc(lines, at, func(line text.Segment, at int) int { return line.Start - at })
	if !startsLine {
		i--
	}
	line := lineStart(c.source, lines[i].Start)
	if startsLine {
		k.end, k.rank = line, betweenLines
	}
	if shut != "" {
		k.end = len(trimEnd(c.source[:k.end])) // a closing mark must touch its text
		if k.rank == inWord {
			k.rank = inMarkedWord
		} else {
			k.rank = betweenMarkedWords
		}
	}
	if k.rank+halfFull >= c.best.rank && c.mayStartLine(at) {
		k.opener = c.reopen(block, line) + string(c.source[line:lines[i].Start]) + open
		c.offer(k)
	}
}

// characters yields the offsets of the characters, as people see them, that start within the limit.
func (c *cutter) characters(start, stop int) iter.Seq[int] {
	return func(yield func(int) bool) {
		rest, state := c.source[start:stop], -1
		for at := start; at < stop && at <= c.limit+1 && yield(at); at = stop - len(rest) {
			_, rest, _, state = uniseg.FirstGraphemeCluster(rest, state)
		}
	}
}

func (c *cutter) rankAt(at int) int {
	before, spaced := bytes.CutSuffix(c.source[:at], []byte(" "))
	switch last, _ := utf8.DecodeLastRune(before); {
	case unicode.Is(unicode.Sentence_Terminal, last) && (spaced || last >= utf8.RuneSelf):
		return betweenSentences
	case spaced:
		return betweenWords
	}
	return inWord
}

var blockMarker = regexp.MustCompile("^(?:[\\s<>]|[-+*_=#|]+(?:\\s|$)|\\d{1,9}[.)](?:\\s|$)|```|~~~)")

// mayStartLine reports whether the text at an offset would mean the same at the start of a line.
func (c *cutter) mayStartLine(at int) bool {
	return at < len(c.source) && c.source[at-1] != '\\' && !blockMarker.Match(c.source[at:min(at+16, len(c.source))])
}
