package spec

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestCases(t *testing.T) {
	t.Parallel()
	// For the cases that must be refused: what the named line holds, and what the message says.
	refusals := map[string]struct{ line, says string }{
		"loss-commented-out-removal":       {"Requirement: Renew a loan", "HTML comment"},
		"loss-heading-without-keyword":     {"### Reserve a book", "would be lost"},
		"loss-rename-ignored":              {"FROM", "would be skipped"},
		"loss-unclosed-fence":              {"```", "never closed"},
		"refuse-added-exists":              {"Renew a loan", "with other text"},
		"refuse-delta-header-in-main-spec": {"## ADDED", "belongs in a change"},
		"refuse-dropped-scenario":          {"Borrow a book", `leaves out scenario "Book is out"`},
		"refuse-last-requirement-removed":  {"", "retire_capabilities"},
		"refuse-modified-and-removed":      {"Renew a loan", "both MODIFIED and REMOVED"},
		"refuse-modified-wrong-case":       {"Renew a Loan", "must match exactly"},
		"refuse-no-scenario":               {"Reserve a book", "has no scenario"},
		"refuse-rename-unpaired":           {"FROM", "has no TO"},
		"refuse-second-capability-missing": {"Requirement", "takes only ADDED"},
	}
	failStrict := []string{"no-shall-and-open-tasks", "refuse-dropped-scenario", "refuse-modified-and-removed", "refuse-no-scenario", "refuse-rename-unpaired"}
	cases, err := os.ReadDir("testdata/cases")
	check(t, err)
	for _, entry := range cases {
		t.Run(entry.Name(), func(t *testing.T) {
			t.Parallel()
			dir := filepath.Join("testdata/cases", entry.Name())
			before := snapshot(t, filepath.Join(dir, "before"))
			names, err := changeNames(before.tree())
			check(t, err)
			name := names[0]
			refusal, isRefused := refusals[entry.Name()]

			items, err := Validate(before.tree(), name, Error, Warning)
			check(t, err)
			if fails := slices.Contains(failStrict, entry.Name()) || isRefused && strings.HasPrefix(entry.Name(), "loss-"); items[0].Valid == fails {
				t.Errorf("strict validation gave %+v", items[0])
			}

			got, err := before.archive(name, day())
			if isRefused {
				if !errors.Is(err, Refused) || !strings.Contains(err.Error(), refusal.says) {
					t.Fatalf("Archive: %v, want a refusal that says %q", err, refusal.says)
				}
				if !namesLine(err, before, refusal.line) && refusal.line != "" {
					t.Errorf("Archive: %v, want it to name a line with %q", err, refusal.line)
				}
				return
			}
			check(t, err)
			want := snapshot(t, filepath.Join(dir, "after"))
			if entry.Name() == "loss-invalid-utf8" {
				want[loansSpec] = strings.ReplaceAll(want[loansSpec], "\uFFFD", "\xA3")
			}
			for file, content := range before {
				if moved, ok := strings.CutPrefix(file, changesDir+"/"+name); ok {
					want[ArchivePath(name, day())+moved] = content
				} else if !strings.HasPrefix(file, specsDir) {
					want[file] = content
				}
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("after Archive (-want +got):\n%s", diff)
			}
		})
	}
}

func namesLine(err error, project files, holding string) bool {
	for name, content := range project {
		for i, text := range strings.Split(content, "\n") {
			if strings.Contains(text, holding) && strings.Contains(err.Error(), fmt.Sprintf("%s:%d: ", name, i+1)) {
				return true
			}
		}
	}
	return false
}

const (
	adds    = "## ADDED Requirements\n"
	edits   = "## MODIFIED Requirements\n"
	removes = "## REMOVED Requirements\n"
	renames = "## RENAMED Requirements\n"
	drops   = "## REMOVED Scenarios\n- Requirement: Borrow\n  - Scenario: Out\n"
)

func TestRefusalsNameTheLine(t *testing.T) {
	t.Parallel()
	add := adds + block("Hold", "Lent")
	for _, tt := range []struct {
		name, delta, line string
		more              files
	}{
		{name: "a removal as a plain bullet", delta: add + removes + "- Renew\n", line: "- Renew"},
		{name: "a removal as prose", delta: add + removes + "**renew**\n", line: "**renew**"},
		{name: "a removal without the keyword", delta: removes + "### Requirement: Borrow\n### Renew\n", line: "### Renew"},
		{name: "a plain bullet after a removal", delta: add + removes + "### Requirement: Borrow\n- Renew\n", line: "- Renew"},
		{name: "a note that quotes a heading", delta: add + removes + "### Requirement: Renew\n**Migration**: see\n- `### Requirement: Borrow`\n", line: "- `###"},
		{name: "a rename in lower case", delta: add + renames + "From: ### Requirement: Renew\n", line: "From:"},
		{name: "a rename with an arrow", delta: add + renames + "Renew -> Extend\n", line: "->"},
		{name: "a commented-out addition", delta: add + "<!--\n" + block("Shelve", "A") + "-->\n", line: "Requirement: Shelve"},
		{name: "a stray section", delta: add + "## Edge cases\n#### Scenario: Lost\n- x\n", line: "## Edge"},
		{name: "a fence that the next one closes", delta: add + "```sh\n" + block("Shelve", "A") + "```go\nx\n```\n", line: "```sh"},
		{name: "a heading that the merged spec cannot hold", delta: add + "### Notes\ntext\n", line: "### Notes"},
		{name: "a delta in a text file", delta: add, line: "## REMOVED", more: files{"openspec/changes/c/specs/loans/more.txt": removes}},
		{name: "a hidden duplicate", delta: add, line: "###Requirement", more: files{loansSpec: loans() + "###Requirement: Renew\n"}},
		{name: "an open fence in the spec", delta: add, line: "```", more: files{loansSpec: loans() + "```\n"}},
		{name: "a dropped scenario after a rename", line: "Requirement: Lend", delta: renames + "FROM: ### Requirement: Borrow\nTO: ### Requirement: Lend\n" + edits + block("Lend", "Free")},
		{name: "a drop that is not made", delta: edits + block("Borrow", "Free", "Out") + drops, line: "- Scenario: Out"},
		{name: "a drop with no modification", delta: add + drops, line: "- Scenario: Out"},
		{name: "a drop of another scenario", delta: edits + block("Borrow", "Out") + drops, line: "### Requirement: Borrow"},
		{name: "a setting that is no boolean", delta: add, line: "skip_specs", more: files{"openspec/changes/c/.openspec.yaml": "schema: spec-driven\nskip_specs: yes\n"}},
		{name: "retiring a spec with more in it", delta: removes + "### Requirement: Borrow\n### Requirement: Renew\n", line: "## Glossary", more: files{
			loansSpec: loans() + "## Glossary\n", "openspec/changes/c/.openspec.yaml": "schema: spec-driven\nretire_capabilities: true\n",
		}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			project := files{loansSpec: loans(), loansDelta: tt.delta}
			maps.Copy(project, tt.more)
			if _, err := project.archive("c", day()); !errors.Is(err, Refused) || !namesLine(err, project, tt.line) {
				t.Errorf("Archive: %v, want a refusal at the line with %q", err, tt.line)
			}
		})
	}
}

func TestHarmlessTextIsAccepted(t *testing.T) {
	t.Parallel()
	add := adds + block("Hold", "Lent")
	for name, delta := range map[string]string{
		"empty sections":     add + removes + "- None\n" + renames + "_(none)_\n<!-- - FROM: `### Requirement: A` -->\n",
		"steps to migrate":   removes + "These go.\n### Requirement: Renew\n**Migration**:\n- Borrow it again\n1. Ask at the desk\n",
		"a reason to rename": renames + "- FROM: `### Requirement: Renew`\n- TO: `### Requirement: Extend`\n- **Reason**: clearer\n",
		"a quoted comment":   add + "It strips `<!--`.\n" + block("Shelve", "A"),
		"closing notes":      add + "## Notes\nNothing more.\n",
	} {
		if _, err := (files{loansSpec: loans(), loansDelta: delta}).archive("c", day()); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestScenarioIsRenamedOnPurpose(t *testing.T) {
	t.Parallel()
	got, err := files{loansSpec: loans(), loansDelta: edits + block("Borrow", "Free", "Lent") + drops}.archive("c", day())
	check(t, err)
	if want := trim(opening+block("Borrow", "Free", "Lent")+block("Renew", "Once")) + "\n"; got[loansSpec] != want {
		t.Errorf("the spec is\n%s\nwant\n%s", got[loansSpec], want)
	}
}

func TestMergeLosesNothingUnnamed(t *testing.T) {
	t.Parallel()
	const seeds = 1000
	merged := 0
	for seed := range uint64(seeds) {
		g := generate(seed)
		after, err := g.files.archive("c", day())
		if err != nil {
			continue
		}
		merged++
		got := map[string][]string{}
		for _, r := range parseSpec("", readLines("", []byte(after[loansSpec]), new(problems))).blocks {
			for _, s := range r.scenarios() {
				got[r.name] = append(got[r.name], s.name)
			}
		}
		if diff := cmp.Diff(g.want, got); diff != "" {
			t.Fatalf("seed %d: requirements and scenarios (-want +got):\n%s", seed, diff)
		}
		for _, text := range g.untouched {
			if !strings.Contains(oneLine(after[loansSpec]), oneLine(text)) {
				t.Fatalf("seed %d: lost\n%s", seed, text)
			}
		}
	}
	if merged < seeds/2 {
		t.Errorf("only %d of %d changes were merged", merged, seeds)
	}
}

// library has 36 specs and 22 changes.
func library() files {
	project := files{"openspec/config.yaml": "schema: spec-driven\n"}
	for i := range 36 {
		text := opening
		for r := range 12 {
			text += block(fmt.Sprint("Rule ", r), "First", "Second", "Third")
		}
		project[specPath(fmt.Sprint("area-", i))] = text
	}
	for i := range 22 {
		dir := fmt.Sprintf("%s/change-%d/", changesDir, i)
		project[dir+proposalFile] = "## Why\nThe written behaviour no longer matches what the members need.\n\n## What Changes\n- Rules.\n"
		project[dir+tasksFile] = "## 1. Work\n- [ ] 1.1 Code\n- [ ] 1.2 Tests\n"
		for _, area := range []int{i, i + 1} {
			project[fmt.Sprintf("%sspecs/area-%d/spec.md", dir, area)] = adds + block("New", "First", "Second") + edits + block("Rule 3", "First", "Second", "Third", "Fourth")
		}
	}
	return project
}

func BenchmarkValidate(b *testing.B) {
	tree := os.DirFS(library().folder(b))
	for b.Loop() {
		if items, err := Validate(tree, "", Error, Warning); err != nil || len(items) != 36+22 {
			b.Fatalf("Validate gave %d items, %v", len(items), err)
		}
	}
}
