package markdown

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/yuin/goldmark/v2/ast"
)

// splitInPieces writes text a few bytes at a time.
func splitInPieces(text string, size, piece int) (blocks []string) {
	s := NewSplitter(size)
	for part := range slices.Chunk([]byte(text), piece) {
		blocks = append(blocks, s.Write(string(part))...)
	}
	return append(blocks, s.End()...)
}

func TestBlocks(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"paragraphs":            {"One\nline.\n\nTwo.\n\n\nThree.", []string{"One\nline.\n\n", "Two.\n\n", "\nThree."}},
		"CRLF":                  {"One.\r\n\r\nTwo.", []string{"One.\r\n\r\n", "Two."}},
		"blank line in a fence": {"```go\na()\n\nb()\n```\n\nDone.", []string{"```go\na()\n\nb()\n```\n\n", "Done."}},
		"fence in a fence":      {"````\n```\n\n```\n````\n\nDone.", []string{"````\n```\n\n```\n````\n\n", "Done."}},
		"fence in a list":       {"1. Run\n\n   ~~~\n   a\n\n   b\n   ~~~\n", []string{"1. Run\n\n   ~~~\n   a\n\n   b\n   ~~~\n"}},
		"loose list":            {"1. a\n\n2. b\n\nDone.\n", []string{"1. a\n\n2. b\n\n", "Done.\n"}},
		"heading":               {"# Plan\n\nGo.\n\nStop.", []string{"# Plan\n\nGo.\n\n", "Stop."}},
		"unclosed fence":        {"```sh\nls", []string{"```sh\nls\n```\n"}},
		"only white space":      {" \n\n\n", nil},
		"long list": {
			"1. Lisbon in May\n2. Porto in June\n3. Faro in July\n",
			[]string{"1. Lisbon in May\n2. Porto in June\n", "3. Faro in July\n"},
		},
		"long item": {
			"1. Trips\n    - Lisbon in May\n    - Porto in June\n",
			[]string{"1. Trips\n    - Lisbon in May\n", "1.\n    - Porto in June\n"},
		},
		"long fence": {
			"```go\nfirst(1)\nsecond(2)\n\nthird(3)\nfourth(4)\n```",
			[]string{"```go\nfirst(1)\nsecond(2)\n\nthird(3)\n```\n", "```go\nfourth(4)\n```"},
		},
		"fence that fits alone": {
			"Try this one:\n```go\nfirst(1)\nsecond(2)\nthird(3)\n```",
			[]string{"Try this one:\n", "```go\nfirst(1)\nsecond(2)\nthird(3)\n```"},
		},
		"long quoted fence": {
			"> ```\n> first(1)\n> second(2)\n> third(3)\n> ```",
			[]string{"> ```\n> first(1)\n> second(2)\n> ```\n", "> ```\n> third(3)\n> ```"},
		},
		"long table": {
			"|a|b|\n|-|-|\n|Lisbon|May|\n|Porto|June|\n|Faro|July|\n",
			[]string{"|a|b|\n|-|-|\n|Lisbon|May|\n|Porto|June|\n", "|a|b|\n|-|-|\n|Faro|July|\n"},
		},
		"long paragraph": {
			"We leave on Monday at six. Then we drive to Porto.",
			[]string{"We leave on Monday at six. ", "Then we drive to Porto."},
		},
		"link across the limit": {
			"Please do have a look at [the new plan](http://a.b/c).",
			[]string{"Please do have a look at ", "[the new plan](http://a.b/c)."},
		},
		"long emphasis": {
			"**We leave on Monday at six and then drive to Porto**",
			[]string{"**We leave on Monday at six and then**", "**drive to Porto**"},
		},
		"dash that would start a list": {
			"The total for the whole trip amounts to - 5 euros",
			[]string{"The total for the whole trip amounts ", "to - 5 euros"},
		},
		"Chinese": {
			strings.Repeat("我", 30) + "。" + strings.Repeat("你", 30),
			[]string{strings.Repeat("我", 30) + "。", strings.Repeat("你", 30)},
		},
		"emoji": {strings.Repeat("👩‍🚀", 9), []string{strings.Repeat("👩‍🚀", 8), "👩‍🚀"}},
	} {
		for _, piece := range []int{1, 7, 1000} {
			if got := splitInPieces(c.text, 40, piece); !slices.Equal(got, c.want) {
				t.Errorf("%s, in pieces of %d:\n got %q\nwant %q", name, piece, got, c.want)
			}
		}
	}
}

func TestABlockLeavesAsSoonAsItIsWhole(t *testing.T) {
	s := NewSplitter(100)
	for _, step := range []struct{ text, want string }{
		{"One.\n", ""}, {"\n", "One.\n\n"},
		{"```\na\n\n", ""}, {"```\n\n", "```\na\n\n```\n\n"},
		{"- a\n\n", ""}, {"- b\n\n", ""}, {"Done.\n", "- a\n\n- b\n\n"},
	} {
		if got := strings.Join(s.Write(step.text), "|"); got != step.want {
			t.Fatalf("after %q: got %q, want %q", step.text, got, step.want)
		}
	}
}

func TestFlushWaitsForAnOpenFence(t *testing.T) {
	s := NewSplitter(100)
	got := slices.Concat(s.Write("Let me look."), s.Flush(), s.Write("\n\n```\na\n"), s.Flush(), s.Write("```"), s.Flush())
	if want := []string{"Let me look.", "\n\n```\na\n```"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// A writer makes random Markdown whose words are numbered, and start with c in code and with p in prose.
type writer struct {
	*rand.Rand
	words []string
}

func (w *writer) line(kind string) string {
	var line []string
	for range 1 + w.IntN(1+w.IntN(25)) {
		w.words = append(w.words, fmt.Sprint(kind, len(w.words), []string{"", "", "é", "語", "😀"}[w.IntN(5)]))
		line = append(line, w.words[len(w.words)-1])
	}
	return strings.Join(line, " ")
}

func (w *writer) some(separator string, f func() string) string {
	parts := make([]string, 1+w.IntN(4))
	for i := range parts {
		parts[i] = f()
	}
	return strings.Join(parts, separator)
}

func (w *writer) block(depth int) string {
	nested := func(first, rest string) string {
		inner := w.line("p") + "\n\n" + w.block(depth+1)
		return first + strings.ReplaceAll(inner, "\n", "\n"+rest)
	}
	switch kind := w.IntN(6); {
	case kind == 0:
		fence := []string{"```", "~~~~"}[w.IntN(2)]
		return fence + "go\n" + w.some("\n\n", func() string { return w.line("c") }) + "\n" + fence
	case kind == 1 && depth < 2:
		return w.some("\n", func() string { return nested("- ", "  ") })
	case kind == 2 && depth < 2:
		return w.some("\n\n", func() string { return nested("10. ", "    ") })
	case kind == 3 && depth < 2:
		return nested("> ", "> ")
	}
	return w.some([]string{"\n", ". "}[w.IntN(2)], func() string {
		mark := []string{"", "", "**", "_", "~~", "`"}[w.IntN(6)]
		return mark + w.line("p") + mark
	})
}

// readWords returns the words that a reader of a block sees, and fails on any that has changed its kind.
func readWords(t *testing.T, block string) (words []string) {
	source := []byte(block)
	read := func(text, kind string) {
		for word := range strings.FieldsSeq(strings.ReplaceAll(text, ".", " ")) {
			if !strings.HasPrefix(word, kind) || strings.ContainsAny(word, "*_~`>") {
				t.Fatalf("%q is out of place in\n%s", word, block)
			}
			words = append(words, word)
		}
	}
	_ = ast.Walk(gfm.Parse(source), func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if entering {
			switch n := n.(type) {
			case *ast.Text:
				read(n.Value.Value(source), "p")
			case *ast.CodeSpan:
				read(n.Value.Value(source), "p")
			case *ast.CodeBlock:
				read(n.Value.Str(source), "c")
			}
		}
		return ast.WalkContinue, nil
	})
	return words
}

func TestRandomMarkdownKeepsItsWordsAndTheirKinds(t *testing.T) {
	for seed := range uint64(300) {
		w := writer{Rand: rand.New(rand.NewPCG(seed, 0))}
		text, size := w.some("\n\n", func() string { return w.block(0) }), 200+w.IntN(400)
		blocks := splitInPieces(text, size, len(text))
		var words []string
		for _, block := range blocks {
			if n := len(utf16.Encode([]rune(block))); n > size || missingFence([]byte(block)) != "" {
				t.Fatalf("seed %d: a block of %d characters is over %d, or leaves a fence open:\n%s", seed, n, size, block)
			}
			words = append(words, readWords(t, block)...)
		}
		if !slices.Equal(words, w.words) {
			t.Fatalf("seed %d: the words changed:\n%s\n%q", seed, text, blocks)
		}
		if streamed := splitInPieces(text, size, 1+w.IntN(20)); !slices.Equal(streamed, blocks) {
			t.Fatalf("seed %d: streaming gave\n%q\nand not\n%q", seed, streamed, blocks)
		}
	}
}

func FuzzAnyTextFits(f *testing.F) {
	f.Add("> - ```a\n>   b c d e f g h i j k l m n o p q r s t u v w x y z\n\n|a|\n|-|\n|b|", uint8(0))
	f.Add("# *a `b c` d*\n<div>\n\te f g h i j k l m n o p q r s t u v w x y z\n\n[a]: b\n\nc\n===", uint8(3))
	f.Add("**foo* a b c d e f g h i j k l m n o p q r s t u v w x y z", uint8(0))
	f.Fuzz(func(t *testing.T, text string, extra uint8) {
		size := 32 + int(extra%32)
		for _, block := range splitInPieces(text, size, 5) {
			if utf8.ValidString(text) && (!utf8.ValidString(block) || len(utf16.Encode([]rune(block))) > size) {
				t.Fatalf("%q is not a block of at most %d", block, size)
			}
		}
	})
}

const sentence = "We leave Lisbon on Monday morning, drive north along the coast and reach Porto in time for dinner."

var longReplies = map[string]struct{ start, unit string }{
	"paragraphs":             {"", sentence + "\n\n"},
	"one line":               {"", "word "},
	"one word":               {"", "語"},
	"list":                   {"", "- " + sentence + "\n\n"},
	"fence with blank lines": {"```\n", sentence + "\n\n"},
	"table":                  {"|a|\n|-|\n", "|" + sentence + "|\n"},
	"white space":            {"", " \n"},
}

// Bytes allocated stand for the work done, since parsing and copying both allocate, and a busy machine does not change them.
func TestWorkGrowsInProportionToTheText(t *testing.T) {
	work := func(text string, size, piece int) float64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		splitInPieces(text, size, piece)
		runtime.ReadMemStats(&after)
		return float64(after.TotalAlloc - before.TotalAlloc)
	}
	for name, reply := range longReplies {
		text := func(bytes int) string { return reply.start + strings.Repeat(reply.unit, bytes/len(reply.unit)) }
		for _, piece := range []int{4, 1 << 20} {
			if ratio := work(text(1<<20), 2000, piece) / work(text(1<<20/10), 2000, piece); ratio > 13 {
				t.Errorf("%s, in pieces of %d: ten times the text took %.1f times the work", name, piece, ratio)
			}
		}
	}
}

func TestDeepNestingIsReadAsTextAndKept(t *testing.T) {
	for _, marker := range []string{">", "> ", ">\t", "- ", "1. ", "> * 2) "} {
		text, depth := strings.Repeat(marker, 5000)+"end", 0
		for n := parse([]byte(text)); n != nil; n = n.LastChild() {
			depth++
		}
		if depth > 2*maxNesting+3 { // an item has a list around it
			t.Errorf("%q nests %d deep", marker, depth)
		}
		if blocks := splitInPieces(text, len(text), 100); !slices.Equal(blocks, []string{text}) {
			t.Errorf("%q gave %.40q", marker, blocks)
		}
	}
}

func BenchmarkSplit(b *testing.B) {
	for name, reply := range longReplies {
		for _, bytes := range []int{1 << 20 / 10, 1 << 20} {
			text := reply.start + strings.Repeat(reply.unit, bytes/len(reply.unit))
			b.Run(fmt.Sprint(name, "/", bytes), func(b *testing.B) {
				for b.Loop() {
					splitInPieces(text, 2000, 4)
				}
			})
		}
	}
}
