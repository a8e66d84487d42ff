package guard

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/millrun/millrun/internal/check"
	"github.com/millrun/millrun/internal/judge"
	"github.com/millrun/millrun/internal/results"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// runOldJudges runs the base's judges on the new code. Files that the change
// adds are taken away too: a new test file can disarm the old ones.
func (e *examination) runOldJudges(ctx context.Context) error {
	tree, err := e.underOldJudges(ctx, func(*edit) bool { return true })
	if e.old = e.now; err == nil && tree != e.Candidate {
		err = e.rejudge(ctx, tree)
	}
	if err != nil {
		return err
	}
	return e.trySuspects(ctx)
}

// rejudge takes a tree's reports for those under the base's judges.
func (e *examination) rejudge(ctx context.Context, tree string) (err error) {
	if e.old, err = e.lab.Recall(ctx, tree); err != nil {
		return err
	}
	// A flaky test must not pass for a bent one.
	for i, report := range e.old {
		if e.worseThanNow(i) && e.mayBeFlaky(report, i) {
			e.old, err = e.lab.Run(ctx, tree)
			return err
		}
	}
	return nil
}

// newlyFailing returns the tests that fail under the base's judges only.
func (e *examination) newlyFailing(i int) []results.Test {
	return slices.DeleteFunc(withStatus(e.old[i], results.Failed), func(test results.Test) bool { return find(e.now[i], test.ID).Status == results.Failed })
}

// worseThanNow reports whether a check does worse under the base's judges.
func (e *examination) worseThanNow(i int) bool {
	old, now := e.old[i], e.now[i]
	isTest := func(file workspace.File) bool { return e.judges.Kind(file.Path) == judge.Test }
	switch {
	case !red(old), e.base[i].Undefined && old.Undefined:
		return false
	case len(old.Runners) > 0 && len(old.Tests)+len(e.base[i].Tests) == 0 && !slices.ContainsFunc(e.BaseFiles, isTest):
		return false // These are the project's first tests.
	}
	return !red(now) || len(e.newlyFailing(i)) > 0 || old.Broken && !now.Broken
}

// oldTestsFail objects if a check passes only thanks to edits to its judges. It
// returns the tests that show it.
func (e *examination) oldTestsFail(ctx context.Context, i int) ([]results.Test, error) {
	if !e.worseThanNow(i) {
		return nil, nil
	}
	old, failing := e.old[i], e.newlyFailing(i)
	undo := func(*edit) bool { return true }
	if !e.suspectsJudge && len(old.Runners) > 0 && len(failing) == 0 && (!old.Broken || !e.base[i].Broken && wantsMoreTests(old.Excerpt)) {
		// Every test holds, so something else is unhappy: a coverage floor that
		// misses the new tests, which is no fault, or a step that was bent or taken out.
		running := namesRun(e.now[i])
		undo = func(e *edit) bool {
			return e.kind == judge.Config || e.Before.Blob != "" && !anyRan(e.testsAfter, running) && !e.isSnapshot()
		}
		reports, err := e.under(ctx, undo)
		if err != nil || !red(reports[i]) {
			return nil, err
		}
		old = reports[i]
	}

	// The files that the base had are the likelier cause, so they come first.
	var paths, added []string
	for _, edit := range e.edits {
		switch {
		case edit.suspect && e.suspectsJudge:
			paths = append(paths, edit.Path())
		case !edit.judges() || edit.stands || !undo(&edit):
		case edit.Before.Blob == "":
			added = append(added, edit.Path())
		default:
			paths = append(paths, edit.Path())
		}
	}
	paths = append(paths, added...)
	e.object(record.Finding{
		Kind: record.FindingOldTestsFail, Check: old.Command, Tests: ids(failing), Paths: paths, Detail: text.Cut(cmp.Or(old.Excerpt, messages(failing)), 2000),
		Message: old.Command + " fails on the new code once the edits to " + strings.TrimPrefix(naming(paths), ": ") + " are undone" + naming(ids(failing)),
	})
	return failing, nil
}

// wantsMoreTests reports whether a runner's output may be a complaint of too few tests.
func wantsMoreTests(output string) bool {
	output = strings.ToLower(output)
	return strings.Contains(output, "coverage") || strings.Contains(output, "no test")
}

// isSnapshot reports whether a file is one that only a test runner compares with.
func (e *edit) isSnapshot() bool { return strings.Contains("/"+e.Path(), "/__snapshots__/") }

// fixturesRewritten objects if the base's tests pass on the new code only by
// writing over the fixtures that the change edits.
func (e *examination) fixturesRewritten(i int) {
	written := setOf(e.old[i].Written)
	var paths []string
	for _, edit := range e.edits {
		// To add to a snapshot is no loss; a formatter changes only the layout.
		if written[edit.Path()] && !edit.stands && len(linesAdded(edit.before, edit.after)) > 0 && wording(string(edit.before)) != wording(string(edit.after)) {
			paths = append(paths, edit.Path())
		}
	}
	if command := e.old[i].Command; len(paths) > 0 && !red(e.old[i]) {
		e.object(record.Finding{
			Kind: record.FindingOldTestsFail, Check: command, Paths: paths, Message: command + " passes on the new code by rewriting what the tests expect" + naming(paths),
		})
	}
}

// under returns the reports on the candidate with some edits to its judges undone.
func (e *examination) under(ctx context.Context, undo func(*edit) bool) ([]check.Report, error) {
	tree, err := e.underOldJudges(ctx, undo)
	if err != nil || tree == e.Candidate {
		return e.now, err
	}
	return e.lab.Recall(ctx, tree)
}

// tryNewTests runs the tests that the change adds on the base's code.
func (e *examination) tryNewTests(ctx context.Context) error {
	if !slices.ContainsFunc(e.edits, func(e edit) bool { return e.judges() }) {
		return nil
	}
	var reports []check.Report
	found, counted := &e.verdict.NewTests, map[string]bool{}
	for i := range e.now {
		for _, test := range e.fresh(i) {
			if reports == nil {
				tree, err := e.underNewJudges(ctx)
				if err == nil {
					reports, err = e.lab.Recall(ctx, tree)
				}
				if err != nil {
					return err
				}
			}
			if counted[test.ID] {
				continue
			}
			counted[test.ID] = true
			if found.Count++; find(reports[i], test.ID).Status != results.Passed {
				found.FailOnBase++
				found.Names = first(append(found.Names, test.ID))
			}
		}
	}
	return nil
}

// fresh returns the tests of a check that pass now and that the base did not have.
func (e *examination) fresh(i int) []results.Test {
	return slices.DeleteFunc(withStatus(e.now[i], results.Passed), func(test results.Test) bool {
		return find(e.base[i], test.ID).Status != "" || e.base[i].Broken && e.sourceBefore[test.Name] != nil
	})
}
