package spec

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode/utf16"
)

const (
	minPurpose        = 50
	placeholderPrefix = "TBD - created by archiving change "
	placeholderSuffix = ". Update Purpose after archive."
)

// mainSpec is what is true of a capability now, cut around its requirements.
type mainSpec struct {
	path                    string
	before, preamble, after []line
	heading                 line
	blocks                  []requirement
	crlf                    bool
	// faults in its structure, which make any merge unsafe.
	faults problems
}

// readSpec returns nil if the capability has no spec.
func readSpec(tree fs.FS, capability string) (*mainSpec, error) {
	name := specPath(capability)
	content, err := readDocument(tree, name)
	if errors.Is(err, fs.ErrNotExist) {
		// A git tree does not show what lies behind a link.
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if info, err := fs.Lstat(tree, dir); err == nil && !info.IsDir() {
				return nil, fmt.Errorf("%s is a link or a file, not a folder", dir)
			}
		}
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var faults problems
	s := parseSpec(name, readLines(name, content, &faults))
	s.faults = append(faults, s.faults...)
	crlf := bytes.Count(content, []byte("\r\n"))
	s.crlf = crlf > 0 && 2*crlf >= bytes.Count(content, []byte("\n"))
	return s, nil
}

func parseSpec(name string, lines []line) *mainSpec {
	s := &mainSpec{path: name, before: lines, heading: line{place: place{path: name}, text: "## Requirements"}}
	_, parts := sections(lines)
	if i := slices.IndexFunc(parts, func(p part) bool { return strings.EqualFold(p.title(), "Requirements") }); i >= 0 {
		s.heading = parts[i].head()
		start := slices.Index(lines, s.heading)
		s.before, s.after = lines[:start], lines[start+len(parts[i]):]
		s.preamble, s.blocks = requirements(parts[i].body())
	}
	for _, p := range parts {
		if operationOf(oneLine(p.title())) != "" {
			s.faults.errorf(p.head().place, "%q belongs in a change, not in a main spec; put its requirements under \"## Requirements\"", p.head().text)
		}
	}
	for _, l := range slices.Concat(s.before, s.after) {
		if isRequirement(l) {
			s.faults.errorf(l.place, "requirement %q is outside \"## Requirements\"; move it there", l.requirementName())
		}
	}
	first := map[string]int{}
	for _, block := range s.blocks {
		if number, seen := first[block.name]; seen {
			s.faults.errorf(block.head().place, "requirement %q is also at line %d; rename one of them", block.name, number)
		}
		first[block.name] = block.head().number
	}
	return s
}

func (s *mainSpec) index(name string) int {
	return slices.IndexFunc(s.blocks, func(r requirement) bool { return r.name == name })
}

func (s *mainSpec) names() []string {
	names := make([]string, len(s.blocks))
	for i, block := range s.blocks {
		names[i] = block.name
	}
	return names
}

// nearMiss returns a requirement's name that differs from name only in case or
// spacing, other than except.
func (s *mainSpec) nearMiss(name, except string) string {
	folded := fold(name)
	for _, block := range s.blocks {
		if block.name != name && block.name != except && block.folded == folded {
			return block.name
		}
	}
	return ""
}

// purpose returns the Purpose section, or nil.
func purpose(lines []line) part {
	for i, l := range lines {
		if level, title := l.heading(); strings.EqualFold(title, "Purpose") {
			body := until(lines[i+1:], func(l line) bool { return isHeading(l) && l.level() <= level })
			return lines[i : i+1+len(body)]
		}
	}
	return nil
}

// check reports what is wrong with the content; faults are apart.
func (s *mainSpec) check(found *problems) {
	s.checkPurpose(found)
	if len(s.blocks) == 0 {
		found.errorf(s.heading.place, `the spec has no "### Requirement: <name>" under "## Requirements"`)
	}
	body := slices.Clone(s.preamble)
	for _, block := range s.blocks {
		body = append(body, block.part...)
	}
	// To OpenSpec, every third-level heading here is a requirement.
	_, parts := split(body, func(l line) bool { return l.level() == 3 || isRequirement(l) })
	for i, p := range parts {
		r := newRequirement(until(p, func(l line) bool { return l.level() == 1 }))
		if r.name == "" {
			r.name = p.title()
			r.checkScenario(found)
			continue
		}
		if i == 0 && !isHeading(p.head()) {
			found.errorf(p.head().place, "put a space after ###, or OpenSpec does not see requirement %q", r.name)
		}
		r.check(found)
	}
}

func (s *mainSpec) checkPurpose(found *problems) {
	section := purpose(slices.Concat(s.before, []line{s.heading}, s.after))
	if section == nil || !hasText(section.body()) {
		found.errorf(place{path: s.path}, `the spec needs a "## Purpose" section with text`)
		return
	}
	text := trim(join(section.body()))
	opening := strings.ToUpper(text[:strings.IndexFunc(text+" ", isSeparator)])
	switch at := section.head().place; {
	case opening == "TBD" || opening == "TODO" || strings.Contains(text, placeholderPrefix):
		found.warnf(at, "the Purpose is a placeholder; say what the capability is for")
	case len(utf16.Encode([]rune(text))) < minPurpose:
		found.warnf(at, "the Purpose is shorter than %d characters", minPurpose)
	}
}

// render lays the spec out as OpenSpec does.
func (s *mainSpec) render() []byte {
	pieces := [][]line{trimEnd(s.before), {s.heading}, trimEnd(s.preamble)}
	for _, block := range s.blocks {
		pieces = append(pieces, block.part)
	}
	var lines []line
	for _, piece := range append(pieces, s.after) {
		if len(piece) > 0 {
			lines = append(append(lines, piece...), line{})
		}
	}
	lines = slices.CompactFunc(lines, func(a, b line) bool { return a.text == "" && b.text == "" && !a.fenced })
	text := join(trimEnd(lines)) + "\n"
	if s.crlf {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return []byte(text)
}

// unaccounted returns the first line that is neither the title, the Purpose nor
// a plain requirement: one that retiring the capability would delete unasked.
func (s *mainSpec) unaccounted() (line, bool) {
	outside := slices.Concat(s.before, []line{s.heading}, s.preamble, s.after)
	own := purpose(outside)
	title := slices.IndexFunc(outside, func(l line) bool { return l.level() == 1 })
	for i, l := range outside {
		if !l.blank() && i != title && l != s.heading && !slices.Contains(own, l) {
			return l, true
		}
	}
	for _, block := range s.blocks {
		if i := slices.IndexFunc(block.body(), func(l line) bool { return isHeading(l) && l.level() != 4 }); i >= 0 {
			return block.body()[i], true
		}
		for _, s := range block.scenarios() {
			body := trimLines(s.body())
			for _, l := range body[len(until(body, line.blank)):] {
				if !l.blank() && !l.fenced {
					return l, true
				}
			}
		}
	}
	return line{}, false
}
