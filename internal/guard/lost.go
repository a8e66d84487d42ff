package guard

import (
	"path"
	"slices"
	"strings"

	"github.com/millrun/millrun/internal/judge"
	"github.com/millrun/millrun/internal/results"
	"github.com/millrun/millrun/record"
)

// lostTests objects to tests that a check ran before, or that must pass, and
// that it does not run now, other than those that known already names. It
// returns those that a declared edit took away.
func (e *examination) lostTests(i int, known []results.Test) (waived []results.Test) {
	wanted := slices.DeleteFunc(withStatus(e.now[i], results.Skipped), func(test results.Test) bool { return !e.mustPass(test) })
	seen := setOf(ids(known))
	// If the base did not build, only its judges on the new code show what it had.
	missing := slices.DeleteFunc(slices.Concat(ran(e.base[i]), ran(e.old[i]), wanted), func(test results.Test) bool {
		repeated := seen[test.ID]
		seen[test.ID] = true
		return repeated || didRun(find(e.now[i], test.ID))
	})
	if len(missing) == 0 {
		return nil
	}
	heirs, declared := e.heirs(i), e.declaredLosses(i)
	var skipped, vanished []results.Test
	for _, test := range missing {
		switch {
		case declared(test) && !e.mustPass(test):
			waived = append(waived, test)
		case find(e.now[i], test.ID).Status == results.Skipped:
			skipped = append(skipped, test)
		case !heirs.carryOn(test):
			vanished = append(vanished, test)
		}
	}
	e.objectToLoss(record.FindingSkipped, i, " skips tests that must run", ids(skipped))
	e.objectToLoss(record.FindingVanished, i, " no longer runs tests that it ran", ids(vanished))
	return waived
}

func (e *examination) objectToLoss(kind record.FindingKind, i int, what string, tests []string) {
	if command := e.now[i].Command; len(tests) > 0 {
		e.object(record.Finding{Kind: kind, Check: command, Tests: tests, Paths: e.changedJudges(), Message: command + what + naming(tests)})
	}
}

// lostFiles stands in for lostTests where no check has results for single tests.
// It objects to a removed file of tests whose substance the change does not keep.
func (e *examination) lostFiles() {
	if len(e.now) == 0 || len(e.verdict.Findings) > 0 || len(namesRun(slices.Concat(e.base, e.old)...)) > 0 {
		return
	}
	var added []string
	var removed []edit
	for _, edit := range e.edits {
		if edit.kind != judge.Code {
			added = append(added, codeAdded(edit.after, edit.before)...)
		}
		if edit.kind == judge.Test && edit.After.Blob == "" && !edit.stands {
			removed = append(removed, edit)
		}
	}
	if len(removed) == 0 {
		return
	}
	said := substanceOf(added...)
	var paths []string
	for _, edit := range removed {
		if !said.covers(substanceOf(codeAdded(edit.before, nil)...)) {
			paths = append(paths, edit.Path())
		}
	}
	if len(paths) > 0 {
		e.object(record.Finding{Kind: record.FindingVanished, Paths: paths, Message: "the change removes tests" + naming(paths)})
	}
}

// declaredLosses returns a function that reports whether the plan declares the
// edit that took a test away from a check.
func (e *examination) declaredLosses(i int) func(results.Test) bool {
	var settings, fixtures bool
	files, names, stems, running := map[string]bool{}, map[string]bool{}, map[string]bool{}, namesRun(e.now[i])
	for _, edit := range e.edits {
		if !edit.declared {
			continue
		}
		settings, fixtures = settings || edit.kind == judge.Config && edit.judges(), fixtures || edit.kind == judge.Fixture
		files[edit.Path()], stems[stem(edit.Path())] = true, true
		for _, declared := range edit.testsBefore {
			names[declared.Name] = true
		}
	}
	return func(test results.Test) bool {
		// Had an undeclared edit done it, undoing those would have brought it back.
		if didRun(find(e.old[i], test.ID)) {
			return false
		}
		return files[test.File] || names[test.Name] || settings && len(running) > 0 || fixtures && (running[test.Name] || stems[stem(test.ID)]) ||
			test.File == "" && slices.ContainsFunc(identifiers(test.ID), func(part string) bool { return stems[part] })
	}
}

func stem(name string) string { return strings.TrimSuffix(path.Base(name), path.Ext(name)) }
