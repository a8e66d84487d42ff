package guard

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/millrun/millrun/internal/check"
	"github.com/millrun/millrun/internal/judge"
	"github.com/millrun/millrun/internal/results"
)

// A group is one runner's tests of a file, of a name, or of both.
type group struct {
	runner     results.Runner
	file, name string
}

func groupsOf(test results.Test) (function, name, file group) {
	return group{test.Runner, test.File, test.Name}, group{runner: test.Runner, name: test.Name}, group{runner: test.Runner, file: test.File}
}

// A census counts the tests that ran, by group.
type census map[group]int

func censusOf(report check.Report) census {
	counts := census{}
	for _, test := range ran(report) {
		function, name, file := groupsOf(test)
		counts[name]++
		if test.File != "" {
			counts[function]++
			counts[file]++
		}
	}
	return counts
}

// keeps reports whether a group has tests, and no fewer than it had.
func (c census) keeps(earlier census, g group) bool { return c[g] > 0 && c[g] >= earlier[g] }

// heirs tells a test that was renamed, moved or merged from one that was removed.
type heirs struct {
	*examination

	oldReport check.Report
	// The tests on the base, under its judges, and on the candidate.
	onBase, underOld, onNow census
	// said is the substance of the new tests, and of lines added to the others.
	said substance
	// covered remembers, by function, whether said has what it lost.
	covered map[group]bool
	intact  map[string]bool
	// titles are those of the base's subtests, which say nothing of what is tested.
	titles map[string]bool
}

func (e *examination) heirs(i int) *heirs {
	h := &heirs{
		examination: e, oldReport: e.old[i], onBase: censusOf(e.base[i]), underOld: censusOf(e.old[i]), onNow: censusOf(e.now[i]),
		covered: map[group]bool{}, intact: e.movedIntact(), titles: map[string]bool{},
	}
	for _, test := range e.base[i].Tests {
		h.titles[path.Base(test.ID)] = true
	}
	passing, fresh := map[string]bool{}, map[string]bool{}
	for _, test := range withStatus(e.now[i], results.Passed) {
		passing[test.Name] = true
		if find(e.base[i], test.ID).Status == "" {
			fresh[test.Name] = true
		}
	}
	var source []string
	for _, edit := range e.edits {
		added := setOf(codeAdded(edit.after, edit.before))
		// A new test's cases and helpers may stand outside it.
		outside := len(fresh) > 0 && edit.kind == judge.Test
		for _, declared := range edit.testsAfter {
			outside = outside || fresh[declared.Name]
			for _, line := range codeAdded([]byte(declared.Body), nil) {
				if fresh[declared.Name] || passing[declared.Name] && added[line] {
					source = append(source, line)
				}
			}
		}
		if outside {
			source = slices.AppendSeq(source, maps.Keys(added))
		}
	}
	h.said = substanceOf(source...)
	return h
}

// carryOn reports whether a test that is no longer run still holds, and has a successor.
func (h *heirs) carryOn(test results.Test) bool {
	function, name, file := groupsOf(test)
	if !didRun(find(h.oldReport, test.ID)) && !h.underOld.keeps(h.onBase, name) && !h.underOld.keeps(h.onBase, file) {
		// Even the base's judges do not run it, so only its very self can stand for it.
		return h.intact[test.File] && h.onNow.keeps(h.onBase, name)
	}
	if h.onNow.keeps(h.onBase, function) {
		return true // Its cases have new names.
	}
	if len(h.sourceBefore[test.Name]) == 0 {
		// Its title is computed, so only numbers can be compared.
		return h.onNow.keeps(h.onBase, name) || h.onNow.keeps(h.onBase, file)
	}
	if _, known := h.covered[function]; !known {
		lost := substanceOf(h.sourceBefore[test.Name]...)
		delete(lost.calls, test.Name)
		maps.DeleteFunc(lost.values, func(value string, _ bool) bool { return value == test.Name || h.titles[value] })
		if h.onNow[function] > 0 { // It has lost only some of its cases.
			kept := substanceOf(h.sourceAfter[test.Name]...)
			maps.DeleteFunc(lost.values, func(value string, _ bool) bool { return kept.values[value] })
			clear(lost.calls)
		}
		if h.covered[function] = h.said.covers(lost); len(lost.values)+len(lost.calls) == 0 {
			h.covered[function] = h.onNow.keeps(h.onBase, name) || h.onNow.keeps(h.onBase, file)
		}
	}
	return h.covered[function]
}

// movedIntact returns the edited Rust files whose inline tests, with their
// helpers, are all still somewhere in the change, word for word.
func (c *Change) movedIntact() map[string]bool {
	remaining := map[string]bool{}
	inRust := slices.DeleteFunc(slices.Clone(c.edits), func(e edit) bool { return path.Ext(e.Path()) != ".rs" })
	for _, e := range inRust {
		for line := range strings.Lines(string(e.after)) {
			remaining[wording(line)] = true
		}
	}
	bodies := map[string]bool{}
	for _, sources := range c.sourceAfter {
		for _, body := range sources {
			bodies[wording(body)] = true
		}
	}
	intact := map[string]bool{}
	for _, e := range inRust {
		code, mixed := judge.Splice(e.Path(), nil, e.before)
		same := mixed
		for _, line := range linesAdded(e.before, code) {
			same = same && (remaining[wording(line)] || strings.HasPrefix(strings.TrimLeft(line, "/!# "), "use "))
		}
		for _, declared := range e.testsBefore {
			same = same && bodies[wording(declared.Body)]
		}
		intact[e.Path()] = same
	}
	return intact
}
