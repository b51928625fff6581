package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/titanous/json5"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	includeKey      = "$include"
	maxIncludeDepth = 10
	maxFileBytes    = 8 << 20
)

// source is a JSON5 value and where it came from.
type source struct {
	data any
	// files leads from the main file, through its includes, to the one that holds data.
	files []string
}

func (s source) file() string { return s.files[len(s.files)-1] }

// withIncludes returns the values that s stands for, weakest first: those that it includes, then its own.
func (s source) withIncludes() ([]source, error) {
	object, _ := s.data.(map[string]any)
	include, ok := object[includeKey]
	if !ok {
		return []source{s}, nil
	}
	paths, ok := include.([]any)
	if !ok {
		paths = []any{include}
	}

	var all []source
	for _, entry := range paths {
		path, ok := entry.(string)
		if !ok {
			return nil, errors.New("$include must be a path or a list of paths")
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(s.file()), path)
		}
		included, err := readSources(path, s.files)
		if err != nil {
			return nil, fmt.Errorf("$include: %w", err)
		}
		all = append(all, included...)
	}
	if len(object) > 1 {
		all = append(all, s)
	}
	return all, nil
}

// readSources reads a file and those that its top level includes.
func readSources(path string, includedBy []string) ([]source, error) {
	files := append(slices.Clone(includedBy), filepath.Clean(path))
	if slices.Contains(includedBy, filepath.Clean(path)) {
		return nil, fmt.Errorf("the files include each other: %s", strings.Join(files, " > "))
	}
	if len(includedBy) > maxIncludeDepth {
		return nil, fmt.Errorf("includes are nested more than %d deep", maxIncludeDepth)
	}
	data, err := readJSON5(path)
	if err != nil {
		return nil, err
	}
	sources, err := source{data, files}.withIncludes()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return sources, nil
}

func readJSON5(path string) (data any, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s: larger than %d MiB", path, maxFileBytes>>20)
	}

	// Only Unmarshal looks at what follows the value, and only a Decoder keeps a number's digits.
	if syntax, ok := errors.AsType[*json5.SyntaxError](json5.Unmarshal(text, &data)); ok {
		return nil, syntaxError(path, text, syntax)
	}
	decoder := json5.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

func syntaxError(path string, text []byte, syntax *json5.SyntaxError) error {
	at, problem := max(syntax.Offset-1, 0), syntax.Error()
	if r, size := utf8.DecodeRune(text[at:]); size > 1 { // the parser would name only its first byte
		problem = fmt.Sprintf("the character %#U can stand only in quotes or a comment", r)
	}
	return fmt.Errorf("%s:%d: not valid JSON5: %s", path, 1+bytes.Count(text[:at], []byte("\n")), problem)
}
