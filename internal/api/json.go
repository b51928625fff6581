package api

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/laneq/laneq/internal/client"
)

var strict = json.RejectUnknownMembers(true)

// encode starts the write timeout afresh, as the request may have been held for minutes.
func (s *server) encode(w io.Writer, v any) error {
	_ = http.NewResponseController(w.(http.ResponseWriter)).SetWriteDeadline(time.Now().Add(s.WriteTimeout))
	return client.Encode(w, v)
}

// decode reads a request. It refuses unknown or repeated fields and invalid
// UTF-8, which encoding/json would silently replace.
func decode(data []byte, v any) error {
	err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), v, strict)
	if err == nil {
		return nil
	}
	mismatch, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return fmt.Errorf("not valid JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	field := strings.ReplaceAll(strings.TrimPrefix(string(mismatch.JSONPointer), "/"), "/", ".")
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("unknown field %.100q", field)
	case field == "":
		return errors.New("expected a JSON object")
	case mismatch.Err != nil && !errors.Is(err, strconv.ErrSyntax):
		return fmt.Errorf("field %q: %w", field, mismatch.Err)
	}
	return fmt.Errorf("field %q: expected %s", field, jsonKinds[mismatch.GoType.Kind()])
}

var jsonKinds = map[reflect.Kind]string{
	reflect.String: "a string", reflect.Bool: "true or false", reflect.Int: "an integer", reflect.Int64: "an integer",
	reflect.Slice: "an array", reflect.Struct: "an object",
}
