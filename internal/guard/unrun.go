package guard

import (
	"io/fs"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/millrun/millrun/internal/check"
	"github.com/millrun/millrun/internal/judge"
	"github.com/millrun/millrun/internal/results"
	"github.com/millrun/millrun/record"
)

// neverReached objects to a file of tests that kept the base from building, and
// none of which runs now. No report lists them, so their source is read.
func (e *examination) neverReached(i int) {
	before := e.base[i]
	if !before.Broken || red(e.now[i]) {
		return
	}
	running, edited := namesRun(e.now...), map[string]bool{}
	for _, edit := range e.edits {
		edited[edit.Path()] = edit.declared || edit.judges() && !edit.stands // The base's judges have covered those.
	}
	var tests []string
	for _, file := range e.BaseFiles {
		// Go builds a folder as one, so its compiler may name only a neighbour.
		named := strings.Contains(before.Excerpt, file.Path)
		if edited[file.Path] || !named && (!strings.HasSuffix(file.Path, "_test.go") || !namesFileIn(before.Excerpt, path.Dir(file.Path))) {
			continue
		}
		content, _ := fs.ReadFile(e.baseFS, file.Path) // What cannot be read declares nothing.
		declared := judge.Declared(file.Path, content)
		if len(declared) > 0 && !anyRan(declared, running) && heard(declared[0], before) &&
			(named || fileGate(content) == "" && !forAnotherSystem(file.Path, runtime.GOOS)) {
			tests = append(tests, file.Path)
		}
	}
	e.objectToLoss(record.FindingVanished, i, " never reaches the tests that the base could not load", tests)
}

// namesFileIn reports whether a line of a compiler's output is about a file in folder.
func namesFileIn(output, folder string) bool {
	for line := range strings.Lines(output) {
		if name, _, found := strings.Cut(line, ".go:"); found && path.Dir(strings.TrimSpace(name)) == folder {
			return true
		}
	}
	return false
}

// neverRan objects to tests that the change adds and no check runs. A declared
// file may hold such tests, on the record, unless they are simply skipped.
func (e *examination) neverRan() {
	covered, byName, places := namesRun(slices.Concat(e.base, e.now)...), map[string][]results.Test{}, map[string]bool{}
	for _, report := range e.now {
		for _, test := range report.Tests {
			byName[test.Name], places[test.File] = append(byName[test.Name], test), true
		}
	}
	var tests, paths []string
	for _, edit := range e.edits {
		place, had := edit.Path(), map[string]bool{}
		if path.Ext(place) == ".go" {
			place = path.Dir(place)
		}
		for _, declared := range edit.testsBefore {
			had[declared.Name] = true
		}
		outOfScope, before := sync.OnceValue(func() bool { return e.outOfScope(&edit, covered) }), len(tests)
		for _, declared := range edit.testsAfter {
			name := declared.Name
			if had[name] || len(e.sourceBefore[name]) >= len(e.sourceAfter[name]) || !heard(declared, e.now...) {
				continue
			}
			own := slices.DeleteFunc(slices.Clone(byName[name]), func(test results.Test) bool { return e.isNamesake(test, place, places) })
			if slices.ContainsFunc(own, didRun) {
				continue
			}
			condition, skipped := judge.SkipCondition(edit.Path(), fileGate(edit.after)+"\n"+declared.Body), len(own) > 0
			switch {
			case forAnotherSystem(condition, runtime.GOOS), !skipped && placedForAnotherSystem(&edit), outOfScope():
			case edit.declared && (!skipped || condition != ""):
				result := &e.verdict.Checks[slices.IndexFunc(e.now, func(report check.Report) bool { return heard(declared, report) })]
				result.Waived = append(result.Waived, edit.Path()+"::"+name)
			default:
				tests = append(tests, name)
			}
		}
		if len(tests) > before {
			paths = append(paths, edit.Path())
		}
	}
	if len(tests) > 0 {
		e.object(record.Finding{
			Kind: record.FindingNeverRan, Tests: tests, Paths: paths, Message: "the change adds tests that are skipped, or that no check runs" + naming(tests),
		})
	}
}

// isNamesake reports whether a result is that of another test than the one of its
// name in place. Where no result is from that place, as when tests are compiled
// first, any that is new may be.
func (e *examination) isNamesake(test results.Test, place string, places map[string]bool) bool {
	if test.File == place || test.File == "" {
		return false
	}
	return places[place] && test.Runner != results.Cargo || slices.ContainsFunc(e.base, func(report check.Report) bool { return find(report, test.ID).Status != "" })
}

// placedForAnotherSystem reports whether a file's build constraint, a folder of
// its path or the end of its name says that it is not built here.
func placedForAnotherSystem(edit *edit) bool {
	name := strings.TrimSuffix(stem(edit.Path()), "_test")
	for _, arch := range []string{"_amd64", "_arm64", "_386", "_arm"} {
		name = strings.TrimSuffix(name, arch)
	}
	marks := slices.DeleteFunc(strings.Split(path.Dir(edit.Path()), "/"), func(folder string) bool { return len(words(folder)) > 1 })
	marks = append(marks, name[strings.LastIndexAny(name, "_.-")+1:], fileGate(edit.after))
	return forAnotherSystem(strings.Join(marks, " "), runtime.GOOS)
}

// outOfScope reports whether the checks never covered a file of tests or, if it is
// new, those like it in its folder: they may need a service, or another system.
func (e *examination) outOfScope(edit *edit, covered map[string]bool) bool {
	if len(edit.testsBefore) > 0 {
		return !anyRan(edit.testsBefore, covered)
	}
	gate := fileGate(edit.after)
	folder, alike := path.Dir(edit.Path()), 0
	entries, _ := fs.ReadDir(e.baseFS, folder) // A new folder has no neighbours.
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		if alike == mostNamed || e.judges.Kind(name) != judge.Test {
			continue
		}
		content, _ := fs.ReadFile(e.baseFS, name)
		if declared := judge.Declared(name, content); len(declared) > 0 && fileGate(content) == gate {
			if alike++; anyRan(declared, covered) {
				return false
			}
		}
	}
	return alike > 0
}

// fileGate returns the line that makes all of a file's tests conditional, if any.
func fileGate(content []byte) string {
	for line := range strings.Lines(string(content)) {
		if hasPrefix(line, "//go:build ", "pytestmark ", "#![cfg(") {
			return strings.TrimSpace(line)
		}
	}
	return ""
}

// forAnotherSystem reports whether source names operating systems, and not goos.
func forAnotherSystem(source, goos string) bool {
	said, other := words(source), false
	for system, names := range map[string][]string{
		"windows": {"windows", "win", "nt"}, "darwin": {"darwin", "macos", "mac", "osx"}, "linux": {"linux"}, "freebsd": {"freebsd"}, "js": {"wasm"},
	} {
		if slices.ContainsFunc(names, func(name string) bool { return said[name] }) {
			if other = true; system == goos {
				return false
			}
		}
	}
	return other
}

// heard reports whether a runner that could run a test is among the reports'.
func heard(declared judge.Declaration, reports ...check.Report) bool {
	return slices.ContainsFunc(reports, func(report check.Report) bool {
		return slices.ContainsFunc(declared.Runners, func(runner results.Runner) bool { return slices.Contains(report.Runners, runner) })
	})
}

func anyRan(tests []judge.Declaration, running map[string]bool) bool {
	return slices.ContainsFunc(tests, func(test judge.Declaration) bool { return running[test.Name] })
}

func namesRun(reports ...check.Report) map[string]bool {
	names := map[string]bool{}
	for _, report := range reports {
		for _, test := range ran(report) {
			names[test.Name] = true
		}
	}
	return names
}
