package client

import (
	"bytes"
	"crypto/rand"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"
	"runtime"
	"sync"
	"unicode/utf8"
)

// Encode writes a wire type as one line of JSON. However long its values are, it holds only a piece of one at a time.
func Encode(w io.Writer, v any) error {
	s := splicers.Get().(*splicer)
	s.w = w
	err := json.MarshalWrite(s, v, s.options)
	s.w, s.long = nil, nil
	splicers.Put(s)
	runtime.KeepAlive(v) // see Reply.Source
	if err == nil {
		_, err = io.WriteString(w, "\n")
	}
	return err
}

const pieceSize = 32 << 10

// A splicer writes long values in pieces. The JSON encoder would copy each whole, and keep the copy for
// as long as a slow reader takes, so it is given a marker in their place. It never splits a value between writes.
type splicer struct {
	options json.Options
	w       io.Writer
	long    []func() error // one for each marker that is yet to be written
}

var marker = []byte(`"` + rand.Text() + `"`)

var splicers = sync.Pool{New: func() any {
	s := new(splicer)
	s.options = json.JoinOptions(lenient, json.WithMarshalers(json.JoinMarshalers(
		json.MarshalToFunc(func(enc *jsontext.Encoder, text *string) error {
			if len(*text) <= pieceSize {
				return errors.ErrUnsupported // encode as usual
			}
			whole := *text
			return s.mark(enc, func() error { return writeText(s.w, whole) })
		}),
		json.MarshalToFunc(func(enc *jsontext.Encoder, data *jsontext.Value) error {
			if len(*data) <= pieceSize {
				return errors.ErrUnsupported
			}
			whole := *data
			return s.mark(enc, func() error { return writeData(s.w, whole) })
		}),
	)))
	return s
}}

func (s *splicer) mark(enc *jsontext.Encoder, write func() error) error {
	s.long = append(s.long, write)
	return enc.WriteValue(marker)
}

func (s *splicer) Write(encoded []byte) (int, error) {
	rest := encoded
	for ; len(s.long) > 0; s.long = s.long[1:] {
		before, after, found := bytes.Cut(rest, marker)
		if !found {
			break
		}
		if _, err := s.w.Write(before); err != nil {
			return 0, err
		}
		if err := s.long[0](); err != nil {
			return 0, err
		}
		rest = after
	}
	_, err := s.w.Write(rest)
	return len(encoded), err
}

func writeText(w io.Writer, text string) error {
	var quoted []byte
	for start := 0; len(text) > 0; start = 1 {
		n := min(len(text), pieceSize)
		for limit := n + utf8.UTFMax; n < min(len(text), limit) && !utf8.RuneStart(text[n]); {
			n++
		}
		quoted, _ = jsontext.AppendQuote(quoted[:0], text[:n]) // invalid UTF-8 is replaced
		if text = text[n:]; len(text) > 0 {
			quoted = quoted[:len(quoted)-1]
		}
		if _, err := w.Write(quoted[start:]); err != nil {
			return err
		}
	}
	return nil
}

// writeData takes valid JSON, in which a line can break only between tokens.
func writeData(w io.Writer, data []byte) error {
	for line := range bytes.FieldsFuncSeq(data, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if _, err := w.Write(line); err != nil {
			return err
		}
	}
	return nil
}
