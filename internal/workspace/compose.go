package workspace

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Contents returns what files hold, by blob, through one process. Submodules are left out.
func (r *Repo) Contents(ctx context.Context, files []File) (map[string][]byte, error) {
	contents := map[string][]byte{}
	var wanted strings.Builder
	for _, file := range files {
		if content, known := r.blobs.get(file.Blob); known {
			contents[file.Blob] = slices.Clone(content)
		} else if file.Mode != modeGitlink {
			wanted.WriteString(file.Blob + "\n")
		}
	}
	if wanted.Len() == 0 {
		return contents, nil
	}
	out, err := r.run(ctx, call{args: []string{"cat-file", "--batch"}, stdin: wanted.String()})
	if err != nil {
		return nil, err
	}
	for batch := bufio.NewReader(strings.NewReader(out)); ; {
		var blob, kind string
		var size int
		if _, err := fmt.Fscanln(batch, &blob, &kind, &size); err == io.EOF { //nolint:errorlint // Fscanln returns it bare.
			return contents, nil
		} else if err != nil {
			return nil, fmt.Errorf("git cat-file %s: %s", blob, kind)
		}
		content := make([]byte, size+1)
		if _, err := io.ReadFull(batch, content); err != nil {
			return nil, err
		}
		const smallFile = 64 << 10
		if contents[blob] = content[:size]; size <= smallFile {
			r.blobs.put(blob, slices.Clone(content[:size]))
		}
	}
}

// Store writes content as a regular file's blob, and returns the file.
func (r *Repo) Store(ctx context.Context, path string, content []byte) (File, error) {
	blob, err := r.run(ctx, call{args: []string{"hash-object", "-w", "--no-filters", "--stdin"}, stdin: string(content)})
	return File{Path: path, Mode: "100644", Blob: strings.TrimSpace(blob), Size: int64(len(content))}, err
}

// Compose returns tree with files put in. A file with no Blob is removed.
func (r *Repo) Compose(ctx context.Context, tree string, files []File) (string, error) {
	if len(files) == 0 {
		return tree, nil
	}
	dir, err := os.MkdirTemp("", "millrun-compose-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	var entries []string
	for _, file := range files {
		if file.Blob == "" {
			file.Mode, file.Blob = "0", strings.Repeat("0", len(tree))
		}
		entries = append(entries, file.Mode+" "+file.Blob+"\t"+file.Path)
	}
	scratch := Worktree{Path: dir, repo: r, index: filepath.Join(dir, "index")}
	if _, err := scratch.git(ctx, "", "read-tree", "--end-of-options", tree); err != nil {
		return "", err
	}
	if err := scratch.updateIndex(ctx, entries, "--index-info"); err != nil {
		return "", err
	}
	return scratch.writeTree(ctx)
}

// An Edit is one path that differs between two trees. The side that lacks the
// path has no Blob.
type Edit struct{ Before, After File }

// Path returns the path that the edit is about.
func (e Edit) Path() string { return e.Before.Path }

// Edits compares two lists from [Repo.Files].
func Edits(before, after []File) []Edit {
	var edits []Edit
	for len(before)+len(after) > 0 {
		switch {
		case len(after) == 0 || len(before) > 0 && before[0].Path < after[0].Path:
			edits, before = append(edits, Edit{before[0], File{Path: before[0].Path}}), before[1:]
		case len(before) == 0 || after[0].Path < before[0].Path:
			edits, after = append(edits, Edit{File{Path: after[0].Path}, after[0]}), after[1:]
		default:
			if before[0] != after[0] {
				edits = append(edits, Edit{before[0], after[0]})
			}
			before, after = before[1:], after[1:]
		}
	}
	return edits
}

// HoldBack keeps new files out of every later snapshot. They stay in the folder.
func (w *Worktree) HoldBack(ctx context.Context, paths []string) error {
	return w.change(ctx, func(n *notes) error {
		for _, name := range paths {
			n.Excluded[name] = true
		}
		if err := w.save(n); err != nil {
			return err
		}
		return w.updateIndex(ctx, paths, "--force-remove", "--stdin")
	})
}

// Rewritten returns the files of tree that have changed since the worktree was
// given it, as they are now. One that is gone has no Blob. New files do not count.
func (w *Worktree) Rewritten(ctx context.Context, tree string) (files []File, err error) {
	var now string
	err = w.change(ctx, func(n *notes) error {
		found, err := w.list(ctx, "--modified")
		add, drop := w.sortModified(n, found.modified)
		if add = slices.DeleteFunc(add, func(name string) bool { return isDir(w.file(name)) }); err != nil || len(add)+len(drop) == 0 {
			return err
		}
		drop = slices.DeleteFunc(drop, func(name string) bool { return isDir(w.file(name)) }) // A submodule.
		if err := errors.Join(w.updateIndex(ctx, drop, "--force-remove", "--stdin"), w.updateIndex(ctx, add, "--remove", "--stdin")); err != nil {
			return err
		}
		now, err = w.writeTree(ctx)
		return err
	})
	if err != nil || now == "" || now == tree {
		return nil, err
	}
	before, err := w.repo.Files(ctx, tree)
	if err != nil {
		return nil, err
	}
	after, err := w.repo.Files(ctx, now)
	for _, edit := range Edits(before, after) {
		files = append(files, edit.After)
	}
	return files, err
}
