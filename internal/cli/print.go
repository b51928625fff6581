package cli

import (
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/laneq/laneq/internal/client"
)

// printer is the only way to the terminal, so that no control character gets there.
type printer struct {
	stdout, stderr io.Writer
	json           bool
}

// write prints part of the result.
func (p *printer) write(text string) error {
	_, err := io.WriteString(p.stdout, visible(text))
	return err
}

// remark prints a line that is for people, and no part of the result.
func (p *printer) remark(line string) {
	_, _ = io.WriteString(p.stderr, visible(line)+"\n") // There is nowhere left to report this.
}

// result prints value with --json, and otherwise text.
func (p *printer) result(value any, text string) error {
	if !p.json {
		return p.write(text + "\n")
	}
	var encoded, escaped strings.Builder
	if err := client.Encode(&encoded, value); err != nil {
		return err
	}
	escaped.Grow(encoded.Len())
	// JSON itself escapes only the controls below space.
	for _, r := range encoded.String() {
		if isControl(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return p.write(escaped.String())
}

// isControl reports whether r could command a terminal or reorder the text around it.
func isControl(r rune) bool {
	if r == '\n' || r == '\t' {
		return false
	}
	return unicode.IsControl(r) || ('\u202a' <= r && r <= '\u202e') || ('\u2066' <= r && r <= '\u2069')
}

// visible puts a mark in the place of each control character, and drops carriage returns.
func visible(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return -1
		case isControl(r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

var lineBreaks = strings.NewReplacer("\n", " ", "\t", " ")

func oneLine(text string) string { return lineBreaks.Replace(visible(text)) }
