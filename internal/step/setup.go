package step

import (
	"context"
	"errors"
	"slices"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/check"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// The notes in which a worktree remembers its recipe and, if set-up builds from
// the sources, the tree that it last built.
const (
	setupMark  = "setup"
	buildsMark = "built"
)

// recipe is how a worktree that holds one tree is made ready for checks.
type recipe struct {
	copy     []string
	commands []string
	// fingerprint changes with the commands and the lockfiles. It is empty if
	// there is nothing to do.
	fingerprint string
}

func (r recipe) doneIn(worktree *workspace.Worktree) bool {
	return worktree.Mark(setupMark) == r.fingerprint
}

func (w *work) recipe(ctx context.Context, tree string) (recipe, error) {
	if settings := w.State.Settings; settings.SetupFrom == record.Configured && len(settings.Setup)+len(settings.Copy) == 0 {
		return recipe{}, nil
	}
	files, err := w.files(ctx, tree)
	if err != nil {
		return recipe{}, err
	}
	settings := w.State.Settings
	r := recipe{copy: settings.Copy, commands: settings.Setup}
	if settings.SetupFrom == record.Detected {
		r.commands = check.Detect(w.Repo.FS(ctx, tree, files)).Setup
	}
	if len(r.copy)+len(r.commands) > 0 {
		r.fingerprint = check.SetupFingerprint(r.commands, files)
	}
	return r, nil
}

// setup readies the agents' worktree.
func (w *work) setup(ctx context.Context) error {
	broken, err := w.makeReady(ctx, w.worktree(), w.State.Tree)
	if broken != nil {
		w.notice("set-up fails on the developer's edits: " + broken.Command)
	}
	return err
}

// builds reports whether the recipe's products depend on more than its fingerprint.
func (r recipe) builds(worktree *workspace.Worktree) bool {
	return check.InstallsSources(r.commands) || len(r.commands) > 0 && worktree.Built()
}

// makeReady copies files into a worktree that holds tree, and sets it up unless
// that has been done. A command that fails because of the change itself is
// returned as broken, for the developer to mend. Any other failure is a
// [record.SetupFailed] error, for a person.
func (w *work) makeReady(ctx context.Context, worktree *workspace.Worktree, tree string) (broken *record.CheckResult, err error) {
	recipe, err := w.recipe(ctx, tree)
	if err != nil {
		return nil, err
	}
	if len(recipe.copy) > 0 {
		if err := worktree.CopyIn(ctx, recipe.copy); err != nil {
			return nil, err
		}
	}
	if recipe.doneIn(worktree) {
		return nil, nil
	}
	if err := worktree.SetMark(setupMark, "unfinished"); err != nil {
		return nil, err
	}

	failed, err := w.runUntilFailure(ctx, worktree, recipe.commands)
	if len(recipe.commands) > 0 {
		// Even a set-up that failed half way must not leave its files in a snapshot.
		err = errors.Join(err, worktree.AdoptSetup(context.WithoutCancel(ctx), tree))
	}
	if err != nil {
		return nil, err
	}
	if failed == nil {
		if recipe.builds(worktree) {
			err = worktree.SetMark(buildsMark, tree)
		}
		return nil, errors.Join(err, worktree.SetMark(setupMark, recipe.fingerprint))
	}
	onBase, err := w.recipe(ctx, w.State.Base.Tree)
	if err != nil {
		return nil, err
	}
	if failed.Status == record.CheckFailed && (onBase.fingerprint != recipe.fingerprint || w.Step == flow.Verify && tree != w.State.Base.Tree && worktree.Mark(buildsMark) != "") {
		return failed, nil
	}
	return nil, agent.Errorf(record.SetupFailed, "set-up failed: %s\n%s", failed.Command, text.Cut(failed.Excerpt, 1500)).
		WithHint("mend that and resume, or give other commands with --setup CMD (--setup '' for none)")
}

func (w *work) runUntilFailure(ctx context.Context, worktree *workspace.Worktree, commands []string) (*record.CheckResult, error) {
	for _, command := range commands {
		result, err := runIn(ctx, w, worktree, command, (*check.Runner).Run)
		if err != nil {
			return nil, err
		}
		if result.Status != record.CheckPassed {
			return &result, nil
		}
	}
	return nil, nil
}

// withinBudget returns a context that ends when the run's time does.
func (w *work) withinBudget(ctx context.Context) (context.Context, context.CancelFunc, error) {
	left, err := w.TimeLeft()
	if left == 0 {
		return ctx, func() {}, err
	}
	ctx, cancel := context.WithTimeout(ctx, left)
	return ctx, cancel, nil
}

// runIn runs a check or a set-up command inside the write boundary.
func runIn[R record.CheckResult | check.Report](ctx context.Context, w *work, worktree *workspace.Worktree, command string,
	run func(*check.Runner, context.Context, string) (R, error),
) (result R, err error) {
	ctx, cancel, err := w.withinBudget(ctx)
	if err != nil {
		return result, err
	}
	defer cancel()
	w.Emit(agent.Event{Type: agent.Status, Name: "command", Message: command})
	boundary := &proc.Boundary{Writable: slices.Clone(w.Roster.User.Sandbox.Writable), Protected: append(w.protected(), worktree.Path)}
	if w.State.Settings.Permission != agent.ReadOnly || !w.validating {
		boundary.Writable = append(boundary.Writable, worktree.Path)
	}
	runner := &check.Runner{
		Dir: worktree.Path, Env: append(check.Relocate(slices.Clone(w.Roster.Env), w.Repo.Root, worktree.Path), w.env...), Tag: w.State.Key(), Output: w.Output,
		Timeout:  record.Duration(w.State.Settings.Limits.CheckTimeoutMS),
		Boundary: boundary,
	}
	return run(runner, ctx, command)
}
