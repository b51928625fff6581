package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"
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
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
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

// brief shortens free text to the width of a column.
func brief(text string) string { return ansi.Truncate(oneLine(text), 60, "…") }

// table aligns rows by their width on screen, which text/tabwriter gets wrong for CJK and emoji.
func table(rows [][]string) string {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i := range row {
			if row[i] = oneLine(row[i]); row[i] == "" {
				row[i] = "-"
			}
			widths[i] = max(widths[i], ansi.StringWidth(row[i]))
		}
	}
	lines := make([]string, len(rows))
	for n, row := range rows {
		for i, cell := range row[:len(row)-1] {
			lines[n] += cell + strings.Repeat(" ", widths[i]-ansi.StringWidth(cell)+2)
		}
		lines[n] += row[len(row)-1]
	}
	return strings.Join(lines, "\n")
}

// columns says how to show one kind of thing as a table.
type columns[T any] struct {
	none   string // shown instead of an empty table
	header string // the names of the columns, between spaces
	row    func(T) []string
}

func (c columns[T]) format(items ...T) string {
	if len(items) == 0 {
		return c.none
	}
	rows := [][]string{strings.Fields(c.header)}
	for _, item := range items {
		rows = append(rows, c.row(item))
	}
	return table(rows)
}

// span rounds a duration to what a person cares about.
func span(d time.Duration) string {
	if d < time.Second {
		return max(d, 0).Round(time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

func millis(ms int64) string { return span(time.Duration(ms) * time.Millisecond) }

func clock(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

// words joins the parts that are not empty.
func words(separator string, parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, separator)
}

// when returns text if the condition holds.
func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
