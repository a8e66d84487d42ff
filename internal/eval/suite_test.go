//go:build unix

package eval

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/record"
)

const oneTicket = `[tickets.one]
text = "write 42"
files = "start"
hidden = "hidden"
accept = ["sh accept.sh"]
`

// suiteIn writes a suite beside a project whose answer.txt should come to hold 42.
func suiteIn(t *testing.T, content string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "my suite")
	gittest.Write(t, dir, map[string]string{
		"suite.toml": content, "start/answer.txt": "0\n", "start/kept.txt": "kept\n", "start/test.sh": "test -e kept.txt\n",
		"hidden/accept.sh": "grep -q 42 answer.txt # hidden-marker\n", "right/answer.txt": "42\n", "wrong/answer.txt": "41\n",
	})
	return filepath.Join(dir, "suite.toml")
}

func newOptions(t *testing.T) *Options {
	t.Helper()
	return &Options{Env: append(gittest.Env(t), "MILLRUN_HOME="+t.TempDir())}
}

func TestBadSuites(t *testing.T) {
	for _, tt := range []struct{ content, want string }{
		{"", ":1: tickets must have"},
		{"repeats = 0\n" + oneTicket, ":1: repeats must be from 1 to 20"},
		{"repeats = 'two'\n", ":1: this value must be a whole number"},
		{"\n[[tickets]]\n", ":2: no key takes a [[list"},
		{oneTicket + "acept = []\n", ":6: unknown key"},
		{"\ufeff" + strings.ReplaceAll(oneTicket+"base = 'main'\n", "\n", "\r\n"), ":3: tickets.one.files has no commits"},
		{oneTicket + "[tickets.two]\ntext = 'x'\nfiles = 'start'\n", ":6: tickets.two.accept is missing"},
		{oneTicket + "[tickets.'a b']\n", ":6: tickets.a b needs a name"},
		{oneTicket + "regression = ['a | b']\n", ":6: tickets.one.regression is wrong"},
		{oneTicket + "[budget]\ncost_usd = nan\n", ":7: budget.cost_usd must be"},
		{oneTicket + "[budget.trial]\ntime = '5'\n", ":7: budget.trial.time must be a time"},
		{oneTicket + "[configurations.a]\nagent = 'x'\nlimits.attempts = -1\n", ":8: configurations.a.limits is wrong: attempts must be"},
		{oneTicket + "[configurations.a]\nagent = 'x'\nroles.developer.fallback = ['y']\n", ":8: configurations.a.roles.developer.fallback would"},
		{oneTicket + "solution = 'absent'\n", ":6: tickets.one.solution names the folder absent, which does not exist"},
		{oneTicket + "restore = ['absent/**']\n", `:6: tickets.one.restore has "absent/**"`},
		{strings.Replace(oneTicket, `"start"`, `"."`, 1), ":1: tickets.one.base holds suite.toml"},
		{strings.Repeat("#", maxSuiteBytes+1), "limit"},
	} {
		t.Run(tt.want, func(t *testing.T) {
			t.Parallel()
			suite, err := Load(suiteIn(t, tt.content))
			if err == nil {
				_, err = Validate(t.Context(), suite, newOptions(t))
			}
			if !errors.Is(err, record.InvalidConfig) || !strings.Contains(err.Error(), tt.want) {
				t.Errorf("error = %v, want %q", err, tt.want)
			}
		})
	}
}

func TestValidationFindsChecksThatMisjudge(t *testing.T) {
	for _, tt := range []struct{ content, want string }{
		{strings.Replace(oneTicket, "accept.sh", "test.sh", 1), "on base: the hidden checks pass with no change"},
		{strings.Replace(oneTicket, "sh accept.sh", "no-such-tool", 1), "on base: the checks cannot run"},
		{oneTicket + "setup = ['false']\n", "on base: the checks cannot run"},
		{oneTicket + "regression = ['false']\n", "on base: a regression check fails already"},
		{oneTicket + "solution = 'wrong'\n", "on solution: the solution is not accepted"},
		{oneTicket + "wrong = ['wrong', 'right']\n", "on wrong right: a wrong solution is accepted"},
	} {
		t.Run(tt.want, func(t *testing.T) {
			t.Parallel()
			suite := load(t, suiteIn(t, tt.content))
			v, err := Validate(t.Context(), suite, newOptions(t))
			if err != nil {
				t.Fatal(err)
			}
			if refusal := v.refusal(suite.source); v.OK || !strings.Contains(refusal.Error(), tt.want) {
				t.Errorf("OK = %v, %v; want %q", v.OK, refusal, tt.want)
			}
		})
	}
}

func TestStarterSuite(t *testing.T) {
	t.Parallel()
	suite, err := Starter()
	if err != nil {
		t.Fatal(err)
	}
	v, err := Validate(t.Context(), suite, newOptions(t))
	if err != nil {
		t.Fatal(err)
	}
	if !v.OK || len(v.Proofs) != 6*3 {
		t.Errorf("%d proofs, want a base, a solution and a wrong one for six tickets; %v", len(v.Proofs), v.refusal(suite.source))
	}
	for _, proof := range v.Proofs {
		if proof.Verdict.regresses() {
			t.Errorf("%s, on %s: the visible tests give it away", proof.Ticket, proof.On)
		}
	}
}

func load(t *testing.T, path string) *Suite {
	t.Helper()
	suite, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return suite
}

func FuzzSuite(f *testing.F) {
	f.Add(oneTicket + "[budget.trial]\ntime = '1s'\n[configurations]\na = {agent = 'x', limits.turns = 1}\n")
	f.Fuzz(func(t *testing.T, content string) {
		if _, err := (&source{path: os.DevNull}).parse("", content); err != nil && !errors.Is(err, record.InvalidConfig) {
			t.Errorf("an error without its code: %v", err)
		}
	})
}

func TestTheManualsSuite(t *testing.T) {
	manual, err := os.ReadFile("../../docs/eval.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(manual), "```toml\n")
	example, _, _ = strings.Cut(example, "```")
	if err := load(t, suiteIn(t, example)).checkRunnable(); err != nil {
		t.Error(err)
	}
}
