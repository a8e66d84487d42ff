package workspace

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	modeExecutable = "100755"
	modeSymlink    = "120000"
	modeGitlink    = "160000"
)

// File is an entry of a tree: a file, a symbolic link or a submodule.
type File struct {
	// Path is slash-separated, Mode is git's octal mode, and Blob the object id.
	Path, Mode, Blob string
	Size             int64
}

// Change is one path that differs between two trees.
type Change struct {
	// Status is added, modified, deleted or renamed; only the last has an OldPath.
	Path, OldPath, Status string
	// Added and Deleted count lines.
	Added, Deleted int
	Binary         bool
}

// Files lists a tree or commit, sorted by path.
func (r *Repo) Files(ctx context.Context, tree string) ([]File, error) {
	out, err := r.git(ctx, "ls-tree", "-r", "-l", "-z", "--end-of-options", tree)
	entries := splitZ(out)
	files := make([]File, len(entries))
	for i, entry := range entries {
		meta, path, _ := strings.Cut(entry, "\t")
		fields := strings.Fields(meta)
		size, _ := strconv.ParseInt(fields[3], 10, 64) // A submodule's is "-".
		files[i] = File{Path: path, Mode: fields[0], Blob: fields[2], Size: size}
	}
	return files, err
}

// Changes lists what differs between two trees or commits.
func (r *Repo) Changes(ctx context.Context, from, to string) ([]Change, error) {
	out, err := r.run(ctx, r.diff([]string{"--raw", "--numstat", "-z"}, from, to, nil))
	var changes []Change
	fields := splitZ(out)
	for len(fields) > 0 && fields[0][0] == ':' {
		change := Change{Path: fields[1], Status: "modified"}
		switch fields[0][strings.LastIndexByte(fields[0], ' ')+1] {
		case 'A':
			change.Status = "added"
		case 'D':
			change.Status = "deleted"
		case 'R':
			change = Change{OldPath: fields[1], Path: fields[2], Status: "renamed"}
			fields = fields[1:]
		}
		changes, fields = append(changes, change), fields[2:]
	}
	// The line counts follow, in the same order.
	for i := range changes {
		change, counts := &changes[i], strings.SplitN(fields[0], "\t", 3)
		change.Binary = counts[0] == "-"
		change.Added, _ = strconv.Atoi(counts[0])
		change.Deleted, _ = strconv.Atoi(counts[1])
		if fields = fields[1:]; change.OldPath != "" {
			fields = fields[2:]
		}
	}
	return changes, err
}

// Patch writes the unified diff between two trees or commits, limited to the
// given literal paths if there are any.
func (r *Repo) Patch(ctx context.Context, w io.Writer, from, to string, paths ...string) error {
	c := r.diff([]string{"--patch"}, from, to, paths)
	c.stdout = w
	_, err := r.run(ctx, c)
	return err
}

// diff compares from a place with no files and no index, so that no
// .gitattributes can hide text or name a program.
func (r *Repo) diff(format []string, from, to string, paths []string) call {
	return call{
		args: slices.Concat(
			[]string{"diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules=none"},
			format, []string{"--end-of-options", from, to, "--"}, paths),
		config: []string{"core.attributesFile=" + os.DevNull, "core.quotePath=false", "diff.suppressBlankEmpty=false", "core.bigFileThreshold=512m"},
		dir:    r.GitDir,
		env: []string{
			"GIT_DIR=" + r.GitDir, "GIT_WORK_TREE=" + r.GitDir, "GIT_INDEX_FILE=" + filepath.Join(r.GitDir, "no-index"),
			"GIT_ATTR_NOSYSTEM=1", "GIT_LITERAL_PATHSPECS=1",
		},
	}
}
