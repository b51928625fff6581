package client

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
)

// An agent's stray bytes must not make its reply unreadable, and data passes as it came.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))

// ID is a string that may arrive as a JSON number, as chat platforms' ids do.
// A number is kept digit for digit.
type ID string

// UnmarshalJSON implements [json.Unmarshaler].
func (id *ID) UnmarshalJSON(data []byte) error {
	switch jsontext.Value(data).Kind() {
	case '0':
		*id = ID(data)
		return nil
	case '"':
		text, err := jsontext.AppendUnquote(make([]byte, 0, 64), data)
		*id = ID(text)
		return err
	case 'n':
		*id = ""
		return nil
	}
	return errors.New("expected a string or a number")
}

// Selector is an [ID] that narrows what a request destroys. An empty one is
// refused, since it would pass for an absent one and select everything.
type Selector string

// UnmarshalJSON implements [json.Unmarshaler].
func (s *Selector) UnmarshalJSON(data []byte) error {
	if string(data) == `""` {
		return errors.New("it is empty: give a value, or leave the field out")
	}
	return (*ID)(s).UnmarshalJSON(data)
}
