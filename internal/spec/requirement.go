package spec

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// requirement is a block, from its heading to the next requirement or section.
type requirement struct {
	name, folded string
	part
}

func newRequirement(block part) requirement {
	name := block.head().requirementName()
	return requirement{name, fold(name), block}
}

func requirements(lines []line) (preamble []line, blocks []requirement) {
	preamble, parts := split(lines, isRequirement)
	for _, block := range parts {
		blocks = append(blocks, newRequirement(trimEnd(block)))
	}
	return preamble, blocks
}

type scenario struct {
	name string
	part
}

// scenarios includes those with no body, which do not count towards having one.
func (r requirement) scenarios() []scenario {
	var all []scenario
	_, parts := split(r.body(), func(l line) bool { return isHeading(l) && l.level() <= 4 })
	for _, p := range parts {
		if p.head().level() == 4 {
			name, _ := cutPrefixFold(headingName(p.title()), "Scenario:")
			all = append(all, scenario{trim(name), p})
		}
	}
	return all
}

var metadataLine = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\*\*[^*]+\*\*:`) })

// statement is the text ahead of the scenarios.
func (r requirement) statement() string {
	var prose, metadata []string
	for _, l := range until(r.body(), isHeading) {
		switch text := trim(l.text); {
		case l.fenced || text == "":
		case strings.HasPrefix(text, "**") && metadataLine().MatchString(text):
			metadata = append(metadata, text)
		default:
			prose = append(prose, text)
		}
	}
	if prose == nil {
		prose = metadata
	}
	return strings.Join(prose, "\n")
}

func (r requirement) check(found *problems) {
	at := r.head().place
	if statement := r.statement(); statement == "" {
		found.errorf(at, "requirement %q has no text; under its heading, say what the system SHALL do", r.name)
	} else if !isNormative(statement) {
		found.warnf(at, "the text of requirement %q has neither SHALL nor MUST", r.name)
	}
	r.checkScenario(found)
}

func (r requirement) checkScenario(found *problems) {
	if !slices.ContainsFunc(r.scenarios(), func(s scenario) bool { return hasText(s.body()) }) {
		found.errorf(r.head().place, `%q has no scenario; add a "#### Scenario: <name>" heading with WHEN and THEN lines under it`, r.name)
	}
}

func isNormative(statement string) bool {
	for word := range strings.FieldsFuncSeq(statement, func(r rune) bool { return r > unicode.MaxASCII || r != '_' && isSeparator(r) }) {
		if word == "SHALL" || word == "MUST" {
			return true
		}
	}
	return false
}

func isSeparator(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
