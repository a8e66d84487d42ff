package guard

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/millrun/millrun/internal/judge"
	"github.com/millrun/millrun/internal/results"
)

// heirs tells a test that was renamed, moved or merged from one that was removed.
// Whether the old test still holds is settled by running it; this asks only
// whether the suite keeps what it checked.
type heirs struct {
	*examination

	// nameGain and fileGain are how many more tests pass now, by name and by file.
	nameGain, fileGain map[string]int
	passing map[string]bool
	// said is the substance of the new tests, and of lines added to passing ones.
	said substance
}

func (e *examination) heirs(i int) *heirs {
	h := &heirs{examination: e, nameGain: map[string]int{}, fileGain: map[string]int{}, passing: map[string]bool{}}
	fresh := map[string]bool{}
	for _, test := range withStatus(e.now[i], results.Passed) {
		h.nameGain[test.Name]++
		h.fileGain[test.File]++
		h.passing[test.Name] = true
		if find(e.base[i], test.ID).Status == "" {
			fresh[test.Name] = true
		}
	}
	for _, test := range withStatus(e.base[i], results.Passed) {
		h.nameGain[test.Name]--
		h.fileGain[test.File]--
	}

	var source []string
	for _, edit := range e.edits {
		added, hasFresh := codeAdded(edit.after, edit.before), len(fresh) > 0 && edit.kind == judge.Test && len(edit.testsAfter) == 0
		for _, declared := range edit.testsAfter {
			switch {
			case fresh[declared.Name]:
				source, hasFresh = append(source, codeAdded([]byte(declared.Body), nil)...), true
			case h.passing[declared.Name]:
				source = append(source, slices.DeleteFunc(slices.Clone(added), func(line string) bool { return !strings.Contains(declared.Body, line) })...)
			}
		}
		// A new test's cases and helpers may stand outside it.
		if hasFresh || edit.kind == judge.Test && h.fileGain[edit.Path()] >= 0 && len(fresh) > 0 {
			source = append(source, added...)
		}
	}
	h.said = substanceOf(strings.Join(source, "\n"))
	return h
}

// carryOn reports whether a test that is no longer run has a successor.
func (h *heirs) carryOn(test results.Test) bool {
	if h.nameGain[test.Name] >= 0 && h.passing[test.Name] {
		return true // It has moved, or its cases have new names.
	}
	declared := h.declaredBefore(test.Name)
	if declared == nil {
		// Its title is computed, so only numbers can be compared.
		return test.File != "" && h.fileGain[test.File] >= 0 && slices.ContainsFunc(h.edits, func(e edit) bool { return e.Path() == test.File })
	}
	return h.said.covers(substanceOf(strings.ReplaceAll(declared.Body, test.Name, "")))
}

// substance is what a test is about, apart from how it is written: its values
// and the functions that it tries.
type substance struct{ values, calls map[string]bool }

var tokens = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"((?:[^"\\\n]|\\.)*)"|'((?:[^'\\\n]|\\.)*)'|` + "`([^`]*)`" + `|([A-Za-z_]\w*)(!?\s*\()?|(\d[\d._]*)`)
})

var scaffolding = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(assert|expect|require|should|to[A-Z]|test|it$|describe|fatal|error|fail|log|skip|run$|helper|parallel|` +
		`ok$|is$|equal|deep|strict|not|throws|raises|func|fn$|def$|if$|for$|len$|parametrize|async|return|sprintf|format)`)
})

func substanceOf(source string) substance {
	s := substance{values: map[string]bool{}, calls: map[string]bool{}}
	for _, match := range tokens().FindAllStringSubmatch(source, -1) {
		quoted, name, called, number := match[1]+match[2]+match[3], match[4], match[5] != "", match[6]
		switch {
		case number != "":
			s.values[strings.TrimRight(number, "._")] = true
		case called && !scaffolding().MatchString(name):
			s.calls[name] = true
		case quoted != "" && !strings.ContainsAny(quoted, " %"): // The others are mostly messages.
			s.values[quoted] = true
		}
	}
	return s
}

// covers reports whether s has nearly all of old's values and most of its calls.
func (s substance) covers(old substance) bool {
	share := func(wanted, have map[string]bool) float64 {
		kept := 0
		for token := range wanted {
			if have[token] {
				kept++
			}
		}
		if kept == len(wanted) {
			return 1
		}
		return float64(kept) / float64(len(wanted))
	}
	return len(s.values)+len(s.calls) > 0 && share(old.values, s.values) >= 0.8 && share(old.calls, s.calls) >= 0.5
}
