package spec

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Instructions teaches a model the delta format.
const Instructions = `Give one delta for each capability (a folder under openspec/specs, such as billing/fines) whose behaviour changes; none if no behaviour does. Use only the sections that you need:

## Purpose
(A new capability only: 50 characters or more.)
## ADDED Requirements
### Requirement: Name
The system SHALL ...
#### Scenario: Name
- **WHEN** ...
- **THEN** ...
## MODIFIED Requirements
(The whole new block, as for ADDED, under its exact existing name. It replaces the old block, so repeat every scenario.)
## REMOVED Requirements
### Requirement: Name
**Reason**: ...
## RENAMED Requirements
- FROM: ` + "`### Requirement: Old`" + `
- TO: ` + "`### Requirement: New`" + `
## REMOVED Scenarios
- Requirement: Name
  - Scenario: Name

Every added or modified requirement needs SHALL or MUST in its text, and a scenario. To drop or rename a scenario, leave the old one out of the MODIFIED block and list it under REMOVED Scenarios. After a rename, MODIFIED uses the new name. A new capability takes only ADDED. Use no other headings and no HTML comments, and close every code fence.`

// Compose writes a plan as a change whose tasks are all done, with its name in
// lower-case words joined by hyphens. It refuses a capability's name that is not
// a plain relative path, and leaves the deltas themselves to [Archive].
func Compose(d Draft, created time.Time) (*Change, error) {
	c := &Change{Name: slug(d.Name), Files: map[string][]byte{}}
	var found problems
	seen := map[string]bool{}
	for _, delta := range d.Deltas {
		switch name := delta.Capability; {
		case !isCapability(name):
			found.errorf(c.place("specs"), "%q cannot name a capability; use a folder path such as billing/fines", name)
		case seen[fold(name)]:
			found.errorf(c.place("specs"), "there are two deltas for %q; join them into one", name)
		default:
			seen[fold(name)] = true
			c.Files[path.Join("specs", name, specFile)] = document(delta.Text)
		}
	}
	if err := found.refusal(c.Name); err != nil {
		return nil, err
	}

	metadata := "schema: spec-driven\ncreated: " + created.Format(time.DateOnly) + "\n"
	if len(d.Deltas) == 0 {
		metadata += "skip_specs: true\n"
	} else if slices.ContainsFunc(c.parse(&found).deltas, (*delta).onlyRemoves) {
		metadata += "retire_capabilities: true\n"
	}
	c.Files[metadataFile] = []byte(metadata)

	var tasks, summary []string
	for _, task := range d.Tasks {
		if task = oneLine(task); task != "" {
			tasks = append(tasks, fmt.Sprintf("- [x] 1.%d %s", len(tasks)+1, task))
			summary = append(summary, "- "+task)
		}
	}
	c.Files[tasksFile] = document("## 1. Implementation\n\n" + strings.Join(tasks, "\n"))
	c.Files[proposalFile] = document(proposal(d.Proposal, strings.Join(summary, "\n")))
	if trim(d.Design) != "" {
		c.Files[designFile] = document(d.Design)
	}
	return c, nil
}

// onlyRemoves reports whether the delta could leave its capability empty.
func (d *delta) onlyRemoves() bool { return len(d.removed) > 0 && len(d.added)+len(d.modified) == 0 }

func document(text string) []byte { return []byte(trim(text) + "\n") }

// proposal adds whichever of OpenSpec's two usual sections the text lacks.
func proposal(text, summary string) string {
	text = trim(text)
	_, parts := sections(readLines(proposalFile, []byte(text), new(problems)))
	lacks := func(title string) bool {
		return !slices.ContainsFunc(parts, func(p part) bool { return strings.EqualFold(p.title(), title) })
	}
	if lacks("Why") {
		text = "## Why\n\n" + text
	}
	if lacks("What Changes") {
		text += "\n\n## What Changes\n\n" + summary
	}
	return text
}

const maxName = 200

func slug(name string) string {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r > unicode.MaxASCII || isSeparator(r) })
	name = strings.Join(words, "-")
	name = strings.TrimRight(name[:min(len(name), maxName)], "-")
	if name == path.Base(archiveDir) {
		name += "-change"
	}
	return cmp.Or(name, "change")
}

// isCapability accepts only paths that stay inside specs/ on every system.
func isCapability(name string) bool {
	if !fs.ValidPath(name) || len(name) > maxName || strings.ContainsAny(name, `\:*?"<>|~`) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return false
	}
	return !slices.ContainsFunc(strings.Split(name, "/"), func(folder string) bool {
		return strings.Trim(folder, ". ") != folder || strings.EqualFold(folder, specFile)
	})
}

// Starter returns the files that a new openspec folder needs and the tree lacks.
func Starter(tree fs.FS) []Write {
	var writes []Write
	if configPath(tree) == "" {
		writes = append(writes, Write{Dir + "/config.yaml", []byte(`schema: spec-driven

# What every author of a change should know about the project.
# context: |
#   A lending library's back end, in Go.

# Rules for each part of a change: proposal, specs, design or tasks.
# rules:
#   specs:
#     - Give each requirement a scenario in which it is refused.
`)})
	}
	for _, dir := range []string{specsDir, archiveDir} {
		if entries, _ := fs.ReadDir(tree, dir); len(entries) == 0 {
			writes = append(writes, Write{dir + "/.gitkeep", []byte{}}) // Git tracks no empty folder.
		}
	}
	return writes
}
