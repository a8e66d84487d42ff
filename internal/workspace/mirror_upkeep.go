package workspace

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	// fetchedRefs holds the commits that were fetched by their ids.
	fetchedRefs = ownRefs + "fetched/"
	fetchTurn   = "millrun-fetch"
)

// takeTurn waits for one of the repository's locks, which the caller closes.
func (r *Repo) takeTurn(ctx context.Context, name string) (*flock.Flock, error) {
	ctx, cancel := context.WithTimeout(ctx, workDeadline)
	defer cancel()
	turn := flock.New(filepath.Join(r.GitDir, name))
	_, err := turn.TryLockContext(ctx, 10*time.Millisecond)
	return turn, err
}

// MirrorSubmodules clones the submodules of a commit into a [Mirror], where
// [Worktree.FillSubmodules] finds them. It overwrites files: it is not for a checkout.
func (r *Repo) MirrorSubmodules(ctx context.Context, commit string) error {
	if listed, err := r.git(ctx, "ls-tree", "--end-of-options", commit, ".gitmodules"); listed == "" {
		return err
	}
	turn, err := r.takeTurn(ctx, "millrun-submodules")
	if err != nil {
		return err
	}
	defer turn.Close()
	// Only the holder of this turn writes the index, so a lock on it is a crash's.
	if err := os.RemoveAll(filepath.Join(r.GitDir, "index.lock")); err != nil {
		return err
	}
	// With no files checked out, git reads .gitmodules from the index.
	for _, args := range [][]string{
		{"read-tree", "--end-of-options", commit},
		{"submodule", "--quiet", "sync", "--recursive"},
		{"submodule", "--quiet", "update", "--init", "--recursive", "--force"},
	} {
		if _, err := r.git(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}

// Mirrors opens those that [Mirror] has made under parent.
func Mirrors(ctx context.Context, parent string, env []string) (mirrors []*Repo, err error) {
	entries, _ := os.ReadDir(parent) // No folder, no mirrors.
	for _, entry := range entries {
		if dir := filepath.Join(parent, entry.Name()); isDir(filepath.Join(dir, ".git")) {
			mirror, failure := Open(ctx, dir, env)
			if err = errors.Join(err, failure); failure == nil {
				mirrors = append(mirrors, mirror)
			}
		}
	}
	return mirrors, err
}

// Tidy collects a mirror's garbage, and deletes the refs of the runs that are
// over, given their keys. Runs may be at work in it meanwhile.
func (r *Repo) Tidy(ctx context.Context, over func(key string) bool) error {
	// Packing refs would contend with [Repo.Point], which breaks their locks.
	if _, err := r.run(ctx, call{args: []string{"gc", "--auto", "--quiet"}, config: []string{"gc.auto=6700", "gc.autoDetach=false", "gc.packRefs=false", "gc.pruneExpire=2.weeks.ago"}}); err != nil {
		return err
	}
	refs, err := r.Refs(ctx, ownRefs)
	if err != nil {
		return err
	}
	var keys []string
	for _, ref := range refs {
		key, _, _ := strings.Cut(strings.TrimPrefix(ref.Name, ownRefs), "/")
		keys = append(keys, key)
	}
	for _, key := range slices.Compact(keys) {
		err = errors.Join(err, r.forgetRun(ctx, key, over))
	}
	return errors.Join(err, r.forgetOlderFetches(ctx))
}

// forgetRun holds fetches off, so that a run that is resumed just now gets its refs back.
func (r *Repo) forgetRun(ctx context.Context, key string, over func(key string) bool) error {
	turn, err := r.takeTurn(ctx, fetchTurn)
	if err != nil {
		return err
	}
	defer turn.Close()
	if !over(key) {
		return nil
	}
	return r.DeleteRefs(ctx, ownRefs+key)
}

// forgetOlderFetches deletes the refs of the fetched commits that the newest one holds.
func (r *Repo) forgetOlderFetches(ctx context.Context) error {
	turn, err := r.takeTurn(ctx, fetchTurn)
	if err != nil {
		return err
	}
	defer turn.Close()
	newest, err := r.tips(ctx, "", "--sort=-committerdate", "--count=1", fetchedRefs)
	if len(newest) == 0 {
		return err
	}
	commands, err := r.git(ctx, "for-each-ref", "--format=delete %(refname)", "--merged="+newest[0].Commit, "--no-contains="+newest[0].Commit, fetchedRefs)
	if commands = strings.TrimSpace(commands); commands == "" {
		return err
	}
	_, err = r.run(ctx, call{args: []string{"update-ref", "--no-deref", "--stdin"}, stdin: commands + "\n"})
	return err
}
