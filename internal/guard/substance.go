package guard

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// substance is what a test is about, apart from how it is written: its values
// and the functions that it tries.
type substance struct {
	values, calls map[string]bool
	// passed are the names that stand alone in a list, as a table's functions do.
	passed map[string]bool
}

var tokens = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"((?:[^"\\\n]|\\.)*)"|'((?:[^'\\\n]|\\.)*)'|` + "`([^`]*)`" + `|([A-Za-z_]\w*)(?:(!?\s*\()|(\s*[,)\]}]))?|(\d[\d._]*)`)
})

var scaffolding = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^to[A-Z]|(?i)^(assert|expect|require|should|test|it$|describe|fatal|errorf?$|fail|logf?$|skip|run$|helper|parallel|` +
		`ok$|is$|equal|deep|strict|not|throws|raises|func|fn$|def$|if$|for$|len$|parametrize|async|return|sprintf|format$)`)
})

func substanceOf(sources ...string) substance {
	s := substance{values: map[string]bool{}, calls: map[string]bool{}, passed: map[string]bool{}}
	for _, source := range sources {
		for _, match := range tokens().FindAllStringSubmatch(source, -1) {
			quoted, name, called, number := match[1]+match[2]+match[3], match[4], match[5] != "", match[7]
			switch {
			case number != "":
				s.values[strings.TrimRight(number, "._")] = true
			case called && !scaffolding().MatchString(name):
				s.calls[name] = true
			case match[6] != "" && !hasPrefix(source, "import ", "from ", "use ") && !strings.Contains(source, "require("):
				s.passed[name] = true
			case quoted != "" && !strings.ContainsAny(quoted, " %\n"): // The others are mostly messages.
				s.values[quoted] = true
			}
		}
	}
	return s
}

// covers reports whether s has nearly all of old's values and most of its calls.
func (s substance) covers(old substance) bool {
	has := func(wanted map[string]bool, percent int, sets ...map[string]bool) bool {
		kept := 0
		for token := range wanted {
			if slices.ContainsFunc(sets, func(set map[string]bool) bool { return set[token] }) {
				kept++
			}
		}
		return kept*100 >= len(wanted)*percent
	}
	return has(old.values, 80, s.values) && has(old.calls, 50, s.calls, s.passed)
}

var layout = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b[a-z_][a-z\d_]*::|[\s,]+`) })

// wording returns source without its layout, and without Rust's module paths.
func wording(source string) string { return layout().ReplaceAllString(source, "") }

func setOf(items []string) map[string]bool {
	set := make(map[string]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
