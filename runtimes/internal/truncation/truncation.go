// Package truncation has what marks a reply at which the model reached its limit on output.
package truncation

const (
	// Notice ends the text, for people.
	Notice = "\n\n[The answer was cut off at the model's length limit.]"
	// Data is the reply's data, for gateways.
	Data = `{"truncated":true}`
)
