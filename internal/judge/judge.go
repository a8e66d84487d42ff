// Package judge tells the code of a project from what judges it: tests, their
// fixtures, and the configuration and scripts behind its checks.
package judge

import (
	"io/fs"
	"path"
	"slices"
	"strings"
)

// A Kind is a file's part in a check.
type Kind int

const (
	// Code is what is judged, and whatever has no part in a check.
	Code Kind = iota
	// Test is a test's source, or a helper of tests.
	Test
	// Fixture is data that tests read or compare with.
	Fixture
	// Config decides what a check does: settings, manifests and scripts.
	Config
)

// A Map knows the kinds of one tree's files. It is safe for concurrent use.
type Map struct {
	// behind are the files that the checks run or are set up by.
	behind, named map[string]bool
	// modules are the Python modules that checks run and the tree does not hold.
	modules []string
}

// NewMap follows the checks' command lines through tree. It reads only the
// files that they lead to.
func NewMap(tree fs.FS, checks []string) *Map {
	f := newFollower(tree)
	for _, check := range checks {
		f.shell(check, origin{dir: ".", own: true})
	}
	return f.Map
}

// Kind returns the kind of a slash path, which need not be in the tree.
func (m *Map) Kind(name string) Kind {
	if kind := conventional(name); kind == Test || kind != Code && !m.behind[name] {
		return kind
	}
	top, _, _ := strings.Cut(name, "/")
	if m.behind[name] || path.Ext(name) == ".py" && slices.Contains(m.modules, strings.TrimSuffix(top, ".py")) {
		return Config
	}
	return Code
}

// IsFixture reports whether a slash path is named as a [Fixture] is.
func IsFixture(name string) bool { return conventional(name) == Fixture }

// Runs reports whether a check leads to the file.
func (m *Map) Runs(name string) bool { return m.behind[name] }

// Named reports whether a check's own command line runs the file.
func (m *Map) Named(name string) bool { return m.named[name] }

// oneOf reports whether word is in a list of words that spaces separate.
func oneOf(word, list string) bool {
	return anyOf(list, func(entry string) bool { return entry == word })
}

// like is oneOf for a list of patterns, each with at most one star.
func like(word, patterns string) bool {
	return anyOf(patterns, func(pattern string) bool {
		prefix, suffix, wild := strings.Cut(pattern, "*")
		rest, found := strings.CutPrefix(word, prefix)
		return found && (rest == "" && !wild || wild && strings.HasSuffix(rest, suffix))
	})
}

// mentions reports whether text holds any of the list's words, in any case.
func mentions(text, list string) bool {
	text = strings.ToLower(text)
	return anyOf(list, func(word string) bool { return strings.Contains(text, word) })
}

func anyOf(list string, holds func(string) bool) bool {
	for word := range strings.FieldsSeq(list) {
		if holds(word) {
			return true
		}
	}
	return false
}
