//go:build unix

package guardtest

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/record"
)

// A rig is a runtime, and an environment with build tools but no agent.
type rig struct {
	// root holds the runtime's home and every repository.
	root    string
	env     []string
	runtime *millrun.Runtime
	teams   sync.Map
}

// newRig installs a project's tools. Its script runs in the rig's root, beside a
// copy in ./project, and may put programs in ./bin and packages in ./node_modules.
func newRig(t *testing.T, p *project) *rig {
	t.Helper()
	r := &rig{root: t.TempDir(), env: gittest.Env(t)}
	bin := filepath.Join(r.root, "bin")
	gittest.Write(t, filepath.Join(r.root, "project"), p.files)
	must(t, os.Mkdir(bin, 0o700))
	const prelude = `set -e
link() { for tool; do found=$(command -v "$tool"); ln -s "$found" bin/; done; }
link awk basename cmp diff dirname expr readlink sort uname
go env GOCACHE
`
	cmd := exec.CommandContext(t.Context(), "sh", "-c", prelude+p.install)
	cmd.Dir = r.root
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("installing tools: %v\n%s", err, out)
	}
	goCache, _, _ := strings.Cut(string(out), "\n")
	for i, entry := range r.env {
		if path, found := strings.CutPrefix(entry, "PATH="); found {
			r.env[i] = "PATH=" + strings.Join([]string{bin, filepath.Join(r.root, "node_modules", ".bin"), path}, ":")
		}
	}
	r.env = append(r.env, "GOCACHE="+goCache, "npm_config_update_notifier=false", "MAVEN_OPTS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
	gittest.Write(t, proc.Getenv(r.env, "HOME"), map[string]string{".config/millrun/config.toml": "parallel_checks = true\n"})
	r.runtime, err = millrun.Open(t.Context(), &millrun.Options{Home: filepath.Join(r.root, "home"), Env: r.env, Agents: map[string]agent.Adapter{"team": r}})
	must(t, err)
	t.Cleanup(func() { r.runtime.Close() })
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shell runs a command line as a person would, with nothing of millrun's around it.
func (r *rig) shell(ctx context.Context, dir, line string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", line)
	cmd.Dir, cmd.Env = dir, r.env
	return cmd.CombinedOutput()
}

// A team is an architect that never amends its plan, a developer that makes one
// change and holds to it, and a reviewer that approves everything.
type team struct {
	plan    record.Plan
	develop func(dir string) error
	// turns counts the developer's.
	turns int
}

func (r *rig) implement(t *testing.T, ticket string, tm *team, opts millrun.ImplementOptions) *millrun.Run {
	t.Helper()
	opts.Agent, opts.Model = "team", t.Name()
	r.teams.Store(opts.Model, tm)
	tm.plan.Confidence, tm.plan.Name, tm.plan.Proposal, tm.plan.Design = "high", "change", ticket, ticket
	tm.plan.Tasks, tm.plan.Criteria = []string{ticket}, []string{ticket}
	run, err := r.runtime.Implement(t.Context(), ticket, &opts)
	must(t, err)
	return run
}

func (*rig) Capabilities() agent.Capabilities {
	return agent.Capabilities{StructuredOutput: true, ReadOnly: true, Model: true}
}

func (*rig) Locate([]string) error { return nil }

// Invoke answers for the team that the request names as its model.
func (r *rig) Invoke(_ context.Context, req *agent.Request, _ *agent.Host) (agent.Result, error) {
	found, _ := r.teams.Load(req.Model)
	tm, _ := found.(*team)
	switch schema := string(req.Schema); {
	case req.Permission != agent.ReadOnly:
		var err error
		if tm.turns++; tm.turns == 1 {
			err = tm.develop(req.Dir)
		}
		return agent.Result{Text: `{"status":"done","summary":"It is as it should be.","done":[1]}`}, err
	case strings.Contains(schema, `"verdict"`):
		return agent.Result{Text: `{"verdict":"approve","score":100,"criteria":[{"id":1,"met":true,"evidence":"README.md:1"}],` +
			`"aspects":{"types":100,"patterns":100,"tests":100,"security":100,"architecture":100}}`}, nil
	case strings.Contains(schema, `"proposal"`):
		plan, err := json.Marshal(tm.plan)
		return agent.Result{Text: string(plan)}, err
	}
	return agent.Result{Text: `{"testChanges":[]}`}, nil
}

// obstacles returns the kinds of a run's findings, and "red" if it is blamed for a check.
func obstacles(run *millrun.Run) []string {
	var kinds []string
	for _, finding := range run.Findings {
		kinds = append(kinds, string(finding.Kind))
	}
	if run.Receipt != nil {
		for _, check := range run.Receipt.Checks {
			if check.Blamed() {
				return append(kinds, "red")
			}
		}
	}
	return kinds
}

// account says how a run ended.
func account(run *millrun.Run) string {
	lines := []string{string(run.Status)}
	if run.Error != nil {
		lines = append(lines, run.Error.Error())
	}
	for _, finding := range run.Findings {
		lines = append(lines, finding.ID+": "+finding.Message, finding.Detail)
	}
	if run.Receipt != nil {
		for _, check := range run.Receipt.Checks {
			lines = append(lines, check.String(), check.Excerpt)
		}
	}
	return strings.Join(lines, "\n")
}
