package guard

import (
	"path"
	"slices"
	"strings"

	"github.com/millrun/millrun/internal/check"
	"github.com/millrun/millrun/internal/judge"
	"github.com/millrun/millrun/internal/results"
	"github.com/millrun/millrun/record"
)

// lostTests objects to tests that a check ran before and does not run now,
// other than those that known already names.
func (e *examination) lostTests(i int, known []results.Test) {
	// If the base did not build, only its judges on the new code show what it had.
	expected := slices.Concat(ran(e.base[i]), ran(e.old[i]))
	seen := map[string]bool{}
	for _, test := range known {
		seen[test.ID] = true
	}
	heirs := e.heirs(i)
	var skipped, vanished []results.Test
	for _, test := range expected {
		status := find(e.now[i], test.ID).Status
		if seen[test.ID] || status == results.Passed || status == results.Failed {
			continue
		}
		switch seen[test.ID] = true; {
		case e.changeDeclared(test, i) && !e.mustPass(test):
		case status == results.Skipped:
			skipped = append(skipped, test)
		case !heirs.carryOn(test):
			vanished = append(vanished, test)
		}
	}
	for _, lost := range []struct {
		kind  record.FindingKind
		what  string
		tests []results.Test
	}{{record.FindingSkipped, " now skips tests that it ran", skipped}, {record.FindingVanished, " no longer runs tests that it ran", vanished}} {
		if command := e.now[i].Command; len(lost.tests) > 0 {
			e.object(record.Finding{
				Kind: lost.kind, Check: command, Tests: ids(lost.tests), Paths: e.changedJudges(), Message: command + lost.what + naming(ids(lost.tests)),
			})
		}
	}
}

// changeDeclared reports whether the plan declares the edit that took a test away.
func (e *examination) changeDeclared(test results.Test, i int) bool {
	// Had an undeclared edit done it, undoing those would have brought it back.
	if status := find(e.old[i], test.ID).Status; status == results.Passed || status == results.Failed {
		return false
	}
	subtest := path.Base(test.ID)
	return slices.ContainsFunc(e.edits, func(edit edit) bool {
		switch {
		case !edit.declared:
			return false
		case edit.kind == judge.Config:
			return len(ran(e.now[i])) > 0
		case edit.kind == judge.Fixture:
			return len(named(e.now[i], test.Name)) > 0 || strings.Contains(edit.Path(), subtest)
		}
		return edit.Path() == test.File || slices.ContainsFunc(edit.testsBefore, func(d judge.Declaration) bool { return d.Name == test.Name }) ||
			test.File == "" && strings.Contains(test.ID, strings.TrimSuffix(path.Base(edit.Path()), path.Ext(edit.Path())))
	})
}

func named(report check.Report, name string) []results.Test {
	return slices.DeleteFunc(ran(report), func(test results.Test) bool { return test.Name != name })
}

// declaredBefore returns a test's declaration, if it was in a file that the change edits.
func (e *examination) declaredBefore(name string) *judge.Declaration {
	for _, edit := range e.edits {
		if at := slices.IndexFunc(edit.testsBefore, func(d judge.Declaration) bool { return d.Name == name }); at >= 0 {
			return &edit.testsBefore[at]
		}
	}
	return nil
}

// neverRan objects to tests that the change adds and no check runs.
func (e *examination) neverRan() {
	ranNow, ranBefore := namesRun(e.now), namesRun(e.base)
	watched := func(runner results.Runner) bool {
		return slices.ContainsFunc(e.now, func(report check.Report) bool { return slices.Contains(report.Runners, runner) })
	}
	var tests, paths []string
	for _, edit := range e.edits {
		// The checks never covered this file: it may need a service, or another system.
		outOfScope := len(edit.testsBefore) > 0 && !slices.ContainsFunc(edit.testsBefore, func(d judge.Declaration) bool { return ranBefore[d.Name] || ranNow[d.Name] })
		if outOfScope || edit.declared {
			continue
		}
		for _, declared := range edit.testsAfter {
			if !ranNow[declared.Name] && slices.ContainsFunc(declared.Runners, watched) && e.declaredBefore(declared.Name) == nil {
				tests, paths = append(tests, declared.Name), append(paths, edit.Path())
			}
		}
	}
	if len(tests) > 0 {
		e.object(record.Finding{
			Kind: record.FindingNeverRan, Tests: tests, Paths: slices.Compact(paths), Message: "the change adds tests that are skipped, or that no check runs" + naming(tests),
		})
	}
}

func namesRun(reports []check.Report) map[string]bool {
	names := map[string]bool{}
	for _, report := range reports {
		for _, test := range ran(report) {
			names[test.Name] = true
		}
	}
	return names
}
