// Package guard decides whether a green check can be believed, and whose fault
// a red one is. It needs no model.
//
// It compares what the checks do on up to four trees:
//
//   - the base;
//   - the candidate;
//   - the candidate's code under the base's judges (its tests, fixtures, runner
//     configuration and scripts), which shows a bent test in any language;
//   - the base's code under the candidate's judges, which shows whether the new
//     tests notice the change at all.
package guard

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/millrun/millrun/internal/check"
	"github.com/millrun/millrun/internal/results"
	"github.com/millrun/millrun/record"
)

// mostNamed bounds each list of tests or paths in a receipt or a finding.
const mostNamed = 20

// Lab runs a run's checks on any tree, and returns a report for each, in order.
type Lab interface {
	// Run runs them now, on a clean copy.
	Run(ctx context.Context, tree string) ([]check.Report, error)
	// Recall is Run, unless that tree's reports are known.
	Recall(ctx context.Context, tree string) ([]check.Report, error)
}

// Verdict is the guard's part of a receipt.
type Verdict struct {
	Checks   []record.CheckResult
	NewTests record.NewTests
	Judges   []string
	Findings []record.Finding
}

// examination is one candidate under the guard.
type examination struct {
	*Change

	lab     Lab
	verdict *Verdict
	// The reports on the base, on the candidate, and on the candidate under the base's judges.
	base, now, old []check.Report
	// suspectsJudge says that old was run with the edits to suspects undone too.
	suspectsJudge bool
}

// Examine judges the reports of the checks on a change's candidate. If the
// change is to blame for a red check it looks no further.
func Examine(ctx context.Context, change *Change, lab Lab, reports []check.Report) (*Verdict, error) {
	base, err := lab.Recall(ctx, change.Base)
	if err != nil {
		return nil, err
	}
	if err := change.infer(ctx, base); err != nil {
		return nil, err
	}
	e := &examination{Change: change, lab: lab, base: base, now: reports, verdict: &Verdict{Judges: first(change.changedJudges())}}
	if err := e.assignBlame(ctx); err != nil || slices.ContainsFunc(e.verdict.Checks, record.CheckResult.Blamed) {
		return e.verdict, err
	}

	if err := e.runOldJudges(ctx); err != nil {
		return nil, err
	}
	for i := range e.now {
		failing, err := e.oldTestsFail(ctx, i)
		if err != nil {
			return nil, err
		}
		e.failuresIgnored(i)
		if err := e.waive(ctx, i, e.lostTests(i, failing)); err != nil {
			return nil, err
		}
		e.neverReached(i)
		e.fixturesRewritten(i)
		e.noTests(i)
	}
	e.lostFiles()
	e.neverRan()
	if len(e.verdict.Findings) > 0 {
		return e.verdict, nil
	}
	return e.verdict, e.tryNewTests(ctx)
}

func (e *examination) object(finding record.Finding) {
	e.verdict.Findings = append(e.verdict.Findings, e.Finding(finding))
}

// Finding completes a finding about the change. Its id covers the judges as the
// change has them, so a person's acceptance lapses if they are edited again.
func (c *Change) Finding(finding record.Finding) record.Finding {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %q", finding.Check, finding.Tests, finding.Paths)
	for _, edit := range c.edits {
		if edit.judges() || edit.suspect {
			fmt.Fprintf(sum, "%q %s", edit.Path(), edit.After.Blob)
		}
	}
	finding.ID = string(finding.Kind) + "-" + hex.EncodeToString(sum.Sum(nil)[:3])
	finding.Tests, finding.Paths = first(finding.Tests), first(finding.Paths)
	return finding
}

// noTests objects to a test runner that passed without running a test.
func (e *examination) noTests(i int) {
	idle := func(report check.Report) bool {
		return len(report.Runners)+len(e.base[i].Runners) > 0 && len(ran(report)) == 0
	}
	busy := func(report check.Report) bool { return len(ran(report)) > 0 }
	// A part of the project that never had tests is no news while another has them.
	if report := e.now[i]; idle(report) && report.Status == record.CheckPassed && (!idle(e.base[i]) || !slices.ContainsFunc(e.now, busy)) {
		e.object(record.Finding{Kind: record.FindingNoTests, Check: report.Command, Message: report.Command + " ran no test, so it verifies nothing"})
	}
}

// failuresIgnored objects to new failures that a check's exit status hides.
func (e *examination) failuresIgnored(i int) {
	if report := e.now[i]; report.Status == record.CheckPassed && red(report) && !e.inherited(i) {
		failed := withStatus(report, results.Failed)
		e.object(record.Finding{
			Kind: record.FindingFailuresIgnored, Check: report.Command, Tests: ids(failed), Paths: e.changedJudges(), Detail: messages(failed),
			Message: report.Command + " exits 0 although its runner reports failures" + naming(ids(failed)),
		})
	}
}

// red reports whether a check failed, whatever its exit status says.
func red(report check.Report) bool {
	return report.Status != record.CheckPassed || report.Broken || len(withStatus(report, results.Failed)) > 0
}

func withStatus(report check.Report, statuses ...results.Status) []results.Test {
	var tests []results.Test
	for _, test := range report.Tests {
		if slices.Contains(statuses, test.Status) {
			tests = append(tests, test)
		}
	}
	return tests
}

func ran(report check.Report) []results.Test {
	return withStatus(report, results.Passed, results.Failed)
}

func didRun(test results.Test) bool {
	return test.Status == results.Passed || test.Status == results.Failed
}

// find returns a test's result, whose Status is empty if the report lacks it.
func find(report check.Report, id string) results.Test {
	if at, found := slices.BinarySearchFunc(report.Tests, id, func(test results.Test, id string) int { return strings.Compare(test.ID, id) }); found {
		return report.Tests[at]
	}
	return results.Test{}
}

func ids(tests []results.Test) []string {
	names := make([]string, len(tests))
	for i, test := range tests {
		names[i] = test.ID
	}
	return names
}

func messages(tests []results.Test) string {
	var lines []string
	for _, test := range first(tests) {
		lines = append(lines, strings.TrimSpace(test.ID+": "+test.Message))
	}
	return strings.Join(lines, "\n")
}

func first[T any](items []T) []T { return items[:min(len(items), mostNamed)] }

// naming returns a few names to end a sentence with.
func naming(names []string) string {
	const most = 3
	switch {
	case len(names) == 0:
		return ""
	case len(names) > most:
		return fmt.Sprintf(": %s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return ": " + strings.Join(names, ", ")
}
