package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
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
	perSecond = "messages per s"
	redisCPU  = "Redis CPU µs per message"
	clientCPU = "client CPU µs per message"
	p50       = "p50 ms"
	p99       = "p99 ms"
)

// A report is printed as Markdown and saved as JSON.
type report struct {
	Machine string             `json:"machine"`
	Ratios  map[string]float64 `json:"ratios"` // against the best peer; above 1, laneq is better
	Targets []target           `json:"targets"`
	Tables  []table            `json:"tables"`
}

type table struct {
	Title   string   `json:"title"`
	Columns []string `json:"columns"`
	Results []result `json:"results"`
}

type target struct {
	Measure string  `json:"measure"`
	Value   float64 `json:"value"`
	Goal    string  `json:"goal"`
	Met     bool    `json:"met"`
}

type goal struct {
	words string
	met   func(float64) bool
}

func atLeast(n float64) goal {
	return goal{"at least " + formatNumber(n), func(v float64) bool { return v >= n }}
}

func atMost(n float64) goal {
	return goal{"at most " + formatNumber(n), func(v float64) bool { return v <= n }}
}

func above(n float64) goal {
	return goal{"above " + formatNumber(n), func(v float64) bool { return v > n }}
}

func under(n float64) goal {
	return goal{"under " + formatNumber(n), func(v float64) bool { return v < n }}
}

func (r *report) addTable(title string, results []result, columns ...string) {
	r.Tables = append(r.Tables, table{title, columns, results})
}

func (r *report) addTarget(measure string, value float64, g goal) {
	r.Targets = append(r.Targets, target{measure, value, g.words, g.met(value)})
}

// A comparison sets one figure of one laneq result against the best peer's.
type comparison struct {
	key     string // in ratios
	measure string
	subject string // the name of the result
	figure  string
	goal    goal
}

// compare records nothing unless both the subject and a peer were run.
func (r *report) compare(results []result, c comparison) {
	subject := slices.IndexFunc(results, func(r result) bool { return r.Name == c.subject })
	if subject < 0 {
		return
	}
	ratio, best := math.Inf(1), ""
	for _, peer := range results {
		advantage := peer.Median[c.figure] / results[subject].Median[c.figure]
		if c.figure == perSecond {
			advantage = 1 / advantage
		}
		if peer.Peer && advantage < ratio {
			ratio, best = advantage, peer.Name
		}
	}
	if best != "" {
		r.Ratios[c.key] = ratio
		r.addTarget(fmt.Sprintf("%s, as a ratio to the best peer (%s)", c.measure, best), ratio, c.goal)
	}
}

func (r *report) writeMarkdown(w io.Writer) {
	row := func(cells ...string) { fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | ")) }
	header := func(title string, cells ...string) {
		fmt.Fprintf(w, "\n### %s\n\n", title)
		row(cells...)
		fmt.Fprintf(w, "|---|%s\n", strings.Repeat("--:|", len(cells)-1))
	}
	fmt.Fprintln(w, r.Machine)
	for _, t := range r.Tables {
		header(t.Title, append([]string{""}, t.Columns...)...)
		for _, result := range t.Results {
			cells := []string{result.Name}
			for _, column := range t.Columns {
				cell := ""
				if value, measured := result.Median[column]; measured {
					cell = formatNumber(value)
				}
				cells = append(cells, cell)
			}
			row(cells...)
		}
	}
	if len(r.Targets) > 0 {
		header("Targets", "Measure", "Result", "Target", "")
	}
	for _, t := range r.Targets {
		verdict := "**missed**"
		if t.Met {
			verdict = "met"
		}
		row(t.Measure, formatNumber(t.Value), t.Goal, verdict)
	}
}

// save writes results.json and results.md.
func (r *report) save(dir string) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "results.json"), append(data, '\n'), 0o644); err != nil {
		return err
	}
	var markdown strings.Builder
	r.writeMarkdown(&markdown)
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
