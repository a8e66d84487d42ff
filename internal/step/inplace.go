package step

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/role"
	"github.com/millrun/millrun/internal/workspace"
)

// inPlace performs one agent turn in the user's own directory.
func (w *work) inPlace(ctx context.Context) error {
	compare, err := w.watchInPlace(ctx)
	if err != nil {
		return err
	}
	seat := w.Seat()
	result, err := w.converse(ctx, seat, role.InPlace(w.Prompt, w.State.Settings.Schema, w.State.Notes, seat.Heard))
	if w.outcome.Answer = result.Text; result.Structured != nil {
		w.outcome.Answer = string(result.Structured)
	}
	return errors.Join(compare(), err)
}

// watchInPlace covers what the write boundary cannot. A writer's directory may
// hold .git, so changes to refs, configuration and hooks are reported. Where
// there is no boundary, any change under a reader fails the run.
func (w *work) watchInPlace(ctx context.Context) (compare func() error, err error) {
	permission := w.State.Settings.Permission
	nothing := func() error { return nil }
	if permission == agent.Full || permission == agent.ReadOnly && proc.Confinement() != "none" {
		return nothing, nil
	}
	repo, err := workspace.Open(ctx, w.State.Dir, w.Roster.Env)
	if err != nil {
		return nothing, nil //nolint:nilerr // Outside a repository there is nothing to compare.
	}
	changed, err := watchRepositories(ctx, repo)
	if err != nil {
		return nil, err
	}
	if permission != agent.ReadOnly {
		return func() error {
			changes, err := changed()
			for _, change := range changes {
				w.notice("in the repository, while the agent worked: " + change)
			}
			return err
		}, nil
	}

	before, err := uncommittedStamps(ctx, repo)
	return func() error {
		changes, watchErr := changed()
		after, err := uncommittedStamps(context.WithoutCancel(ctx), repo)
		if changes = append(changes, before.Diff(after)...); err == nil && len(changes) > 0 {
			err = w.trespass("the directory", changes)
		}
		return errors.Join(watchErr, err)
	}, err
}

// uncommittedStamps notes the size and time of every file that differs from HEAD.
func uncommittedStamps(ctx context.Context, repo *workspace.Repo) (workspace.Fingerprint, error) {
	paths, err := repo.Uncommitted(ctx)
	stamps := workspace.Fingerprint{}
	for _, path := range paths {
		stamps[path] = "absent"
		if info, err := os.Lstat(filepath.Join(repo.Root, path)); err == nil {
			stamps[path] = fmt.Sprint(info.Size(), info.ModTime().UnixNano())
		}
	}
	return stamps, err
}
