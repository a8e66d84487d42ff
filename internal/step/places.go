package step

import (
	"context"
	"errors"
	"path"
	"path/filepath"
	"strconv"

	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/workspace"
)

// Folders returns the folder that holds each run's [Folder].
func Folders(home string) string { return filepath.Join(home, "worktrees") }

// Folder returns the folder that holds a run's worktrees.
func Folder(home string, state *flow.State) string {
	return filepath.Join(Folders(home), state.Key(), tenure(state))
}

// tenure sets the folders and refs of a roaming run's owners apart.
func tenure(state *flow.State) string {
	if !state.Roams() {
		return ""
	}
	return strconv.FormatInt(state.Epoch, 10)
}

// WorktreePath returns where a run's agents work.
func WorktreePath(home string, state *flow.State) string {
	return filepath.Join(Folder(home, state), "work")
}

// cleanRoomPath returns where a run's checks run. No agent can write there.
func cleanRoomPath(home string, state *flow.State) string {
	return filepath.Join(Folder(home, state), "clean", state.PartID)
}

// RefRoot begins the name of every ref that is millrun's own.
const RefRoot = "refs/millrun/"

// RefsOf returns the prefix of the refs that keep a run's trees alive.
func RefsOf(state *flow.State) string { return RefRoot + state.Key() }

// refPrefix returns the part of [RefsOf] in which the run's owner writes.
func refPrefix(state *flow.State) string { return path.Join(RefsOf(state), tenure(state)) }

// Worktree returns the worktree in which a run's agents work.
func Worktree(repo *workspace.Repo, home string, state *flow.State) *workspace.Worktree {
	if state.Settings.Hosted {
		return repo.Borrow(state.Worktree, filepath.Join(Folder(home, state), "borrowed"))
	}
	return repo.WorktreeApart(state.Worktree, filepath.Join(Folder(home, state), "work.state", state.PartID))
}

// RemoveWorktrees removes the worktrees of one of a run's parts, and git's record of them.
func RemoveWorktrees(ctx context.Context, repo *workspace.Repo, home string, part *flow.State) (err error) {
	for _, worktree := range append(slotsIn(repo, home, part), Worktree(repo, home, part), repo.Worktree(cleanRoomPath(home, part))) {
		err = errors.Join(err, worktree.Remove(ctx))
	}
	return err
}

func (w *work) worktree() *workspace.Worktree { return Worktree(w.Repo, w.Home, w.State) }

func (w *work) cleanRoom() *workspace.Worktree {
	return w.Repo.Worktree(cleanRoomPath(w.Home, w.State))
}

// protected lists what no default grant of the write boundary may open up.
func (w *work) protected() []string {
	paths := []string{w.Home}
	for _, repo := range w.Repos {
		paths = append(paths, repo.Root, repo.GitDir)
	}
	return paths
}
