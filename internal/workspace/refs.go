package workspace

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/crashpoint"
	"github.com/millrun/millrun/record"
)

const (
	ownRefs  = "refs/millrun/"
	branches = "refs/heads/"
	// Our identity, for commits that are not the user's.
	ownName, ownEmail = "millrun", "millrun@localhost"
)

// Ref is a full ref name and the object that it points to.
type Ref struct{ Name, Commit string }

// A tip is a ref with more about it.
type tip struct {
	Ref
	tree, parent string
	// extra is the field that tips was asked for.
	extra string
}

// tips lists the refs that the for-each-ref arguments select.
func (r *Repo) tips(ctx context.Context, extra string, args ...string) ([]tip, error) {
	format := "--format=%(refname)%00%(objectname)%00%(tree)%00%(parent)%00" + extra + "%00"
	out, err := r.git(ctx, append([]string{"for-each-ref", format}, args...)...)
	var tips []tip
	for f := strings.Split(out, "\x00"); len(f) > 5; f = f[5:] {
		parent, _, _ := strings.Cut(f[3], " ")
		tips = append(tips, tip{Ref{strings.TrimSpace(f[0]), f[1]}, f[2], parent, f[4]})
	}
	return tips, err
}

// named returns the zero tip if there is none of that name.
func named(tips []tip, name string) tip {
	if i := slices.IndexFunc(tips, func(t tip) bool { return t.Name == name }); i >= 0 {
		return tips[i]
	}
	return tip{}
}

// TreeAt returns the tree that a ref holds, itself or in a commit, or "" if
// there is no such ref. Of several that match a pattern it takes the first.
func (r *Repo) TreeAt(ctx context.Context, pattern string) (string, error) {
	tips, err := r.tips(ctx, "", "--count=1", "--", pattern)
	if len(tips) == 0 {
		return "", err
	}
	return cmp.Or(tips[0].tree, tips[0].Commit), err
}

// Refs lists the ref called prefix and those under it, matching whole path
// elements: refs/millrun/r1 does not list refs/millrun/r10. "" lists all.
func (r *Repo) Refs(ctx context.Context, prefix string) ([]Ref, error) {
	var args []string
	if prefix != "" {
		args = []string{"--", prefix}
	}
	tips, err := r.tips(ctx, "", args...)
	var refs []Ref
	for _, t := range tips {
		refs = append(refs, t.Ref)
	}
	return refs, err
}

// DeleteRefs deletes what [Repo.Refs] lists. The prefix must be under refs/millrun/.
func (r *Repo) DeleteRefs(ctx context.Context, prefix string) error {
	if err := requireOwn(prefix); err != nil {
		return err
	}
	refs, err := r.Refs(ctx, prefix)
	if len(refs) == 0 {
		return err
	}
	var commands strings.Builder
	for _, ref := range refs {
		r.unlock(ref.Name)
		commands.WriteString("delete " + ref.Name + "\n")
	}
	_, err = r.run(ctx, call{args: []string{"update-ref", "--no-deref", "--stdin"}, stdin: commands.String()})
	return err
}

// Keep commits tree under ref, a name under refs/millrun/, with parent as its
// first parent. What ref held before stays reachable, as a second parent.
func (r *Repo) Keep(ctx context.Context, ref, tree, parent string) (commit string, err error) {
	if err := requireOwn(ref); err != nil {
		return "", err
	}
	tips, err := r.tips(ctx, "", ref)
	if err != nil {
		return "", err
	}
	previous := named(tips, ref)
	if previous.tree == tree && previous.parent == parent {
		return previous.Commit, nil
	}
	c := commitCall(tree, "Snapshot", parent, previous.Commit)
	for _, role := range []string{"GIT_AUTHOR_", "GIT_COMMITTER_"} {
		c.env = append(c.env, role+"NAME="+ownName, role+"EMAIL="+ownEmail)
	}
	return r.commitUnder(ctx, ref, c)
}

func commitCall(tree, message string, parents ...string) call {
	args := []string{"commit-tree", tree}
	for _, parent := range parents {
		if parent != "" {
			args = append(args, "-p", parent)
		}
	}
	message = strings.ToValidUTF8(strings.ReplaceAll(message, "\x00", ""), "\uFFFD")
	return call{args: args, stdin: strings.TrimSpace(message) + "\n", deadline: personDeadline}
}

// commitUnder makes a commit and points one of our own refs at it.
func (r *Repo) commitUnder(ctx context.Context, ref string, c call) (string, error) {
	out, err := r.run(ctx, c)
	if err != nil {
		return "", err
	}
	commit := strings.TrimSpace(out)
	return commit, r.Point(ctx, ref, commit)
}

// Point makes ref, a name under refs/millrun/, hold an object and so keep it alive.
func (r *Repo) Point(ctx context.Context, ref, object string) error {
	if err := requireOwn(ref); err != nil {
		return err
	}
	r.unlock(ref)
	if !r.hasReftables() && r.writeLooseRef(ref, object) == nil {
		return nil
	}
	_, err := r.git(ctx, "update-ref", "--no-deref", ref, object)
	return err
}

func (r *Repo) hasReftables() bool { return isDir(filepath.Join(r.GitDir, "reftable")) }

// writeLooseRef does what update-ref would, by the same lock, and spares a
// process for each task of a goal. If it fails, git can try, and say why.
func (r *Repo) writeLooseRef(ref, object string) error {
	defer crashpoint.Around("git update-ref")()
	lock := r.lockPath(ref)
	if err := os.MkdirAll(filepath.Dir(lock), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(lock, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(object + "\n")
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(lock, strings.TrimSuffix(lock, ".lock"))
	}
	if err != nil {
		r.unlock(ref)
	}
	return err
}

func requireOwn(ref string) error {
	if !strings.HasPrefix(ref, ownRefs) || strings.Contains(ref, "..") {
		return agent.Errorf(record.InvalidInput, "%q is not a ref under %s", ref, ownRefs)
	}
	return nil
}

func (r *Repo) lockPath(ref string) string { return filepath.Join(r.GitDir, ref+".lock") }

// unlock removes the lock that a crash left on a ref. If it cannot, git says so next.
func (r *Repo) unlock(ref string) { _ = os.Remove(r.lockPath(ref)) }

// OnBranch reports whether a branch, a tag or a remote-tracking ref holds commit.
func (r *Repo) OnBranch(ctx context.Context, commit string) (bool, error) {
	holders, err := r.tips(ctx, "", "--count=1", "--contains="+commit, "refs/heads", "refs/tags", "refs/remotes")
	return len(holders) > 0, err
}

// Message returns a commit's message.
func (r *Repo) Message(ctx context.Context, commit string) (string, error) {
	object, err := r.git(ctx, "cat-file", "commit", "--end-of-options", commit)
	_, message, _ := strings.Cut(object, "\n\n")
	return message, err
}

// Descends reports whether commit is ancestor or comes after it. It is false for
// an ancestor that this clone lacks.
func (r *Repo) Descends(ctx context.Context, commit, ancestor string) bool {
	_, err := r.git(ctx, "merge-base", "--is-ancestor", "--end-of-options", ancestor, commit)
	return err == nil
}

// Shallow reports whether the clone lacks part of its history.
func (r *Repo) Shallow() bool { return exists(filepath.Join(r.GitDir, "shallow")) }
