//go:build integration

package realcli_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/realcli"
	"github.com/millrun/millrun/millruntest"
)

// subtraction plays all three roles. Its developer gets it wrong at first.
func subtraction(request millruntest.ModelRequest) millruntest.Reply {
	var steps []millruntest.Reply
	done := millruntest.Answer(`{"status":"done","summary":"Added Sub.","done":[1]}`)
	switch {
	case len(request.Tools) == 0:
		return millruntest.Say("A title")
	case strings.Contains(request.Text, "You are the architect"):
		steps = []millruntest.Reply{millruntest.ReadFile("calc.go"), millruntest.Answer(
			`{"confidence":"high","name":"add-sub","proposal":"Add Sub.","design":"sub.go","tasks":["Add Sub with a test"],"criteria":["Sub subtracts"]}`)}
	case strings.Contains(request.Text, "You are the reviewer"):
		steps = []millruntest.Reply{millruntest.Answer(`{"verdict":"approve","score":90,"criteria":[{"id":1,"met":true,"evidence":"sub.go:3"}],` +
			`"aspects":{"types":90,"patterns":90,"tests":90,"security":90,"architecture":90}}`)}
	case strings.Contains(request.Text, "These checks failed"):
		steps = []millruntest.Reply{millruntest.Shell("sed -i.old 's/a + b/a - b/' sub.go && rm sub.go.old && go test ./... && echo tested-by-the-agent"), done}
	default:
		steps = []millruntest.Reply{
			millruntest.WriteFile("sub.go", "package calc\n\nfunc Sub(a, b int) int { return a + b }\n"),
			millruntest.WriteFile("sub_test.go", "package calc\n\nimport \"testing\"\n\nfunc TestSub(t *testing.T) {\n\tif Sub(5, 3) != 2 {\n\t\tt.Fatal(\"wrong difference\")\n\t}\n}\n"),
			done,
		}
	}
	return steps[min(request.Turn, len(steps)-1)]
}

func TestImplementThroughACorrection(t *testing.T) {
	goCache, err := exec.Command("go", "env", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, cast := range [][3]string{
		{"claude", "claude", "claude"},
		{"codex", "codex", "codex"},
		{"gemini", "gemini", "gemini"},
		{"opencode", "opencode", "opencode"},
		{"kimi", "kimi", "kimi"},
		{"claude", "codex", "loop"},
		{"codex", "claude", "codex"},
		{"loop", "loop", "loop"},
	} {
		t.Run(strings.Join(cast[:], "+"), func(t *testing.T) {
			t.Parallel()
			model, err := millruntest.NewModel(subtraction)
			if err != nil {
				t.Fatal(err)
			}
			defer model.Close()
			config := filepath.Join(t.TempDir(), "config.toml")
			if err := os.WriteFile(config, fmt.Appendf(nil, "[agents.loop]\nkind = 'openai'\nbase_url = '%s/v1'\nmodel = 'm'\n", model.URL()), 0o600); err != nil {
				t.Fatal(err)
			}
			env := append(realcli.Env(t, model.URL()), "MILLRUN_CONFIG="+config, "GOCACHE="+strings.TrimSpace(string(goCache)))
			rt, err := millrun.Open(t.Context(), &millrun.Options{Env: env})
			if err != nil {
				t.Fatal(err)
			}
			defer rt.Close()

			repo := gittest.New(t, map[string]string{"go.mod": "module calc\n\ngo 1.23\n", "calc.go": "package calc\n"})
			run, err := rt.Implement(t.Context(), "Add Sub", &millrun.ImplementOptions{
				Dir: repo, Architect: millrun.Role{Agent: cast[0]}, Developer: millrun.Role{Agent: cast[1]}, Reviewer: millrun.Role{Agent: cast[2]},
			})
			if err != nil {
				t.Fatal(err)
			}
			if run.Status != millrun.Succeeded || !run.Verified {
				t.Fatalf("status %s, verified %v: %v %+v", run.Status, run.Verified, run.Error, run.Waiting)
			}
			if got := gittest.Git(t, repo, "rev-parse", run.Branch+"^{tree}"); got != run.Receipt.Tree || got != run.Review.Tree {
				t.Errorf("delivered tree %s; checked %s; reviewed %s", got, run.Receipt.Tree, run.Review.Tree)
			}
			if got := gittest.Git(t, repo, "diff", "--name-only", "main", run.Branch); got != "sub.go\nsub_test.go" {
				t.Errorf("the branch changes %q, want only the two new files", got)
			}
			checkInvocations(t, run)

			corrected := slices.ContainsFunc(model.Requests(), func(r millruntest.ModelRequest) bool {
				return len(r.ToolResults) >= 3 && strings.Contains(r.ToolResults[len(r.ToolResults)-1], "tested-by-the-agent") && strings.Contains(r.Text, "wrong difference")
			})
			if !corrected {
				t.Error("no request shows the failure and a test run by the agent, in the conversation that made the edits")
			}
		})
	}
}

func checkInvocations(t *testing.T, run *millrun.Run) {
	t.Helper()
	sessions := map[string][]string{}
	for _, step := range run.Steps {
		for _, attempt := range step.Attempts {
			for _, invocation := range attempt.Invocations {
				sessions[step.ID] = append(sessions[step.ID], invocation.SessionID)
				if want := proc.Confinement(); want != "none" && invocation.Boundary != want {
					t.Errorf("the %s ran under the boundary %q, want %q", step.ID, invocation.Boundary, want)
				}
			}
		}
	}
	if developer := sessions["developer"]; len(sessions["architect"]) != 1 || len(sessions["reviewer"]) != 1 || len(developer) != 2 || developer[0] != developer[1] {
		t.Errorf("sessions = %v, want one architect, one reviewer, and two turns of one developer", sessions)
	}
	// The script makes eight requests, of 1100 input tokens each.
	if got := run.Usage.InputTokens; got == nil || *got != 8*1100 {
		t.Errorf("input tokens are at least %d (known: %v), want 8800", run.Usage.Known().InputTokens, got != nil)
	}
}
