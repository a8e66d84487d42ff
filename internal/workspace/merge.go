package workspace

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

// Commit makes a commit whose id depends only on its arguments, so that work
// which is repeated after a crash arrives at the same commits. No ref holds it.
func (r *Repo) Commit(ctx context.Context, tree, message string, parents ...string) (Revision, error) {
	c := commitCall(tree, message, parents...)
	for _, role := range []string{"GIT_AUTHOR_", "GIT_COMMITTER_"} {
		// Git walks history newest first, so these must not be older than any base.
		c.env = append(c.env, role+"NAME="+ownName, role+"EMAIL="+ownEmail, role+"DATE=@4000000000 +0000")
	}
	commit, err := r.run(ctx, c)
	return Revision{Commit: strings.TrimSpace(commit), Tree: tree}, err
}

// Point makes ref, a name under refs/millrun/, hold commit.
func (r *Repo) Point(ctx context.Context, ref, commit string) error {
	if err := requireOwn(ref); err != nil {
		return err
	}
	r.unlock(ref)
	_, err := r.git(ctx, "update-ref", "--no-deref", ref, commit)
	return err
}

// Merged is the result of a merge that touched no worktree.
type Merged struct {
	// Tree has conflict markers in the files of Conflicts that are text.
	Tree      string
	Conflicts []string
	// Messages are git's words on the conflicts.
	Messages string
}

// Merge merges two commits.
func (r *Repo) Merge(ctx context.Context, ours, theirs string) (Merged, error) {
	var out strings.Builder
	_, err := r.run(ctx, call{
		args: []string{"merge-tree", "--write-tree", "-z", "--name-only", "--end-of-options", ours, theirs}, stdout: &out,
		config: []string{"merge.conflictStyle=diff3"},
	})
	// A conflict is an exit status of 1 with a tree; a failure has no tree.
	fields := strings.Split(out.String(), "\x00")
	if len(fields[0]) != len(ours) || ctx.Err() != nil {
		return Merged{}, cmp.Or(ctx.Err(), err)
	}
	merged := Merged{Tree: fields[0]}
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
