package config

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

// node is one key of the config file, set or not. Includes and variables are resolved only as
// keys are read, so other programs' keys may refer to files and variables that are absent here.
// Reading never fails: it notes the mistake and gives a zero value, so that one run reports them all.
type node struct {
	path string
	// sources holds what each file says for this key, weakest first.
	sources []source
	// asked holds the keys read from this object, which makes them its valid choices.
	asked []string
	doc   *document
}

type document struct {
	root     *node
	mistakes []mistake
	// read holds the paths of the values that laneq follows.
	read map[string]bool
	// variables come from the file's env block, and yield to the process's environment.
	variables map[string]string
}

type mistake struct {
	error
	path string
}

func newDocument(sources []source) *document {
	doc := &document{read: map[string]bool{}, variables: map[string]string{}}
	doc.root = &node{sources: sources, doc: doc}
	return doc
}

// foreign returns the top of the file for reading what belongs to OpenClaw: what is wrong there is not reported.
func (d *document) foreign() *node { return newDocument(d.root.sources).root }

func openDocument(path string) (*document, error) {
	sources, err := readSources(path, nil)
	if err != nil {
		return nil, err
	}
	doc := newDocument(sources)
	env := doc.foreign().key("env")
	for _, block := range []*node{env.key("vars"), env} {
		for name, entry := range block.entries() {
			if value, ok := entry.data().(string); ok {
				doc.variables[name] = value
			}
		}
	}
	return doc, nil
}

// data is the value that wins, or nil when the key is unset or null.
func (n *node) data() any {
	if len(n.sources) == 0 {
		return nil
	}
	return n.sources[len(n.sources)-1].data
}

func (n *node) isSet() bool { return n.data() != nil }

// check notes err, if there is one, as a mistake at this key, which must be set.
func (n *node) check(err error) {
	if err != nil {
		n.checkIn(n.sources[len(n.sources)-1], err)
	}
}

func (n *node) checkIn(s source, err error) {
	n.doc.mistakes = append(n.doc.mistakes, mistake{fmt.Errorf("%s: %s: %w", s.file(), cmp.Or(n.path, "top level"), err), n.path})
}

// reject notes a mistake and unsets the key, so that it is reported once.
func (n *node) reject(format string, args ...any) {
	n.check(fmt.Errorf(format, args...))
	n.sources = nil
}

// objects yields the sources that merge into this object: those after the last one that replaces it.
func (n *node) objects() []source {
	if n.isSet() && !isObject(n.data()) {
		n.reject("must be an object")
	}
	for i, s := range slices.Backward(n.sources) {
		if !isObject(s.data) {
			return n.sources[i+1:]
		}
	}
	return n.sources
}

func (n *node) key(name string) *node {
	n.asked = append(n.asked, name)
	child := &node{path: strings.TrimPrefix(n.path+"."+name, "."), doc: n.doc}
	for _, s := range n.objects() {
		if data, ok := s.data.(map[string]any)[name]; ok {
			child.add(source{data, s.files})
		}
	}
	return child
}

// or returns the key if it is set, and else its older spelling.
func (n *node) or(older *node) *node {
	if n.isSet() {
		return n
	}
	return older
}

// required is key for a name that the object must have, if it is there at all.
func (n *node) required(name string) *node {
	child := n.key(name)
	if n.isSet() && !child.isSet() {
		n.check(fmt.Errorf("needs the key %s", name))
	}
	return child
}

func (n *node) add(s source) {
	sources, err := s.withIncludes()
	if err != nil {
		n.checkIn(s, err)
	}
	n.sources = append(n.sources, sources...)
}

// entries yields the keys of an object that are set, sorted by name.
func (n *node) entries() iter.Seq2[string, *node] {
	return func(yield func(string, *node) bool) {
		for _, name := range n.names() {
			if child := n.key(name); child.isSet() && !yield(name, child) {
				return
			}
		}
	}
}

func (n *node) names() []string {
	merged := map[string]any{}
	for _, s := range n.objects() {
		maps.Copy(merged, s.data.(map[string]any))
	}
	delete(merged, includeKey)
	return slices.Sorted(maps.Keys(merged))
}

// items returns the elements of a list. A lone value counts as a list of one.
func (n *node) items() (items []*node) {
	list, ok := n.data().([]any)
	if !ok && n.isSet() {
		return []*node{n}
	}
	for i, data := range list {
		item := &node{path: fmt.Sprintf("%s[%d]", n.path, i), doc: n.doc}
		item.add(source{data, n.sources[len(n.sources)-1].files})
		items = append(items, item)
	}
	return items
}

// refuseOtherKeys notes each key of the object that nothing has read.
func (n *node) refuseOtherKeys() {
	known := slices.Clone(n.asked)
	for _, name := range n.names() {
		if slices.Contains(known, name) {
			continue
		}
		if child := n.key(name); child.isSet() {
			child.reject("unknown key: use %s", strings.Join(known, ", "))
		}
	}
}

var errUnset = errors.New("is not set")

var reference = regexp.MustCompile(`\$?\$\{[A-Z_][A-Z0-9_]*\}`)

// expand replaces each ${NAME} in s. $${NAME} stands for the literal text ${NAME}.
func (d *document) expand(s string) (expanded string, err error) {
	expanded = reference.ReplaceAllStringFunc(s, func(match string) string {
		if strings.HasPrefix(match, "$$") {
			return match[1:]
		}
		name := strings.Trim(match, "${}")
		value := cmp.Or(strings.TrimSpace(os.Getenv(name)), d.variables[name])
		if value == "" {
			err = fmt.Errorf("the variable %s %w", name, errUnset)
		}
		return value
	})
	return expanded, err
}
