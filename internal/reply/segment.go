package reply

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// ornaments are what models put around the silent word: emphasis, code marks, quotes and a full stop.
	ornaments = "*_~`\"'“”‘’«»()[]<>.!。"
	// maxPadding bounds the ornaments and spaces around the word, and so the text that is held back.
	maxPadding = 32
)

// A segment is the text between two steers, less the lines that hold only the silent word.
// The start of a line is held back for as long as it may turn out to be one.
type segment struct {
	word string

	shown    strings.Builder
	held     string
	line     int    // the offset in shown of the unfinished line
	fence    string // the marker of the code fence that is open, in which the word is ordinary text
	hasText  bool
	heard    bool // the word has been removed
	trailing bool // and no text has followed it
}

func (s *segment) write(text string) {
	for piece := range strings.Lines(text) {
		line, ended := s.held+piece, strings.HasSuffix(piece, "\n")
		s.held = ""
		whole, partly := false, false
		if s.word != "" && s.fence == "" && s.line == s.shown.Len() {
			whole, partly = s.match(line)
		}
		switch {
		case ended && whole:
			s.heard, s.trailing = true, true
		case !ended && (whole || partly):
			s.held = line
		default:
			s.show(line)
		}
	}
}

// match reports whether a line is the word, or else may still become it.
func (s *segment) match(line string) (whole, partly bool) {
	if len(line) > len(s.word)+maxPadding {
		return false, false
	}
	// Some models escape the underscore, as Markdown allows.
	line = strings.ToLower(strings.ReplaceAll(wholeCharacters(line), `\`, ""))
	word := strings.ToLower(s.word)
	for line = strings.TrimLeftFunc(line, unicode.IsSpace); ; {
		if rest, ok := strings.CutPrefix(line, word); ok {
			return strings.TrimFunc(rest, isPadding) == "", false
		}
		if strings.HasPrefix(word, line) {
			return false, true
		}
		first, size := utf8.DecodeRuneInString(line)
		if !strings.ContainsRune(ornaments, first) {
			return false, false
		}
		line = line[size:]
	}
}

func isPadding(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(ornaments, r) }

var fenceLine = regexp.MustCompile("^\\s*(?:(```+)[^`]*|(~~~+).*\n)$")

func (s *segment) show(text string) {
	blank := strings.TrimSpace(text) == ""
	if blank && s.trailing && strings.HasSuffix(text, "\n") {
		return // the blank lines that parted the word from what follows
	}
	s.shown.WriteString(text)
	s.hasText, s.trailing = s.hasText || !blank, s.trailing && blank
	if !strings.HasSuffix(text, "\n") {
		return
	}
	line := s.shown.String()[s.line:]
	s.line = s.shown.Len()
	if m := fenceLine.FindStringSubmatch(line); m != nil {
		if marker := m[1] + m[2]; s.fence == "" {
			s.fence = marker
		} else if strings.HasPrefix(marker, s.fence) && marker == strings.TrimSpace(line) {
			s.fence = ""
		}
	}
}

// pause counts as a line break: what a model says after a tool call is a new message, with or without one.
func (s *segment) pause() {
	if whole, _ := s.match(s.held); s.held != "" && whole {
		s.held, s.heard, s.trailing = "", true, true
	}
	s.line = s.shown.Len()
}

// end decides about the text that is held back. If the run was cut short, that may have been the start of the word.
func (s *segment) end(cut bool) {
	if s.pause(); !cut || strings.TrimFunc(s.held, isPadding) == "" {
		s.show(s.held)
	}
	s.held = ""
}

// streamable is the text that readers may see now. White space alone may still be followed by the word.
func (s *segment) streamable() string {
	if !s.hasText {
		return ""
	}
	return s.shown.String()
}

// text is the segment as the final reply has it.
func (s *segment) text() string {
	if s.trailing {
		return strings.TrimRightFunc(s.shown.String(), unicode.IsSpace)
	}
	return s.shown.String()
}

func wholeCharacters(text string) string {
	for i := len(text) - 1; i >= max(len(text)-utf8.UTFMax, 0); i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRuneInString(text[i:]) {
			return text[:i]
		}
	}
	return text
}
