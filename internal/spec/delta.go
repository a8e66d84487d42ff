package spec

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

type operation string

const (
	added    operation = "ADDED"
	modified operation = "MODIFIED"
	removed  operation = "REMOVED"
	renamed  operation = "RENAMED"
)

// dropsTitle heads a section of millrun's own, which OpenSpec skips.
const dropsTitle = "REMOVED Scenarios"

func operationOf(title string) operation {
	for _, op := range []operation{added, modified, removed, renamed} {
		if strings.EqualFold(title, string(op)+" Requirements") {
			return op
		}
	}
	return ""
}

// mention is a name on a line of a delta.
type mention struct {
	name string
	place
}

type rename struct{ from, to mention }

// drop is leave to omit one scenario from a modified requirement.
type drop struct {
	requirement string
	scenario    mention
}

// delta is what a change does to one capability.
type delta struct {
	capability, path string
	purpose          part
	added, modified  []requirement
	removed          []mention
	renamed          []rename
	drops            []drop
	// notes are the other lines among the removals, without their markup.
	notes []mention
}

func parseDelta(capability, path string, content []byte, found *problems) *delta {
	d := &delta{capability: capability, path: path}
	lead, parts := sections(readLines(path, content, found))
	warnUnapplied(lead, found)
	var previous operation
	for _, section := range parts {
		op := operationOf(section.title())
		switch {
		case op == added:
			d.added = append(d.added, readBlocks(section, found)...)
		case op == modified:
			d.modified = append(d.modified, readBlocks(section, found)...)
		case op == removed:
			d.readRemovals(section, found)
		case op == renamed:
			d.readRenames(section, found)
		case strings.EqualFold(section.title(), dropsTitle):
			d.readDrops(section, found)
		default:
			if strings.EqualFold(section.title(), "Purpose") && d.purpose == nil {
				d.purpose = section
			}
			warnUnapplied(section, found)
			if (previous == added || previous == modified) && slices.ContainsFunc(until(section, isRequirement), func(l line) bool { return l.level() == 4 }) {
				found.errorf(section.head().place, "this heading ends the requirement above it, so the scenarios below would be lost; remove it or make it plain text")
			}
			continue
		}
		previous = op
	}
	d.check(found)
	return d
}

func warnUnapplied(lines []line, found *problems) {
	for _, l := range lines {
		if name := l.requirementName(); name != "" {
			found.warnf(l.place, "requirement %q is not applied: it is not under \"## ADDED Requirements\", MODIFIED, REMOVED or RENAMED", name)
		}
	}
}

func refuseCommented(section part, entry line, found *problems) {
	if entry.commented || section.head().commented {
		found.errorf(entry.place, "this line or its section's heading is inside an HTML comment, but would be carried out; delete it or end the comment")
	}
}

func readBlocks(section part, found *problems) []requirement {
	preamble, blocks := requirements(section.body())
	if i := slices.IndexFunc(preamble, func(l line) bool { return !l.fenced && strings.HasPrefix(l.text, "###") }); i >= 0 {
		found.errorf(preamble[i].place, `%q would be lost with the text under it; a requirement starts with "### Requirement: <name>"`, preamble[i].text)
	}
	for _, block := range blocks {
		refuseCommented(section, block.head(), found)
		block.check(found)
	}
	return blocks
}

var (
	removalLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("^\\s*[-*+]\\s*`?###\\s*Requirement:\\s*(.+?)`?\\s*$")
	})
	renameLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("^\\s*[-*+]?\\s*(FROM|TO):\\s*`?###\\s*Requirement:\\s*(.+?)`?\\s*$")
	})
	bullet = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\s*(?:[-*+]|\d+[.)])\s+`) })
)

func cutBullet(text string) (string, bool) {
	rest := text[len(bullet().FindString(text)):]
	return rest, rest != text
}

// bare returns what a line says, without list marks, heading marks or emphasis.
func bare(l line) string {
	text, _ := cutBullet(l.text)
	return strings.Trim(text, "#*_`\"> \t")
}

// isAside reports whether a line is plainly not meant as an operation.
func isAside(l line) bool {
	if l.blank() || l.fenced || l.commented || strings.HasPrefix(trim(l.text), "<!--") {
		return true
	}
	text := strings.TrimLeft(fold(bare(l)), "(-")
	word := text[:strings.IndexFunc(text+" ", isSeparator)]
	return text == "" || text == "n/a" || slices.Contains([]string{"reason", "migration", "note", "none"}, word)
}

func indentOf(l line) int { return len(l.text) - len(strings.TrimLeft(l.text, " \t")) }

func (d *delta) readRemovals(section part, found *problems) {
	var last line // The latest entry.
	hasNotes := false
	for _, l := range section.body() {
		name := l.requirementName()
		if match := removalLine().FindStringSubmatch(l.text); match != nil && !l.fenced {
			name = headingName(match[1])
			if last.number > 0 && (indentOf(l) > indentOf(last) || isRequirement(last) && hasNotes) {
				found.errorf(l.place, "this line reads as a note on the removal above it, but would remove %q too; reword it, or give it a heading of its own", name)
			}
		}
		if name != "" {
			refuseCommented(section, l, found)
			d.removed, last, hasNotes = append(d.removed, mention{name, l.place}), l, false
			continue
		}
		hasNotes = hasNotes || !l.blank()
		if isAside(l) && l.level() != 3 {
			continue
		}
		text, hasKeyword := cutPrefixFold(bare(l), "Requirement:")
		_, isItem := cutBullet(l.text)
		isNote := last.number > 0 && (isRequirement(last) || indentOf(l) > indentOf(last))
		if hasKeyword || l.level() == 3 || (isItem || isHeading(l)) && !isNote {
			found.errorf(l.place, `this line would be skipped; a removal is written "### Requirement: <name>"`)
		} else {
			d.notes = append(d.notes, mention{text, l.place})
		}
	}
}

func (d *delta) readRenames(section part, found *problems) {
	const form = "a rename is \"- FROM: `### Requirement: Old`\" and then \"- TO: `### Requirement: New`\""
	var from mention
	unpaired := func() {
		if from.name != "" {
			found.errorf(from.place, "FROM %q has no TO; %s", from.name, form)
		}
	}
	for _, l := range section.body() {
		match := renameLine().FindStringSubmatch(l.text)
		if match == nil || l.fenced {
			if !isAside(l) && resemblesRename(l) {
				found.errorf(l.place, "this line would be skipped; %s", form)
			}
			continue
		}
		refuseCommented(section, l, found)
		switch named := (mention{headingName(match[2]), l.place}); {
		case match[1] == "FROM":
			unpaired()
			from = named
		case from.name == "":
			found.errorf(l.place, "TO %q has no FROM; %s", named.name, form)
		default:
			d.renamed, from = append(d.renamed, rename{from, named}), mention{}
		}
	}
	unpaired()
}

func resemblesRename(l line) bool {
	_, isItem := cutBullet(l.text)
	text := strings.ReplaceAll(fold(bare(l)), "*", "")
	return isItem || isHeading(l) ||
		slices.ContainsFunc([]string{"from:", "from ", "to:", "rename "}, func(start string) bool { return strings.HasPrefix(text, start) }) ||
		slices.ContainsFunc([]string{"requirement:", "->", "=>", "→"}, func(sign string) bool { return strings.Contains(text, sign) })
}

func (d *delta) readDrops(section part, found *problems) {
	var owner string
	for _, l := range section.body() {
		if isAside(l) {
			continue
		}
		text, isItem := cutBullet(l.text)
		if name, ok := cutPrefixFold(text, "Requirement:"); ok && isItem {
			owner = trim(name)
		} else if name, ok := cutPrefixFold(text, "Scenario:"); ok && isItem && owner != "" {
			d.drops = append(d.drops, drop{owner, mention{trim(name), l.place}})
		} else {
			found.errorf(l.place, `under "## %s", write "- Requirement: <name>" and then "  - Scenario: <name>" for each scenario to drop`, dropsTitle)
		}
	}
}
