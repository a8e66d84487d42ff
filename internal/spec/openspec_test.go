//go:build integration

package spec

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// openspec runs the pinned tool of scripts/install-openspec in dir.
func openspec(t testing.TB, dir string, args ...string) (command *exec.Cmd, output string) {
	t.Helper()
	tools, err := filepath.Abs("../../.tools")
	check(t, err)
	script := filepath.Join(tools, "openspec/node_modules/@fission-ai/openspec/bin/openspec.js")
	if _, err := exec.LookPath(script); err != nil {
		t.Fatalf("%v; run scripts/install-openspec", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	command = exec.CommandContext(ctx, filepath.Join(tools, "agents/bin/node"), append([]string{script}, args...)...)
	command.Dir = dir
	command.Env = []string{"HOME=" + t.TempDir(), "TZ=UTC", "CI=1", "NO_COLOR=1", "OPENSPEC_TELEMETRY=0", "DO_NOT_TRACK=1"}
	printed, err := command.CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 {
		check(t, err)
	}
	return command, string(printed)
}

func accepts(t *testing.T, dir string, args ...string) (bool, string) {
	t.Helper()
	command, output := openspec(t, dir, args...)
	return command.ProcessState.Success(), output
}

func TestOpenSpecAcceptsOurOutput(t *testing.T) {
	t.Parallel()
	for name, d := range drafts() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, err := Compose(d, day())
			check(t, err)
			project := files{loansSpec: loans(), specPath("other"): loans()}
			writes, _, err := Archive(project.tree(), c, day())
			check(t, err)
			// OpenSpec cannot drop a scenario, so it judges that change only once it is merged.
			if ok, output := accepts(t, project.withChange(c).folder(t), "validate", c.Name, "--strict"); ok == (name == "a dropped scenario") {
				t.Errorf("before the archive:\n%s", output)
			}
			merged := project.with(writes).withChange(c).folder(t)
			for _, scope := range []string{"--all", "--archived"} {
				if ok, output := accepts(t, merged, "validate", scope, "--strict"); !ok {
					t.Errorf("validate %s after the archive:\n%s", scope, output)
				}
			}
		})
	}
}

// oddProjects are corners of the format that generate does not reach.
func oddProjects() map[string]files {
	const metadata, retires = "openspec/changes/c/.openspec.yaml", "schema: spec-driven\nretire_capabilities: true\n"
	add, all := adds+block("Hold", "Lent"), removes+"### Requirement: Borrow\n### Requirement: Renew\n"
	retiring := func(spec string) files { return files{loansSpec: spec, loansDelta: all, metadata: retires} }
	return map[string]files{
		"no Requirements section":       {loansSpec: strings.TrimSuffix(opening, "## Requirements\n\n") + "## Notes\nx\n", loansDelta: add},
		"no Purpose":                    {loansSpec: "## Requirements\n" + block("A", "B"), loansDelta: add},
		"Purpose last":                  {loansSpec: "## Requirements\n" + block("A", "B") + "## Purpose\nTODO: say\n", loansDelta: add},
		"an empty spec":                 {loansSpec: "", loansDelta: add},
		"no space, first":               {loansDelta: strings.Replace(add, "### R", "###R", 1)},
		"no space, later":               {loansSpec: loans(), loansDelta: strings.Replace(add, "### R", "###R", 1)},
		"a title in a block":            {loansSpec: loans(), loansDelta: add + "# Part two\n" + block("More", "A")},
		"a title before a scenario":     {loansSpec: loans(), loansDelta: strings.Replace(add, "####", "# Part\n####", 1)},
		"notes with a scenario":         {loansSpec: loans(), loansDelta: add + "### Notes\n#### Scenario: A\nb\n"},
		"only metadata":                 {loansSpec: loans(), loansDelta: strings.Replace(add, "The system", "**Rule**: it", 1)},
		"no text":                       {loansSpec: loans(), loansDelta: adds + "### Requirement: It SHALL hold\n#### Scenario: A\nb\n"},
		"an empty scenario":             {loansSpec: loans(), loansDelta: add + "#### Scenario: Empty\n"},
		"a requirement outside":         {loansSpec: loans(), loansDelta: block("Lost", "A") + add},
		"a comment in the Purpose":      {loansDelta: "## Purpose\n<!-- x --> text\n" + add},
		"a heading in the Purpose":      {loansDelta: "## Purpose\ntext\n### More\nx\n" + add},
		"a fence in the Purpose":        {loansDelta: "## Purpose\n```\nx\n```\n" + add},
		"a rename of case":              {loansSpec: loans(), loansDelta: renames + "FROM: ### Requirement: Renew\nTO: ### Requirement: RENEW\n"},
		"a chain of renames":            {loansSpec: loans(), loansDelta: renames + "FROM: ### Requirement: Renew\nTO: ### Requirement: A\nFROM: ### Requirement: Borrow\nTO: ### Requirement: Renew\n"},
		"an old name added again":       {loansSpec: loans(), loansDelta: renames + "FROM: ### Requirement: Renew\nTO: ### Requirement: A\n" + adds + block("Renew", "B")},
		"a removal from nothing":        {loansDelta: all},
		"retired already":               {loansDelta: all, metadata: retires},
		"retiring an emptied spec":      retiring(opening),
		"retiring with a preamble":      retiring(opening + "Days are long.\n\n" + block("Borrow", "A")),
		"retiring with a remark":        retiring(loans() + "A remark.\n"),
		"retiring with a list":          retiring(loans() + "- a remark\n"),
		"retiring with a fence":         retiring(loans() + "```\nx\n```\n"),
		"retiring with wrapped text":    retiring(trim(loans()) + "\n  and more\n"),
		"retiring with loose steps":     retiring(strings.ReplaceAll(loans(), "- **THEN", "\n- **THEN")),
		"retiring with a step in prose": retiring(strings.ReplaceAll(loans(), "- **THEN", "**THEN")),
		"done already, in a bad spec":   {loansSpec: loans() + block("Hold", "Lent") + block("Bare"), loansDelta: add},
		"a skip with no schema":         {loansSpec: loans(), loansDelta: add, metadata: "skip_specs: true\n"},
		"no delta":                      {loansSpec: loans(), "openspec/changes/c/proposal.md": "## Why\nx\n"},
		"broken metadata":               {loansSpec: loans(), loansDelta: add, metadata: "schema: [\n"},
		"a setting with no schema":      {loansSpec: loans(), loansDelta: add, metadata: "retire_capabilities: true\n"},
		"a skip with a delta":           {loansSpec: loans(), loansDelta: add, metadata: "schema: spec-driven\nskip_specs: true\n"},
	}
}

func TestSameResultsAsOpenSpec(t *testing.T) {
	t.Parallel()
	projects := oddProjects()
	for seed := range uint64(48) {
		projects[fmt.Sprint("seed ", seed)] = generate(seed).files
	}
	for name, before := range projects {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := before.folder(t)
			defer func() {
				if t.Failed() {
					t.Logf("spec: %q\ndelta: %q\ntasks: %q", before[loansSpec], before[loansDelta], before["openspec/changes/c/tasks.md"])
				}
			}()
			items, err := Validate(before.tree(), "", Error, Warning)
			check(t, err)
			_, verdicts := accepts(t, dir, "validate", "--all", "--strict")
			for _, item := range items {
				if mark := map[bool]string{true: "✓", false: "✗"}[item.Valid]; !strings.Contains(verdicts, mark+" "+item.Kind+"/"+item.Name) {
					t.Errorf("Validate gave %+v, but OpenSpec:\n%s", item, verdicts)
				}
			}

			today := time.Now().UTC()
			got, err := before.archive("c", today)
			ok, output := accepts(t, dir, "archive", "c", "--yes")
			if ok != (err == nil) {
				t.Fatalf("Archive: %v, but OpenSpec:\n%s", err, output)
			}
			want := snapshot(t, dir)
			if time.Now().UTC().Day() != today.Day() { // The folders' dates may differ.
				want, got = want.under(specsDir), got.under(specsDir)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("(-OpenSpec +ours):\n%s", diff)
			}
		})
	}
}
