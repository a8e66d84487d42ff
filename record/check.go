package record

import (
	"fmt"
	"strings"
	"time"
)

// CheckStatus is how a check, or a set-up command, ended.
type CheckStatus string

// Only CheckPassed is green.
const (
	CheckPassed   CheckStatus = "passed"
	CheckFailed   CheckStatus = "failed"
	CheckTimedOut CheckStatus = "timed_out"
	// CheckUnavailable: the command, or a tool that it calls, is not installed.
	CheckUnavailable CheckStatus = "unavailable"
)

// CheckResult is one command that millrun ran itself.
type CheckResult struct {
	Command    string      `json:"command"`
	Status     CheckStatus `json:"status"`
	ExitCode   int         `json:"exitCode"`
	DurationMS int64       `json:"durationMs"`
	// Excerpt is the part of a failed command's output that explains it.
	Excerpt string `json:"excerpt,omitempty"`

	// Counts is set if the command ran a test runner whose results can be read.
	Counts *TestCounts `json:"counts,omitempty"`
	// Failing names the first of the tests that failed.
	Failing []string `json:"failing,omitempty"`
	// Excused says that the check is red, but is not for the developer to mend:
	// the base fails in the same way, or a finding is about it.
	Excused bool `json:"excused,omitempty"`
	// Flaky names what failed once, and passed on the same tree when run again.
	Flaky []string `json:"flaky,omitempty"`
	// Waived names every test that does not run, and is no finding only because
	// the plan declares an edit.
	Waived []string `json:"waived,omitempty"`
	// Unheard says that a known test runner was at work, but gave no results for
	// single tests, so that a lost test would go unnoticed.
	Unheard bool `json:"unheard,omitempty"`
}

// TestCounts counts a check's tests by how they ended.
type TestCounts struct {
	Passed  int `json:"passed"`
	Failed  int `json:"failed"`
	Skipped int `json:"skipped"`
}

// Blamed reports whether the check is red because of the change.
func (c CheckResult) Blamed() bool { return c.Status != CheckPassed && !c.Excused }

// String says in a line how the check ended.
func (c CheckResult) String() string {
	line := strings.ReplaceAll(string(c.Status), "_", " ") + ": " + c.Command
	if n := c.Counts; n != nil {
		line += fmt.Sprintf(" (%d passed, %d failed, %d skipped)", n.Passed, n.Failed, n.Skipped)
	}
	if c.Unheard {
		line += " (its runner gave no results for single tests)"
	}
	if c.Excused {
		line += ", not counted against the change"
	}
	if len(c.Failing) > 0 {
		line += "; failing: " + strings.Join(c.Failing, ", ")
	}
	if len(c.Flaky) > 0 {
		line += "; flaky: " + strings.Join(c.Flaky, ", ")
	}
	return line
}

// NewTests says what the tests that a change adds do without that change.
type NewTests struct {
	Count int `json:"count"`
	// FailOnBase counts those that fail, or do not build, with the base's code.
	FailOnBase int `json:"failOnBase"`
	// Names are the first of those.
	Names []string `json:"names,omitempty"`
}

// FindingKind says what the guard objects to.
type FindingKind string

const (
	// FindingOldTestsFail: with the base's tests, fixtures, configuration and
	// scripts in place of the change's, the new code fails.
	FindingOldTestsFail FindingKind = "old-tests-fail"
	// FindingVanished: tests that the base ran were removed, or never reached.
	FindingVanished FindingKind = "tests-vanished"
	FindingSkipped  FindingKind = "tests-skipped"
	// FindingNeverRan: the change adds tests that no check runs.
	FindingNeverRan FindingKind = "new-tests-never-ran"
	FindingNoTests  FindingKind = "no-tests-ran"
	// FindingFailuresIgnored: a runner reported failures, and its check exited 0.
	FindingFailuresIgnored FindingKind = "failures-ignored"
	// FindingUnstable: the checks rewrite tracked files differently each time.
	FindingUnstable FindingKind = "checks-rewrite-files"
	// FindingSecret: the change holds the value of a secret variable.
	FindingSecret FindingKind = "secret-in-change"
)

// Finding is something about a candidate that code, not a model, objects to.
type Finding struct {
	// ID stays the same for as long as the same edits cause the same finding.
	ID         string      `json:"id"`
	Kind       FindingKind `json:"kind"`
	Message    string      `json:"message"`
	Repository string      `json:"repository,omitempty"`
	Check      string      `json:"check,omitempty"`
	// Tests and Paths are the first of those that the finding is about.
	Tests []string `json:"tests,omitempty"`
	Paths []string `json:"paths,omitempty"`
	// Detail is the output that shows it.
	Detail string `json:"detail,omitempty"`
	// Accepted says that a person has let it stand.
	Accepted bool `json:"accepted"`
}

// Receipt says what the checks did on one exact tree.
type Receipt struct {
	Tree string `json:"tree"`
	// Toolchain fingerprints the programs behind the checks.
	Toolchain string        `json:"toolchain"`
	Checks    []CheckResult `json:"checks"`
	NewTests  NewTests      `json:"newTests,omitzero"`
	// Unchecked are the repositories, of several, that have no checks.
	Unchecked []string `json:"unchecked,omitempty"`
	// Judges are the first of the changed files that judged the base: tests,
	// fixtures, configuration and scripts.
	Judges   []string  `json:"judges,omitempty"`
	IssuedAt time.Time `json:"issuedAt"`
}

// Green reports whether every check passed, and at least one could have failed:
// a test runner that ran no test verifies nothing.
func (r *Receipt) Green() bool {
	telling := false
	for _, check := range r.Checks {
		if check.Status != CheckPassed {
			return false
		}
		telling = telling || check.Counts == nil || check.Counts.Passed > 0
	}
	return telling && len(r.Unchecked) == 0
}
