package main

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// The names of figures that several workloads share. They are also the column headings.
const (
	perSecond     = "messages per s"
	redisCPU      = "Redis CPU µs per message"
	clientCPU     = "client CPU µs per message"
	messagesTimed = "messages"
	secondsTimed  = "seconds"
	p50           = "p50 ms"
	p99           = "p99 ms"
)

// A report is printed as Markdown and saved as JSON.
type report struct {
	Machine        string             `json:"machine"`
	Baseline       string             `json:"baseline,omitzero"`
	Ratios         map[string]float64 `json:"ratios"`          // against the best peer; above 1, laneq is better
	BaselineRatios map[string]float64 `json:"baseline_ratios"` // laneq's figure over the baseline's
	Targets        []target           `json:"targets"`
	Tables         []table            `json:"tables"`

	peerRatios []ratio
}

func newReport() *report {
	return &report{Ratios: map[string]float64{}, BaselineRatios: map[string]float64{}}
}

type table struct {
	Title   string   `json:"title"`
	Columns []string `json:"columns"`
	Results []result `json:"results"`
}

func (r *report) addTable(title string, results []result, columns ...string) {
	r.Tables = append(r.Tables, table{title, columns, results})
}

// writeFigures writes what belongs in the manual, which leaves out the project's own targets.
func (r *report) writeFigures(w io.Writer) {
	fmt.Fprintln(w, r.Machine)
	var ratios [][]string
	for _, ratio := range r.peerRatios {
		ratios = append(ratios, []string{ratio.measure, ratio.peer, formatNumber(ratio.value)})
	}
	writeTable(w, "Against the best peer: above 1, laneq is better", []string{"", "best peer", "ratio"}, ratios)
	for _, t := range r.Tables {
		var rows [][]string
		for _, result := range t.Results {
			cells := []string{result.Name}
			for _, column := range t.Columns {
				cells = append(cells, formatNumber(result.Median[column]))
			}
			rows = append(rows, cells)
		}
		writeTable(w, t.Title, append([]string{""}, t.Columns...), rows)
	}
}

// writeTable writes Markdown, or nothing if there are no rows.
func writeTable(w io.Writer, title string, headings []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(w, "\n### %s\n\n| %s |\n|---|%s\n", title, strings.Join(headings, " | "), strings.Repeat("--:|", len(headings)-1))
	for _, cells := range rows {
		fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | "))
	}
}

// save writes results.json and results.md.
func (r *report) save(dir string) error {
	data, err := json.Marshal(r, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "results.json"), append(data, '\n'), 0o644); err != nil {
		return err
	}
	var markdown strings.Builder
	r.writeFigures(&markdown)
	return os.WriteFile(filepath.Join(dir, "results.md"), []byte(markdown.String()), 0o644)
}

func (f figures) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(f)) {
		parts = append(parts, name+" = "+formatNumber(f[name]))
	}
	return strings.Join(parts, "; ")
}

// formatNumber keeps three digits of a small number and groups the thousands of a large one.
func formatNumber[T int | float64](n T) string {
	if max(n, -n) < 100 {
		return strconv.FormatFloat(float64(n), 'g', 3, 64)
	}
	return message.NewPrinter(language.English).Sprintf("%.0f", float64(n))
}
