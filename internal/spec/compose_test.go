package spec

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func drafts() map[string]Draft {
	draft := func(deltas ...Delta) Draft {
		return Draft{Name: "../Add Holds!", Proposal: "Members ask for it.", Design: "A queue.", Tasks: []string{"Code\n- [ ] 1.1 smuggled\r## 2. More", " ", "(x) Test"}, Deltas: deltas}
	}
	return map[string]Draft{
		"no delta":           draft(),
		"an addition":        draft(Delta{"loans", adds + block("Hold", "Lent")}),
		"a new capability":   draft(Delta{"desk/holds", "## Purpose\n" + strings.Repeat("Holds. ", 9) + "\n" + adds + block("Hold", "Lent")}),
		"a retirement":       draft(Delta{"loans", removes + "### Requirement: Borrow\n### Requirement: Renew\n"}),
		"one removal":        draft(Delta{"loans", removes + "### Requirement: Renew\n"}),
		"a dropped scenario": draft(Delta{"loans", edits + block("Borrow", "Free") + drops}),
	}
}

func (f files) withChange(c *Change) files {
	var writes []Write
	for name, content := range c.Files {
		writes = append(writes, Write{c.place(name).path, content})
	}
	return f.with(writes)
}

func TestComposedChangesArchive(t *testing.T) {
	t.Parallel()
	for name, d := range drafts() {
		c, err := Compose(d, day())
		check(t, err)
		if tasks := readTasks(c.Files[tasksFile]); c.Name != "add-holds" || len(tasks) != 2 || len(c.Draft().Tasks) != 0 {
			t.Errorf("%s: change %q has the tasks %+v, want add-holds with two that are done", name, c.Name, tasks)
		}
		project := files{loansSpec: loans()}
		writes, warnings, err := Archive(project.tree(), c, day())
		if err != nil || len(warnings) > 0 {
			t.Errorf("%s: Archive: %v, %v", name, warnings, err)
		}
		if got := FreeName(project.with(writes).tree(), d.Name, day()); got != "add-holds-2" {
			t.Errorf("%s: FreeName after archiving = %q", name, got)
		}
	}
}

func TestComposeRefusesCapabilities(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"", ".", "../x", "/etc", "a//b", `..\x`, "C:x", ".git/hooks", "a\nb", "a/spec.md", "a /b", "Loans"} {
		if _, err := Compose(Draft{Deltas: []Delta{{Capability: "loans"}, {Capability: name}}}, day()); !errors.Is(err, Refused) {
			t.Errorf("Compose with capability %q: %v, want a refusal", name, err)
		}
	}
}

func TestAnotherChangeOfTheSameNameIsKept(t *testing.T) {
	t.Parallel()
	tree := files{loansDelta: adds + block("Hold", "Lent")}.tree()
	c, err := Compose(Draft{Name: "c"}, day())
	check(t, err)
	if _, _, err := Archive(tree, c, day()); !errors.Is(err, Refused) {
		t.Errorf("Archive: %v, want a refusal", err)
	}
	if got := FreeName(tree, "c", day()); got != "c-2" {
		t.Errorf("FreeName = %q, want c-2", got)
	}
}

func TestPersonsChange(t *testing.T) {
	t.Parallel()
	const tasks = "\uFEFF- [ ] 1.1 One\r\n  * [] Two\r1) [~] \xA3\n- [ X ] Done\n- [wip] no\n- [a](link)\n> - [ ] quoted"
	delta := adds + block("Hold", "Lent") + removes + "### Requirement: Renew\n"
	tree := files{loansDelta: delta, "openspec/changes/c/tasks.md": tasks, "openspec/changes/c/proposal.md": "Why\r\n"}.tree()
	if _, err := ReadChange(tree, "../specs"); err == nil || !strings.Contains(err.Error(), "known changes: c") {
		t.Errorf("ReadChange of an unknown name: %v", err)
	}
	c, err := ReadChange(tree, "c")
	check(t, err)
	if got, want := string(c.Ticked().Files[tasksFile]), "\uFEFF- [x] 1.1 One\r\n  * [x] Two\r1) [x] \xA3\n- [ X ] Done\n- [wip] no\n- [a](link)\n> - [ ] quoted"; got != want {
		t.Errorf("Ticked = %q, want %q", got, want)
	}
	if diff := cmp.Diff(Draft{Name: "c", Proposal: "Why\n", Tasks: []string{"One", "Two", "\xA3"}, Deltas: []Delta{{"loans", delta}}}, c.Draft()); diff != "" {
		t.Errorf("Draft (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff([]string{
		`loans, "Hold": The system SHALL do Hold. Scenario "Lent": **WHEN** Lent **THEN** it is done`,
		`loans, "Renew": the requirement is removed, and the system no longer behaves that way.`,
	}, c.Criteria()); diff != "" {
		t.Errorf("Criteria (-want +got):\n%s", diff)
	}
}

type countingFS struct {
	fs.ReadLinkFS
	reads int
}

func (c *countingFS) ReadFile(name string) ([]byte, error) {
	c.reads++
	return fs.ReadFile(c.ReadLinkFS, name)
}

func TestBrief(t *testing.T) {
	t.Parallel()
	project := files{loansSpec: loans(), "openspec/config.yml": "context: A library.\nrules:\n  design: 3\n  specs: [Be brief]\n"}
	for i := range 100 {
		project[specPath(fmt.Sprint("area-", i))] = opening + block("Shelve", "Tidy")
	}
	tree := &countingFS{ReadLinkFS: project.tree()}
	brief := Brief(tree, "Let a loan be renewed twice", 6000)
	for _, want := range []string{"A library.", "- Be brief", "- loans: Borrow; Renew\n", "- area-99\n", trim(loans())} {
		if !strings.Contains(brief, want) {
			t.Errorf("the brief lacks %q:\n%s", want, brief)
		}
	}
	if tree.reads > maxBriefReads+1 {
		t.Errorf("Brief read %d files", tree.reads)
	}
	for _, limit := range []int{0, 10, 100, 700, 2000} {
		if got := len(Brief(tree, "loans", limit)); got > limit {
			t.Errorf("Brief(limit %d) has %d bytes", limit, got)
		}
	}
	if len(Instructions) > 1200 {
		t.Errorf("Instructions has %d bytes", len(Instructions))
	}
}
