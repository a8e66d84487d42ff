// Package judge tells the code of a project from what judges it: tests, their
// fixtures, and the configuration and scripts behind its checks.
package judge

import (
	"io/fs"

	"github.com/millrun/millrun/internal/results"
)

// A Kind is a file's part in a check.
type Kind int

// The kinds of file.
const (
	Code Kind = iota
	Test
	Fixture
	Config
)

// A Map knows the kinds of one tree's files.
type Map struct{}

// NewMap follows the checks' command lines through tree.
func NewMap(tree fs.FS, checks []string) *Map { return &Map{} }

// Kind returns the kind of a slash path, which need not be in the tree.
func (m *Map) Kind(path string) Kind { return Code }

// Named reports whether a check's own command line runs the file.
func (m *Map) Named(path string) bool { return false }

// Splice returns the judging parts of one version within the rest of the other.
func Splice(path string, judging, judged []byte) (mixed []byte, ok bool) { return nil, false }

// A Declaration is a test as its source declares it.
type Declaration struct {
	Name    string
	Line    int
	Body    string
	Runners []results.Runner
}

// Declared returns the tests that a file declares.
func Declared(path string, content []byte) []Declaration { return nil }
