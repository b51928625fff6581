package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/titanous/json5"

	"github.com/laneq/laneq/internal/web"
)

// parse reads a single value as text, so that "${CAP}" can stand for a number. Unset gives zero.
func parse[T any](n *node, parseText func(string) (T, error)) (value T) {
	n.doc.read[n.path] = true
	var text string
	var err error
	switch data := n.data().(type) {
	case nil:
		return value
	case string:
		text, err = n.doc.expand(data)
	case json5.Number:
		var number float64
		number, err = data.Float64()
		text = strconv.FormatFloat(number, 'f', -1, 64)
	case bool, float64: // only NaN and Infinity are a float64
		text = fmt.Sprint(data)
	default:
		err = errors.New("must be a single value, not an object or a list")
	}
	if err == nil {
		value, err = parseText(text)
	}
	n.check(err)
	return value
}

// mapOf reads an object whose keys the operator chooses. It gives nil when there are none.
func mapOf[T any](n *node, read func(*node) T) (values map[string]T) {
	for name, entry := range n.entries() {
		if values == nil {
			values = map[string]T{}
		}
		values[name] = read(entry)
	}
	return values
}

// optional tells an unset value from a zero one.
func optional[T any](n *node, read func(*node) T) *T {
	if !n.isSet() {
		return nil
	}
	return new(read(n))
}

// text keeps a number as it was written: a secret or a version is not a quantity.
func (n *node) text() string {
	if number, ok := n.data().(json5.Number); ok {
		return number.String()
	}
	return parse(n, func(s string) (string, error) { return s, nil })
}

// filePath reads a path, in which a leading ~ is the user's home, as in OpenClaw's keys.
func (n *node) filePath() string {
	return parse(n, func(s string) (string, error) {
		if s != "~" && !strings.HasPrefix(s, "~/") {
			return s, nil
		}
		home, err := os.UserHomeDir()
		return filepath.Join(home, s[1:]), err
	})
}

// jsonValue reads a value of any shape that is to be sent on as JSON.
func (n *node) jsonValue() any {
	switch data := n.data().(type) {
	case map[string]any:
		object := map[string]any{}
		for _, name := range n.names() {
			object[name] = n.key(name).jsonValue()
		}
		return object
	case []any:
		list := []any{}
		for _, item := range n.items() {
			list = append(list, item.jsonValue())
		}
		return list
	case string:
		return n.text()
	case json5.Number, float64:
		if written := n.text(); json.Valid([]byte(written)) {
			return json.Number(written)
		}
		return parse(n, jsonNumber)
	default:
		return data
	}
}

func jsonNumber(s string) (json.Number, error) {
	if !json.Valid([]byte(s)) {
		return "", fmt.Errorf("JSON has no number %s", s)
	}
	return json.Number(s), nil
}

func (n *node) texts() (texts []string) {
	for _, item := range n.items() {
		texts = append(texts, item.text())
	}
	return texts
}

func (n *node) flag() bool {
	return parse(n, func(s string) (bool, error) {
		on, err := strconv.ParseBool(s)
		if err != nil {
			return false, fmt.Errorf("%.40q is not valid: use true or false", s)
		}
		return on, nil
	})
}

func (n *node) integer(least, most int) int {
	return parse(n, func(s string) (int, error) {
		i, err := strconv.Atoi(strings.TrimSpace(s))
		if err != nil || i < least || i > most {
			return 0, fmt.Errorf("%.40q is not valid: use a whole number from %d to %d", s, least, most)
		}
		return i, nil
	})
}

func (n *node) positive() int { return n.integer(1, math.MaxInt32) }

// duration reads a text such as "90s". It is never 0, which would silently select the default.
func (n *node) duration() time.Duration {
	return parse(n, func(s string) (time.Duration, error) {
		d, err := ParseDuration(s)
		if err == nil && d < time.Millisecond {
			err = errors.New("must be at least 1ms; leave it out for the default")
		}
		return d, err
	})
}

// httpURL does not quote a bad value, since a URL may hold a secret.
func (n *node) httpURL() string {
	return parse(n, func(s string) (string, error) {
		if !web.IsURL(s) {
			return "", errors.New("must be a URL that starts with http:// or https://")
		}
		return s, nil
	})
}
