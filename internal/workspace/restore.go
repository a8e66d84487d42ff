package workspace

import (
	"context"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/millrun/millrun/internal/fstree"
)

// Restore makes the files equal tree. Those that a snapshot leaves out stay.
func (w *Worktree) Restore(ctx context.Context, tree string) error {
	return w.change(ctx, func(n *notes) error {
		if err := w.checkout(ctx, tree); err != nil {
			return err
		}
		for {
			found, err := w.visible(ctx, n)
			if err != nil {
				return err
			}
			for _, name := range found.untracked {
				if err := w.removeWithEmptyParents(path.Clean(name)); err != nil {
					return err
				}
			}
			// Removing one of these brings what it hid into view.
			if !slices.ContainsFunc(found.untracked, func(name string) bool {
				return isIgnoreFile(name) || path.Base(name) == "Cargo.toml" || path.Base(name) == "pom.xml"
			}) {
				before := maps.Clone(n.Pristine)
				if w.notePristine(n, found); maps.Equal(before, n.Pristine) {
					return nil
				}
				return w.save(n)
			}
		}
	})
}

func (w *Worktree) removeWithEmptyParents(name string) error {
	if err := fstree.Remove(w.file(name)); err != nil {
		return err
	}
	for dir := path.Dir(name); dir != "." && os.Remove(w.file(dir)) == nil; {
		dir = path.Dir(dir)
	}
	return nil
}

// AdoptSetup is called after set-up ran on tree. It restores the tracked files,
// and records every other path as a set-up product: left out of snapshots until
// it is edited, and spared by [Worktree.Reset]. A file that is later put beside one still counts.
func (w *Worktree) AdoptSetup(ctx context.Context, tree string) error {
	return w.change(ctx, func(n *notes) error {
		if err := w.checkout(ctx, tree); err != nil {
			return err
		}
		found, err := w.visible(ctx, n)
		if err != nil {
			return err
		}
		for _, name := range found.untracked {
			n.Made[path.Clean(name)] = fileStamp(w.file(name))
		}
		w.notePristine(n, found)
		everything, err := w.list(ctx, "--others", "--directory")
		if err != nil {
			return err
		}
		// A folder is spared whole only if all of it is ignored.
		holders := n.Excluded.parents()
		maps.Copy(holders, setOf(slices.Collect(maps.Keys(n.Made))).parents())
		for _, name := range everything.untracked {
			err := w.eachStray(path.Clean(name), holders, func(name string) error {
				// Python trusts a cached module whose source has the same size and second.
				if path.Base(name) != "__pycache__" {
					n.Spared[name] = true
					if !n.Excluded.covers(name) && !isDependency(name) && !isLitter(name) && !w.inTarget(name+"/", "Cargo.toml") {
						n.Built[name] = true
					}
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
		return w.save(n)
	})
}

// Built reports whether set-up made more than dependencies. Whatever else it
// made may come from the project's sources, and so be stale for any other tree.
func (w *Worktree) Built() bool {
	n, err := w.load()
	return err == nil && len(n.Built) > 0
}

// ForgetBuilt has the next [Worktree.Reset] remove what [Worktree.Built] is about.
func (w *Worktree) ForgetBuilt(ctx context.Context) error {
	return w.change(ctx, func(n *notes) error {
		for name := range n.Built {
			delete(n.Spared, name)
		}
		clear(n.Built)
		return w.save(n)
	})
}

// Reset makes HEAD, the index and the files exactly commit. Every other file
// goes, ignored or not, except set-up products, copied files and Cargo's target
// folder, which Cargo validates itself.
func (w *Worktree) Reset(ctx context.Context, commit string) error {
	commit, err := w.repo.commitID(ctx, commit)
	if err != nil {
		return err
	}
	return w.change(ctx, func(n *notes) error {
		if err := w.checkout(ctx, commit); err != nil {
			return err
		}
		found, err := w.list(ctx, "--modified", "--others", "--directory")
		if err != nil {
			return err
		}
		holders := n.Spared.parents()
		for _, name := range found.untracked {
			err := w.eachStray(path.Clean(name), holders, func(name string) error {
				if n.Spared.covers(name) || w.inTarget(name+"/", "Cargo.toml") {
					return nil
				}
				return fstree.Remove(w.file(name))
			})
			if err != nil {
				return err
			}
		}
		if err := w.register(ctx, commit, w.index); err != nil {
			return err
		}
		n.Head = commit
		clear(n.Deleted)
		w.notePristine(n, found)
		return w.save(n)
	})
}

// eachStray visits an untracked path or, if it is a folder among holders, what is in it.
func (w *Worktree) eachStray(name string, holders pathSet, visit func(name string) error) error {
	if !holders[name] || !isDir(w.file(name)) {
		return visit(name)
	}
	children, err := os.ReadDir(w.file(name))
	for _, child := range children {
		if err := w.eachStray(name+"/"+child.Name(), holders, visit); err != nil {
			return err
		}
	}
	return err
}
