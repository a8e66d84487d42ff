package millrun

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/check"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/step"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// Repository is one of several that a run changes.
type Repository struct {
	// ID names its folder among the agents' worktrees.
	ID  string
	Dir string
}

func (r *Runtime) repository(ctx context.Context, path string) (*workspace.Repo, error) {
	dir, err := directory(path)
	if err != nil {
		return nil, err
	}
	return workspace.Open(ctx, dir, r.options.Env)
}

// repositoriesOf opens a stored run's repositories, in the order of its parts.
func (r *Runtime) repositoriesOf(ctx context.Context, state *flow.State) (repos []*workspace.Repo, err error) {
	for _, part := range state.Parts() {
		repo, err := r.repositoryOf(ctx, part)
		if err != nil {
			return nil, err
		}
		repos = append(repos, repo)
	}
	return repos, nil
}

// repositoryOf opens a run's repository, and brings a roaming run's work into it.
func (r *Runtime) repositoryOf(ctx context.Context, state *flow.State) (*workspace.Repo, error) {
	if !state.Roams() {
		return r.checkoutOf(ctx, state)
	}
	repo, err := r.cloneFor(ctx, state)
	if err != nil {
		return nil, err
	}
	return repo, fetchRun(ctx, repo.Reach(ctx, state.Base.Remote), state)
}

func (r *Runtime) checkoutOf(ctx context.Context, state *flow.State) (*workspace.Repo, error) {
	var cause error
	// The run may have been started in a linked worktree that has since gone.
	for _, dir := range []string{state.Dir, filepath.Dir(state.Base.Repository)} {
		repo, err := r.repository(ctx, dir)
		if err == nil && repo.GitDir == state.Base.Repository {
			return repo, nil
		}
		cause = cmp.Or(cause, err, errors.New("that folder now belongs to another repository"))
	}
	return nil, agent.Errorf(record.GitFailed, "the repository of run %s cannot be opened: %s", state.ID, agent.AsError(cause, record.GitFailed).Message).
		WithHint("if it has moved, put it back at %s", state.Dir)
}

// spread turns a new run into one over several repositories, each with its own
// base, checks and set-up. Its other settings stay those of the first.
func (r *Runtime) spread(ctx context.Context, state *flow.State, performer *step.Performer, wanted []Repository, flags *config.Project, base string) error {
	settings := state.Settings
	settings.Checks, settings.ChecksFrom, settings.Copy, settings.Folder, state.Notices = []string{}, record.Detected, nil, "", nil
	if flags.Setup == nil {
		settings.Setup, settings.SetupFrom = nil, record.Detected
	}
	performer.Repos = nil
	for _, one := range wanted {
		repo, err := r.repository(ctx, one.Dir)
		if err != nil {
			return err
		}
		if one.ID == "" || checkID(one.ID) != nil || strings.Contains(one.ID, ".") {
			return agent.Errorf(record.InvalidInput, "%q cannot be a repository's id", one.ID).WithHint("use letters, digits, - and _")
		}
		if slices.ContainsFunc(settings.Repositories, func(known record.Repository) bool {
			return strings.EqualFold(known.ID, one.ID) || known.Base.Repository == repo.GitDir
		}) {
			return agent.Errorf(record.InvalidInput, "the repository %s=%s repeats an id or a repository", one.ID, one.Dir)
		}
		part := &flow.State{}
		if part.Settings, err = workflowSettings(performer.Roster, repo, flags); err != nil {
			return err
		}
		if err := settleBase(ctx, repo, part, base); err != nil {
			return err
		}
		for _, notice := range part.Notices {
			state.Notice("%s", flow.Label(one.ID, notice))
		}
		own := part.Settings
		for _, command := range own.Checks {
			settings.Checks = append(settings.Checks, flow.Label(one.ID, command))
		}
		settings.Repositories = append(settings.Repositories,
			record.Repository{ID: one.ID, Dir: repo.Root, Base: part.Base, Setup: own.Setup, SetupFrom: own.SetupFrom, Copy: own.Copy})
		performer.Repos = append(performer.Repos, repo)
	}
	if flags.Checks != nil {
		settings.Checks, settings.ChecksFrom = flow.LabelChecks(flags.Checks, settings.Repositories), record.Configured
	}
	state.Progress.Candidate = state.BaseCandidate()
	state.Base.Tree = state.Progress.Candidate.ID()
	state.Tree = state.Base.Tree
	return nil
}

// scopeIn returns the folders of a scope as clean paths from the root of tree.
func scopeIn(tree fs.FS, folders []string) (scope []string, err error) {
	for _, folder := range folders {
		folder = path.Clean(filepath.ToSlash(folder))
		if info, err := fs.Stat(tree, folder); err != nil || !info.IsDir() {
			return nil, agent.Errorf(record.InvalidInput, "the scope %q is not a folder in the base", folder).WithHint("give it from the repository's root")
		}
		scope = append(scope, folder)
	}
	return scope, nil
}

// detectIn returns what folders of a monorepo have of their own, as commands that run from its root.
func detectIn(tree fs.FS, folders []string) (found check.Detected) {
	for _, folder := range folders {
		sub, err := fs.Sub(tree, folder)
		if err != nil || folder == "." {
			continue
		}
		own := check.Detect(sub)
		python := slices.ContainsFunc(own.Setup, func(command string) bool { return strings.Contains(command, "pytest") })
		from := func(commands []string) (moved []string) {
			for _, command := range commands {
				if python {
					command = `export VIRTUAL_ENV="$PWD/.venv" PATH="$PWD/.venv/bin:$PATH" && ` + command
				}
				moved = append(moved, "sh -c "+singleQuoted("cd "+singleQuoted(folder)+" && "+command))
			}
			return moved
		}
		found.Setup, found.Checks = append(found.Setup, from(own.Setup)...), append(found.Checks, from(own.Checks)...)
	}
	return found
}

func singleQuoted(s string) string {
	if !strings.ContainsAny(s, " \t\n'\"$`\\&|;<>()*?[]#~!{}") {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
