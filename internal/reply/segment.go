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

// A segment is the text between two steers, less the silent word where it has a line to itself or follows
// a line's last sentence. Text is held back for as long as it may turn out to be the word.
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
		at, whole := s.find(line)
		switch {
		case ended && whole:
			if at > 0 || s.line < s.shown.Len() {
				s.show(line[:at] + "\n")
			}
			s.heard, s.trailing = true, true
		case ended:
			s.show(line)
		default:
			s.show(line[:at])
			s.held = line[at:]
		}
	}
}

// find returns the offset from which the rest of a line is the word or may still become it, or else its length.
func (s *segment) find(rest string) (at int, whole bool) {
	if s.word == "" || s.fence != "" {
		return len(rest), false
	}
	if s.line == s.shown.Len() {
		if whole, partly := s.match(rest, strings.ToLower); whole || partly {
			return 0, whole
		}
	}
	shown := s.shown.String()[max(s.line, s.shown.Len()-maxPadding):]
	line := shown + rest
	for at := max(len(shown), len(line)-len(s.word)-maxPadding); at < len(line); at++ {
		before, after := line[max(at-maxPadding, 0):at], line[at:]
		// Marks that touch a sentence close its emphasis, and a backtick ends a name such as `Flag.NO_REPLY`.
		spaced := strings.HasSuffix(before, " ") && after[0] != ' '
		if !spaced && (after[0] != s.word[0] || strings.Contains(after, "`")) || !endsSentence(before) {
			continue
		}
		// Letter case counts here, or a word such as SKIP would take the sentence "Skip." with it.
		if whole, partly := s.match(after, strings.Clone); whole || partly {
			return at - len(shown), whole
		}
	}
	return len(rest), false
}

var listNumber = regexp.MustCompile(`^[\s>]*\d+\.$`)

// endsSentence reports whether the start of a line ends in a full stop, its like or an emoji.
func endsSentence(text string) bool {
	text = strings.TrimRightFunc(text, func(r rune) bool {
		return r != '`' && isPadding(r) && !unicode.Is(unicode.Sentence_Terminal, r) ||
			r >= utf8.RuneSelf && unicode.In(r, unicode.Variation_Selector, unicode.Sk) // skin tones are Sk
	})
	last, size := utf8.DecodeLastRuneInString(text)
	isEmoji := size > 1 && unicode.Is(unicode.So, last)
	return isEmoji || last == '…' || unicode.Is(unicode.Sentence_Terminal, last) && !listNumber.MatchString(text)
}

// match reports whether a line is the word, once or more, or else may still become it.
func (s *segment) match(line string, fold func(string) string) (whole, partly bool) {
	if len(line) > len(s.word)+maxPadding {
		return false, false
	}
	// Some models escape the underscore, as Markdown allows.
	line = fold(strings.ReplaceAll(wholeCharacters(line), `\`, ""))
	word := fold(s.word)
	for line = strings.TrimLeftFunc(line, unicode.IsSpace); ; {
		if rest, ok := strings.CutPrefix(line, word); ok {
			if rest = strings.TrimLeftFunc(rest, isPadding); rest != "" {
				return s.match(rest, fold)
			}
			return true, false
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
	parted := !s.hasText || strings.HasSuffix(s.shown.String(), "\n\n")
	if blank && s.trailing && parted && strings.HasSuffix(text, "\n") {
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
	if s.held != "" {
		if whole, _ := s.match(s.held, strings.ToLower); whole {
			s.held, s.heard, s.trailing = "", true, true
		}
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
