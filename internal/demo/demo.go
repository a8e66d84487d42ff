// Package demo sets the stage for `millrun demo`: a small project, and a
// scripted model that implements a ticket in it, with a mistake and a cheat on the way.
package demo

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/agent/openai"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/millruntest"
	"github.com/millrun/millrun/record"
)

// Agent is the name under which the stage's runtime knows the scripted model.
const Agent = "scripted"

// Stage is a project with a runtime of its own, apart from the user's runs and settings.
type Stage struct {
	Project string
	Home    string
	Runtime *millrun.Runtime

	model *millruntest.Model
}

// Start makes the stage in a new temporary folder, which outlasts it.
func Start(ctx context.Context, env []string) (*Stage, error) {
	for _, program := range []string{"git", "go"} {
		if _, err := proc.LookPath(program, ".", env); err != nil {
			return nil, agent.Errorf(record.SetupFailed, "the demo needs %s, which is not on PATH", program).
				WithHint("install it, then try again; millrun itself needs only git, but the demo's project is in Go")
		}
	}
	dir, err := os.MkdirTemp("", "millrun-demo-")
	if err != nil {
		return nil, err
	}
	stage := &Stage{Project: filepath.Join(dir, "stats"), Home: filepath.Join(dir, "home")}
	empty := filepath.Join(dir, "empty")
	env = append(workspace.CleanEnv(env), "MILLRUN_CONFIG="+empty, "GIT_CONFIG_GLOBAL="+empty, "GIT_CONFIG_NOSYSTEM=1", "GOWORK=off")
	if err := errors.Join(os.WriteFile(empty, nil, 0o600), stage.makeProject(ctx, env)); err != nil {
		return nil, err
	}

	if stage.model, err = millruntest.NewModel(script()); err != nil {
		return nil, err
	}
	scripted := openai.Adapter{BaseURL: stage.model.URL() + "/v1", Model: Agent}
	stage.Runtime, err = millrun.Open(ctx, &millrun.Options{Home: stage.Home, Env: env, Agents: map[string]agent.Adapter{Agent: scripted}})
	if err != nil {
		stage.model.Close()
		return nil, err
	}
	return stage, nil
}

// Close stops the runtime and the model.
func (s *Stage) Close() error {
	defer s.model.Close()
	return s.Runtime.Close()
}

func (s *Stage) makeProject(ctx context.Context, env []string) error {
	if err := os.Mkdir(s.Project, 0o755); err != nil {
		return err
	}
	for name, content := range map[string]string{"go.mod": goMod, "stats.go": statsGo, "stats_test.go": statsTestGo} {
		if err := os.WriteFile(filepath.Join(s.Project, name), []byte(content), 0o644); err != nil {
			return err
		}
	}
	for _, args := range [][]string{
		{"init", "--quiet", "--initial-branch=main"},
		{"config", "user.name", "millrun demo"},
		{"config", "user.email", "demo@millrun.invalid"},
		{"add", "."},
		{"commit", "--quiet", "--message=Add Mean"},
	} {
		git := exec.CommandContext(ctx, "git", args...)
		git.Dir, git.Env = s.Project, env
		if output, err := git.CombinedOutput(); err != nil {
			return agent.Errorf(record.GitFailed, "git %s: %v: %s", args[0], err, output)
		}
	}
	return nil
}
