// Package spec reads, validates and merges OpenSpec's specs and changes.
package spec

import (
	"errors"
	"io/fs"
	"time"
)

// Instructions teaches a model the delta format.
const Instructions = ""

type (
	// Change is the folder of one change.
	Change struct {
		Name  string
		Files map[string][]byte
	}
	// Delta is what a change does to one capability.
	Delta struct{ Capability, Text string }
	// Draft is a change in the terms of a plan.
	Draft struct {
		Name, Proposal, Design string
		Tasks                  []string
		Deltas                 []Delta
	}
	// Write sets a file's content; nil deletes it.
	Write struct {
		Path    string
		Content []byte
	}
	// Problem is one finding.
	Problem struct {
		Path    string
		Line    int
		Message string
	}
)

func (p Problem) String() string { return p.Message }

func Present(fs.FS) bool                        { return false }
func Compose(Draft, time.Time) (*Change, error) { return nil, errors.ErrUnsupported }
func ReadChange(fs.FS, string) (*Change, error) { return nil, errors.ErrUnsupported }
func (c *Change) Draft() Draft                  { return Draft{} }
func (c *Change) Criteria() []string            { return nil }
func (c *Change) Ticked() *Change               { return c }
func Archive(fs.FS, *Change, time.Time) ([]Write, []Problem, error) {
	return nil, nil, errors.ErrUnsupported
}
func FreeName(_ fs.FS, name string, _ time.Time) string { return name }
func Brief(fs.FS, string, int) string                   { return "" }
func Apply(string, []Write) error                       { return errors.ErrUnsupported }
