package markdown

import (
	"bytes"
	"unicode/utf8"
)

// width is what a byte of UTF-8 adds to a text's length in UTF-16.
func width(b byte) int {
	switch {
	case b >= 0xF0:
		return 2
	case utf8.RuneStart(b):
		return 1
	}
	return 0
}

func length(text []byte) (n int) {
	for _, b := range text {
		n += width(b)
	}
	return n
}

// prefix returns the longest start of text that has at most size characters.
func prefix(text []byte, size int) []byte {
	for i, b := range text {
		if size -= width(b); size < 0 {
			return text[:i]
		}
	}
	return text
}

func trimEnd(text []byte) []byte { return bytes.TrimRight(text, " \t\r\n") }

func isBlank(text []byte) bool { return len(bytes.TrimSpace(text)) == 0 }

func lineStart(text []byte, at int) int { return bytes.LastIndexByte(text[:at], '\n') + 1 }

// lineEnd returns the offset after the next line break, or the end of text.
func lineEnd(text []byte, at int) int {
	if i := bytes.IndexByte(text[at:], '\n'); i >= 0 {
		return at + i + 1
	}
	return len(text)
}

// run returns the repeats of the byte with which text starts.
func run(text []byte) []byte { return text[:len(text)-len(bytes.TrimLeft(text, string(text[:1])))] }
