package workspace

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Ignored lists what the worktree holds that the project's ignore rules keep
// out of snapshots, apart from litter, copied files and what set-up made. A
// folder that is ignored whole is one entry, ending in a slash.
func (w *Worktree) Ignored(ctx context.Context) (paths []string, err error) {
	err = w.change(ctx, func(n *notes) error {
		found, err := w.list(ctx, "--others", "--ignored", "--exclude-standard", "--directory")
		holders := n.Spared.parents()
		paths = slices.DeleteFunc(found.untracked, func(name string) bool {
			name = path.Clean(name)
			return n.Spared.covers(name) || holders[name] || n.Excluded.covers(name) || isLitter(name) || isDependency(name)
		})
		return err
	})
	return paths, err
}

func isLitter(name string) bool {
	for pattern := range strings.FieldsSeq(litter) {
		if matched, _ := path.Match(strings.TrimSuffix(pattern, "/"), path.Base(name)); matched {
			return true
		}
	}
	return false
}

// isDependency reports whether a path is where a package manager puts what it
// installs, as opposed to something built from the project's own sources.
func isDependency(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), func(element string) bool {
		switch element {
		case "node_modules", "bower_components", ".yarn", ".pnpm-store", ".venv", "venv", ".tox", "__pypackages__",
			"vendor", ".bundle", "deps", "Pods", ".gradle", ".dart_tool", ".husky",
			"package-lock.json", "yarn.lock", "pnpm-lock.yaml", "uv.lock", "poetry.lock", "Cargo.lock":
			return true
		}
		return strings.HasPrefix(element, ".pnp.") || strings.HasSuffix(element, ".egg-info")
	})
}

// EditedSubmodules lists the submodules among files whose content has been
// changed. No snapshot can hold such an edit.
func (w *Worktree) EditedSubmodules(ctx context.Context, files []File) ([]string, error) {
	var edited []string
	for _, name := range w.repo.Submodules(files) {
		index := w.moduleIndex(name)
		if !exists(index) {
			if entries, _ := os.ReadDir(w.file(name)); len(entries) > 0 {
				edited = append(edited, name)
			}
			continue
		}
		clone, err := Open(ctx, filepath.Join(w.repo.Root, filepath.FromSlash(name)), w.repo.env)
		if err != nil {
			return nil, err
		}
		if !isDir(w.file(name)) {
			continue // Its removal is a change that a snapshot does hold.
		}
		module := Worktree{Path: w.file(name), repo: clone, index: index}
		found, err := module.list(ctx, append(w.ignoreOptions(), "--modified", "--others")...)
		if err != nil {
			return nil, err
		}
		if len(found.modified)+len(found.untracked) > 0 {
			edited = append(edited, name)
		}
	}
	return edited, nil
}
