package config

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/caarlos0/env/v11"

	"github.com/laneq/laneq/modes"
)

// ParseEnv fills pointers to structs whose fields have env tags. A field with no envDefault tag
// keeps its value when its variable is unset. The error names each variable that is wrong.
func ParseEnv(groups ...any) error {
	options := env.Options{
		Environment: env.ToMap(os.Environ()),
		FuncMap: map[reflect.Type]env.ParserFunc{
			reflect.TypeFor[time.Duration](): func(s string) (any, error) { return ParseDuration(s) },
			reflect.TypeFor[[]string]():      func(s string) (any, error) { return splitList(s), nil },
		},
	}
	for name, value := range options.Environment {
		options.Environment[name] = strings.TrimSpace(value) // secret files and Windows leave line ends
	}

	var errs []error
	for _, group := range groups {
		if all, ok := errors.AsType[env.AggregateError](env.ParseWithOptions(group, options)); ok {
			for _, err := range all.Errors {
				errs = append(errs, nameVariable(group, err))
			}
		}
	}
	return errors.Join(errs...)
}

// nameVariable replaces the Go field's name in a parse error by the variable's.
func nameVariable(group any, err error) error {
	if failure, ok := errors.AsType[env.ParseError](err); ok {
		for _, v := range variables(reflect.TypeOf(group)) {
			if v.field.Name == failure.Name {
				return fmt.Errorf("%s: %w", v.name, failure.Err)
			}
		}
	}
	return err
}

// EnvHelp lists the variables of the given structs for --help, from their env, help and envDefault
// tags. Of two fields with one variable, the first is shown.
func EnvHelp(groups ...any) string {
	var help strings.Builder
	var shown []string
	table := tabwriter.NewWriter(&help, 0, 0, 2, ' ', 0)
	for _, group := range groups {
		for _, v := range variables(reflect.TypeOf(group)) {
			if slices.Contains(shown, v.name) {
				continue
			}
			shown = append(shown, v.name)
			text := v.field.Tag.Get("help")
			if value := v.field.Tag.Get("envDefault"); value != "" {
				text += " (default " + value + ")"
			}
			fmt.Fprintf(table, "  %s\t%s\n", v.name, text)
		}
	}
	table.Flush()
	return help.String()
}

type variable struct {
	name  string
	field reflect.StructField
}

// variables lists the fields with an env tag in a struct, and in the structs within it.
func variables(group reflect.Type) (all []variable) {
	if group.Kind() == reflect.Pointer {
		group = group.Elem()
	}
	for field := range group.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("env"), ","); name != "" {
			all = append(all, variable{name, field})
		} else if field.IsExported() && field.Type.Kind() == reflect.Struct {
			all = append(all, variables(field.Type)...)
		}
	}
	return all
}

func splitList(s string) (items []string) {
	for item := range strings.SplitSeq(s, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// ParseDuration insists on a unit: whoever writes a grace of 25 does not mean milliseconds.
func ParseDuration(s string) (time.Duration, error) {
	d, err := modes.ParseDuration(s)
	if d != 0 && strings.Trim(s, "0123456789. ") == "" {
		return 0, fmt.Errorf("%s needs a unit: use ms, s, m, h or d", s)
	}
	return d, err
}
