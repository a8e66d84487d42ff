// Package results learns, test by test, what the test runners under a command
// did, however the command wraps them.
package results

// A Runner is a program that runs tests.
type Runner string

// The runners whose results can be read.
const (
	Go       Runner = "go"
	Pytest   Runner = "pytest"
	Unittest Runner = "unittest"
	Node     Runner = "node"
	Jest     Runner = "jest"
	Vitest   Runner = "vitest"
	Cargo    Runner = "cargo"
	JUnit    Runner = "junit"
)

// A Status is how a test ended.
type Status string

const (
	// Passed is a test that ran to its end and held.
	Passed Status = "passed"
	// Failed includes a test that started and never ended.
	Failed Status = "failed"
	// Skipped includes todo, xfail, ignored and disabled.
	Skipped Status = "skipped"
)

// A Test is the result of one test.
type Test struct {
	// ID is unique in its set, and the same across trees, runs and worktrees:
	// package or file, suites, name and parameters. A repeated title gets a counter.
	ID     string `json:"id"`
	Runner Runner `json:"runner"`
	// File is a slash path from the worktree's root, or empty if unknown. For
	// Go it is the package's folder, "." at the root.
	File string `json:"file,omitempty"`
	// Name is what the source declares: Go's top-level function (for subtests
	// too), Python's function without parameters, a JavaScript test's own
	// title, the last segment of a Rust path, Java's method.
	Name   string `json:"name"`
	Status Status `json:"status"`
	// Message is the start of a failure, masked, without times, addresses, line
	// numbers and worktree paths, so that the same failure compares equal.
	Message string `json:"message,omitempty"`
}

// A Set is all that the runners under one command reported.
type Set struct {
	// Runners are those seen at work, even with no tests, in sorted order.
	Runners []Runner `json:"runners,omitempty"`
	// Tests are sorted by ID.
	Tests []Test `json:"tests,omitempty"`
	// Broken says that a runner reported a failure outside any test: in a
	// build or a collection, or a crash, a panic or a timeout.
	Broken bool `json:"broken,omitempty"`
}
