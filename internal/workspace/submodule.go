package workspace

import (
	"context"
	"os"
	"path/filepath"
)

// Submodules returns the paths of the submodules among files.
func (r *Repo) Submodules(files []File) []string {
	var paths []string
	for _, file := range files {
		if file.Mode == modeGitlink {
			paths = append(paths, file.Path)
		}
	}
	return paths
}

// FillSubmodules writes out the submodules among files, nested ones too, from
// the clones in the user's checkout. It returns those that are not cloned or
// lack the commit. They get plain files, whose edits no snapshot sees.
func (w *Worktree) FillSubmodules(ctx context.Context, files []File) (empty []string, err error) {
	return w.fill(ctx, w.repo, "", files)
}

func (w *Worktree) fill(ctx context.Context, parent *Repo, prefix string, files []File) (empty []string, err error) {
	for _, file := range files {
		if file.Mode != modeGitlink {
			continue
		}
		name, dir := prefix+file.Path, filepath.Join(parent.Root, filepath.FromSlash(file.Path))
		var inner []File
		clone, err := Open(ctx, dir, parent.env)
		if err == nil {
			inner, err = clone.Files(ctx, file.Blob)
		}
		if err != nil || clone.Root != dir || !isDir(w.file(name)) || w.behindLink(name) {
			empty = append(empty, name)
			continue
		}
		module := Worktree{Path: w.file(name), repo: clone, index: w.moduleIndex(name)}
		if err := os.RemoveAll(module.index + ".lock"); err != nil {
			return nil, w.coded(err)
		}
		if err := module.checkout(ctx, file.Blob); err != nil {
			return nil, err
		}
		nested, err := w.fill(ctx, clone, name+"/", inner)
		if err != nil {
			return nil, err
		}
		empty = append(empty, nested...)
	}
	return empty, ctx.Err()
}

func (w *Worktree) moduleIndex(name string) string {
	return w.private("module-" + digest([]byte(name)))
}
