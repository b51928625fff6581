package markdown

import (
	"bytes"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
)

var gfm = parser.New(parser.WithExtensions(extension.NewGFMParser()))

// maxNesting bounds the quotes and list items that one line opens, since the parser's time grows with their square.
const maxNesting = 32

// parse reads Markdown, and takes markers that nest too deep for text. All offsets are those of source.
func parse(source []byte) ast.Node {
	masked := bytes.Clone(source)
	for line := range bytes.Lines(masked) {
		if at := excessMarker(line); at >= 0 {
			line[at] = 'x'
		}
	}
	return gfm.Parse(masked)
}

// excessMarker returns the offset of a line's first marker past maxNesting, or -1.
func excessMarker(line []byte) int {
	markers := 0
	for i, b := range line {
		spaced := i+1 < len(line) && (line[i+1] == ' ' || line[i+1] == '\t')
		switch {
		case b == '>', spaced && strings.IndexByte("-+*.)", b) >= 0:
			if markers++; markers > maxNesting {
				return i
			}
		case strings.IndexByte(" \t0123456789", b) < 0:
			return -1
		}
	}
	return -1
}
