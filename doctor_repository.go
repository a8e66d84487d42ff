package millrun

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/check"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// git reports whether git is installed and recent enough.
func (d *doctor) git(ctx context.Context) bool {
	// Opening any folder checks both, whether or not it is a repository.
	if _, err := workspace.Open(ctx, os.TempDir(), d.runtime.options.Env); errors.Is(err, record.GitFailed) {
		d.fail("git", err)
		return false
	}
	d.ok("git", "%s", strings.TrimPrefix(d.askGit(ctx, os.TempDir(), "version"), "git "))
	return true
}

// askGit returns the first line that git prints, which is empty if it fails.
func (d *doctor) askGit(ctx context.Context, dir string, args ...string) string {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var out strings.Builder
	_, _ = proc.Run(ctx, proc.Spec{Args: append([]string{"git"}, args...), Dir: dir, Env: workspace.CleanEnv(d.runtime.options.Env), Stdout: &out})
	return text.Line(out.String(), 300)
}

// repository returns layers with the repository's file, if that is valid.
func (d *doctor) repository(ctx context.Context, path string, layers config.Layers) config.Layers {
	dir, err := directory(path)
	if err != nil {
		d.fail("repository", err)
		return layers
	}
	repo, err := d.runtime.repository(ctx, dir)
	if failure := agent.AsError(err, record.GitFailed); failure != nil {
		d.add("repository", HealthWarning, failure.Message+"; only `millrun run` works here", failure.Hint)
		return layers
	}
	project, configErr := config.LoadProject(repo.Root)
	if configErr != nil {
		d.fail("config", configErr)
	} else {
		d.validFile(filepath.Join(repo.Root, config.FileName))
		layers = append(layers, project)
	}

	state := &flow.State{Settings: layers.Workflow()}
	if err := settleBase(ctx, repo, state, "HEAD"); err != nil {
		d.fail("repository", err)
		return layers
	}
	d.ok("repository", "%s, based on %.12s", repo.Root, state.Base.Commit)
	for _, notice := range state.Notices {
		d.add("repository", HealthWarning, notice, "commit what a run should build on")
	}
	d.identity(ctx, repo)
	if configErr == nil {
		d.checks(ctx, repo, state)
	}
	return layers
}

func (d *doctor) identity(ctx context.Context, repo *workspace.Repo) {
	ident := d.askGit(ctx, repo.Root, "-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT")
	if author, _, found := strings.Cut(ident, ">"); found {
		d.ok("identity", "commits are by %s>", author)
		return
	}
	d.add("identity", HealthWarning, "git lacks your name or address, so commits will carry millrun's",
		"set them with `git config --global user.name` and `git config --global user.email`")
}

func (d *doctor) checks(ctx context.Context, repo *workspace.Repo, state *flow.State) {
	settings := state.Settings
	setup := settings.Setup
	if settings.SetupFrom == record.Detected {
		tree, err := openTree(ctx, repo, state.Base.Tree)
		if err != nil {
			d.fail("checks", err)
			return
		}
		setup = check.Detect(tree).Setup
	}
	if len(settings.Checks) == 0 {
		d.add("checks", HealthWarning, "there are none, so a run may end unverified", "add checks = [\"...\"] to "+config.FileName+"; `millrun init` writes one")
	}
	for i, command := range slices.Concat(setup, settings.Checks) {
		switch err := d.findTool(repo.Root, command); {
		case err == nil:
			d.ok("checks", "%s", command)
		case i > 0 && len(setup) > 0:
			d.add("checks", HealthWarning, fmt.Sprintf("%s: %v", command, err), "install it, unless the set-up does")
		default:
			d.add("checks", HealthFailed, fmt.Sprintf("%s: %v", command, err), "install it, or change the command in "+config.FileName)
		}
	}
}

// findTool looks for the program that a command line starts.
func (d *doctor) findTool(root, command string) error {
	words, err := check.Split(command)
	if err != nil {
		return err
	}
	program := max(slices.IndexFunc(words, func(word string) bool { return !strings.Contains(word, "=") }), 0)
	_, err = proc.LookPath(words[program], root, slices.Concat(check.Environ(root, d.runtime.options.Env), words[:program]))
	return err
}
