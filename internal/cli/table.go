package cli

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// A column of free text is briefWidth cells wide. It shows less than briefSource characters, since some take no cell.
const briefWidth, briefSource = 60, 1000

// brief shortens free text to the width of a column.
func brief(text string) string {
	return ansi.Truncate(oneLine(fmt.Sprintf("%.*s", briefSource, text)), briefWidth, "…")
}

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
