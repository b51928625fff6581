package modes

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// fold gives the form in which typed words are compared: in lower case, with plain
// characters for full-width and styled ones, and without invisible marks.
func fold(s string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		switch {
		case r < utf8.RuneSelf:
		case isInvisible(r):
			return -1
		case unicode.Is(unicode.Dash, r):
			return '-'
		}
		return unicode.ToLower(r)
	}, norm.NFKC.String(s)))
}

// bare folds a word, and removes the punctuation or emoji that closes it.
func bare(word string) string { return strings.TrimRightFunc(fold(word), isClosing) }

// unclosed is bare without the folding, so that an error can quote the word as it was typed.
func unclosed(word string) string {
	return cmp.Or(strings.TrimRightFunc(word, func(r rune) bool { return bare(string(r)) == "" }), word)
}

func isInvisible(r rune) bool {
	return unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

func isClosing(r rune) bool {
	return unicode.In(r, unicode.Terminal_Punctuation, unicode.So, unicode.White_Space) ||
		r == '~' || r == ')' || r >= utf8.RuneSelf && unicode.Is(unicode.Sk, r) // skin tones are Sk
}

// oneOf returns a test for the given punctuation, in any of its widths.
func oneOf(marks string) func(rune) bool {
	return func(r rune) bool {
		if r >= utf8.RuneSelf && !unicode.IsLetter(r) {
			r, _ = utf8.DecodeRuneInString(norm.NFKC.String(string(r)))
		}
		return strings.ContainsRune(marks, r)
	}
}

var (
	isSlash  = oneOf("/")
	isColon  = oneOf(":")
	isEquals = oneOf(":=")
	// These end a word even with no space after them, as is usual in Chinese and Japanese.
	isComma = oneOf(",;、。")
)

// cutWord splits s, which starts with a word, into that word and what follows the space after it.
func cutWord(s string) (word, rest string) {
	var last, beforeLast rune
	for i, r := range s {
		// A comma inside a number does not end it: "1,000" must be refused, and not read as 1.
		inNumber := unicode.IsDigit(beforeLast) && unicode.IsDigit(r)
		if unicode.IsSpace(r) || isComma(last) && !isComma(r) && !inNumber {
			return s[:i], skipSpace(s[i:])
		}
		beforeLast, last = last, r
	}
	return s, ""
}

// cutAt is [strings.Cut] at the first character that passes a test.
func cutAt(s string, isSeparator func(rune) bool) (before, after string, found bool) {
	i := strings.IndexFunc(s, isSeparator)
	if i < 0 {
		return s, "", false
	}
	_, size := utf8.DecodeRuneInString(s[i:])
	return s[:i], s[i+size:], true
}

// skipSpace also skips invisible marks, except those that touch the next word: they may be part of its text.
func skipSpace(s string) string {
	start := 0
	for i, r := range s {
		if unicode.IsSpace(r) {
			start = i + utf8.RuneLen(r)
		} else if !isInvisible(r) {
			return s[start:]
		}
	}
	return ""
}
