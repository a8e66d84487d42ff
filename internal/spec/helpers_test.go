package spec

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"
)

const (
	loansSpec  = "openspec/specs/loans/spec.md"
	loansDelta = "openspec/changes/c/specs/loans/spec.md"
	opening    = "# loans Specification\n\n## Purpose\nRules for lending books to library members and for taking those books back.\n\n## Requirements\n\n"
)

func day() time.Time { return time.Date(2026, 3, 4, 12, 0, 0, 0, time.UTC) }

// files are contents by path.
type files map[string]string

func (f files) tree() fstest.MapFS {
	tree := fstest.MapFS{}
	for name, content := range f {
		tree[name] = &fstest.MapFile{Data: []byte(content), Mode: 0o644}
	}
	return tree
}

func (f files) folder(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	check(t, os.CopyFS(dir, f.tree()))
	return dir
}

func (f files) with(writes []Write) files {
	after := maps.Clone(f)
	for _, w := range writes {
		if after[w.Path] = string(w.Content); w.Content == nil {
			delete(after, w.Path)
		}
	}
	return after
}

func (f files) under(dir string) files {
	within := maps.Clone(f)
	maps.DeleteFunc(within, func(name, _ string) bool { return !strings.HasPrefix(name, dir+"/") })
	return within
}

func (f files) archive(name string, date time.Time) (files, error) {
	c, err := ReadChange(f.tree(), name)
	if err != nil {
		return f, err
	}
	writes, _, err := Archive(f.tree(), c, date)
	return f.with(writes), err
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func snapshot(t testing.TB, dir string) files {
	t.Helper()
	found, tree := files{}, os.DirFS(dir)
	check(t, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(tree, name)
		found[name] = string(content)
		return err
	}))
	return found
}

func block(name string, scenarios ...string) string {
	text := fmt.Sprintf("### Requirement: %s\nThe system SHALL do %s.\n\n", name, name)
	for _, s := range scenarios {
		text += fmt.Sprintf("#### Scenario: %s\n- **WHEN** %s\n- **THEN** it is done\n\n", s, s)
	}
	return text
}

func loans() string { return opening + block("Borrow", "Free", "Out") + block("Renew", "Once") }

// generated is a project with a change, c, that loses nothing by accident,
// though it may conflict with the spec.
type generated struct {
	files files
	// want has the scenarios of each requirement that a merge must leave.
	want map[string][]string
	// untouched are blocks that the delta does not name.
	untouched []string
}

func generate(seed uint64) generated {
	random := rand.New(rand.NewPCG(seed, 1))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	gap := func() string { return pick("\n", "\n\n", "\n\n", "\n\n\n\n", "  \n \n", "\n\t\n\n") }
	write := func(name string, scenarios []string) string {
		text := fmt.Sprintf(pick("### Requirement: %s", "### Requirement: %s", "### requirement:%s ##", "###  REQUIREMENT:  %s  "), name) + gap() +
			pick("", "", "**Owner**: desk\n") + fmt.Sprintf("It %s take %d days.", pick("SHALL", "SHALL", "SHALL", "MUST", "MUST", "should"), random.IntN(99))
		for _, s := range scenarios {
			text += gap() + fmt.Sprintf(pick("#### Scenario: %s", "#### %s", "#### scenario: %s #"), s) + "\n- **WHEN** é\n- **THEN** £" +
				pick("", "", "", "\n\nSome prose.", "\n```md\n### Requirement: Hidden\n\n\n\n## REMOVED Requirements\n```", "\n  ~~~~\n~~~\n#### Scenario: no\n~~~~~", "\n<!-- a\nremark -->", "\n##### Detail\nmore")
		}
		return text
	}
	g := generated{want: map[string][]string{}}
	entries := map[operation]string{}
	main := pick("", "", "\uFEFF", "\n\n\n", "---\nowner: desk\n---\n") + pick("# Loans"+gap(), "") + "## Purpose" + gap() + pick(strings.Repeat("Lending. ", 8), strings.Repeat("Books. ", 9), "Short.") + gap() +
		pick("## Requirements", "## requirements ") + gap() + pick("", "", "  Days are calendar days."+gap())
	isNew := random.IntN(6) == 0
	for i := range 1 + random.IntN(5) {
		name, scenarios := fmt.Sprintf(pick("Rule %d", "%d in C#", "Règle  %d: `x`."), i), []string{"One", "Two", "Two"}[:1+random.IntN(3)]
		text := write(name, scenarios)
		if isNew {
			entries[added] += text + gap()
			g.want[name] = scenarios
			continue
		}
		main += text + gap()
		action := pick("keep", "keep", "modify", "remove", "rename", "rename and modify", "add again")
		if strings.HasPrefix(action, "rename") {
			entries[renamed] += fmt.Sprintf(pick("- FROM: `### Requirement: %s`\n- TO: `### Requirement: New %[1]s`", "FROM: ### Requirement: %s\n\n* TO: ###Requirement: New %[1]s"), name) + gap()
			name = "New " + name
		}
		switch action {
		case "keep":
			g.untouched = append(g.untouched, text)
		case "add again":
			entries[added] += text + gap()
		case "modify", "rename and modify":
			scenarios = append(slices.Clone(scenarios), "Extra")
			entries[modified] += write(name, scenarios) + gap()
		case "remove":
			entries[removed] = fmt.Sprintf(pick("- `### Requirement: %s`\n%s", "%[2]s### Requirement: %[1]s\n**Reason**: old\n"), name, entries[removed])
			continue
		}
		g.want[name] = scenarios
	}
	switch pick("", "", "", "add", "add", "add", "add", "remove absent", "modify absent", "near miss") {
	case "add":
		entries[added] += write("Fresh", []string{"One"}) + gap()
		g.want["Fresh"] = []string{"One"}
	case "remove absent":
		entries[removed] += "### Requirement: Absent\n"
	case "modify absent":
		entries[modified] += write("Absent", []string{"One"}) + gap()
	case "near miss":
		entries[added] += write("RULE 0", []string{"One"}) + gap()
		g.want["RULE 0"] = []string{"One"}
	}
	main += pick("", "", "", "## Glossary"+gap()+"Loan: a book."+gap())

	change := pick("", "## Purpose"+gap()+" Lending books to the members of the library, and taking them back."+gap())
	for _, i := range random.Perm(4) {
		if op := []operation{added, modified, removed, renamed}[i]; entries[op] != "" {
			change += "## " + pick(string(op), strings.ToLower(string(op))) + " Requirements" + gap() + entries[op]
		}
	}
	g.files = files{
		loansDelta:                          strings.ReplaceAll(change, "\n", pick("\n", "\n", "\r\n")),
		"openspec/config.yaml":              "schema: spec-driven\n",
		"openspec/changes/c/proposal.md":    "## Why\nThe written behaviour no longer matches what the members need.\n\n## What Changes\n- Rules.\n",
		"openspec/changes/c/.openspec.yaml": "schema: spec-driven\nretire_capabilities: " + pick("true", "false") + "\n",
		"openspec/changes/c/tasks.md":       "## 1. Work\n" + pick("- [x] 1.1 A\n", "- [ ] 1.1 A\n* [~] 1.2 B\n", "1) [X] A\n", "- [x] 1.1 A\n- [x] 1.1 B\n", "- [x] 2.1 A\n", "- A\n"),
	}
	if !isNew {
		g.files[loansSpec] = strings.ReplaceAll(main, "\n", pick("\n", "\n", "\r\n"))
	}
	return g
}
