package workspace

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/millrun/millrun/internal/proc"
)

// Merged is the result of a merge that touched no worktree.
type Merged struct {
	// Tree has conflict markers in the files of Conflicts that are text.
	Tree      string
	Conflicts []string
	// Messages are git's words on the conflicts.
	Messages string
	// labels are the commits by which git names the sides of a conflict.
	labels []string
}

// IsMarker reports whether a line is one of this merge's conflict markers.
func (m Merged) IsMarker(line []byte) bool {
	const size = 7 // Of a marker, and of a commit's shortest name.
	marker, label, _ := bytes.Cut(bytes.TrimSpace(line), []byte(" "))
	return len(marker) >= size && len(bytes.Trim(marker, "<|>")) == 0 && len(label) >= size &&
		slices.ContainsFunc(m.labels, func(commit string) bool { return commit[:size] == string(label[:size]) })
}

// SetAside reports whether git made up a path, for a file whose own is taken by a folder.
func (m Merged) SetAside(path string) bool {
	return slices.ContainsFunc(m.labels, func(commit string) bool { return strings.Contains(path, "~"+commit) })
}

// MergeTrees merges what ours and theirs have each changed since base. It leaves
// small files in the folder objects, which the caller removes.
func (r *Repo) MergeTrees(ctx context.Context, objects, base, ours, theirs string) (Merged, error) {
	// Before 2.40 git merges only commits, and finds their base itself. It is shown
	// three that are no part of the repository, which also spares it any history.
	root, err := scratchCommit(objects, base, "")
	left, leftErr := scratchCommit(objects, ours, root)
	right, rightErr := scratchCommit(objects, theirs, root)
	if err := errors.Join(err, leftErr, rightErr); err != nil {
		return Merged{}, err
	}
	const variable = "GIT_ALTERNATE_OBJECT_DIRECTORIES"
	alternates := strconv.Quote(objects) + string(filepath.ListSeparator) + proc.Getenv(r.env, variable)
	merged, err := r.merge(ctx, left, right, variable+"="+alternates)
	merged.labels = append(merged.labels, root)
	return merged, err
}

// deflaters are reused, since making one costs more than the merge.
var deflaters sync.Pool

// scratchCommit writes a commit as a loose object into a folder of its own.
func scratchCommit(objects, tree, parent string) (id string, err error) {
	body := "tree " + tree + "\n"
	if parent != "" {
		body += "parent " + parent + "\n"
	}
	body += fmt.Sprintf("author %[1]s <%[2]s> 0 +0000\ncommitter %[1]s <%[2]s> 0 +0000\n\nMerge\n", ownName, ownEmail)
	object := fmt.Appendf(nil, "commit %d\x00%s", len(body), body)
	sum := sha1.New()
	if len(tree) == 2*sha256.Size {
		sum = sha256.New()
	}
	sum.Write(object)
	id = hex.EncodeToString(sum.Sum(nil))

	var stored bytes.Buffer
	deflate, _ := deflaters.Get().(*zlib.Writer)
	if deflate == nil {
		deflate = zlib.NewWriter(nil)
	}
	defer deflaters.Put(deflate)
	deflate.Reset(&stored)
	_, err = deflate.Write(object)
	if err := errors.Join(err, deflate.Close(), os.MkdirAll(filepath.Join(objects, id[:2]), 0o700)); err != nil {
		return "", err
	}
	// Another merge may be reading the same commit, so it is never truncated.
	file, err := os.OpenFile(filepath.Join(objects, id[:2], id[2:]), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return "", err
	}
	_, err = file.Write(stored.Bytes())
	return id, errors.Join(err, file.Close())
}

// Merge merges two commits.
func (r *Repo) Merge(ctx context.Context, ours, theirs string) (Merged, error) {
	return r.merge(ctx, ours, theirs)
}

func (r *Repo) merge(ctx context.Context, ours, theirs string, env ...string) (Merged, error) {
	var out strings.Builder
	_, err := r.run(ctx, call{
		args: []string{"merge-tree", "--write-tree", "-z", "--name-only", "--end-of-options", ours, theirs}, stdout: &out, env: env,
		config: []string{"merge.conflictStyle=diff3", treesOnly},
	})
	// A conflict is an exit status of 1 with a tree; a failure has no tree.
	fields := strings.Split(out.String(), "\x00")
	if len(fields[0]) != len(ours) || ctx.Err() != nil {
		return Merged{}, cmp.Or(ctx.Err(), err)
	}
	merged := Merged{Tree: fields[0], labels: []string{ours, theirs}}
	if err == nil {
		return merged, nil
	}
	end := slices.Index(fields, "")
	merged.Conflicts = fields[1:end]
	for _, field := range fields[end:] {
		if strings.HasPrefix(field, "CONFLICT") && strings.HasSuffix(field, "\n") {
			merged.Messages += field
		}
	}
	if len(merged.Conflicts) == 0 {
		merged.Conflicts = []string{"."} // Such as a folder that was renamed two ways.
	}
	return merged, nil
}
