package workspace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/record"
)

const ownBranches = branches + "millrun"

// Delivery asks for a tree to be committed to a branch.
type Delivery struct {
	// Ref, under refs/millrun/, records the commit before any branch has it.
	Ref string
	// Branch is the wanted name, such as millrun/add-sub. Without one, only Ref holds the commit.
	Branch string
	// Tree and Parent are full object ids.
	Tree, Parent string
	Message      string
	// Merges is the second parent, if there is one.
	Merges string
	// Advance says that Branch is ours, and is to move on from Parent.
	Advance bool
}

// Delivered is where a [Delivery] went.
type Delivered struct{ Branch, Commit string }

// CheckDeliverable fails if a branch called millrun blocks every millrun/<name>.
func (r *Repo) CheckDeliverable(ctx context.Context) error {
	tips, err := r.tips(ctx, "", ownBranches)
	if err != nil {
		return err
	}
	return blocked(tips, "millrun/<name>")
}

func blocked(tips []tip, branch string) error {
	for _, t := range tips {
		if strings.HasPrefix(branches+branch, t.Name+"/") {
			name := strings.TrimPrefix(t.Name, branches)
			return agent.Errorf(record.InvalidInput, "the branch %q keeps git from making %s", name, branch).
				WithHint("rename it: git branch -m %s %s-old", name, name)
		}
	}
	return nil
}

// Deliver commits exactly d.Tree as the user, signed if their commits are, and
// puts it on d.Branch, or on d.Branch-2, -3… if that is taken. With d.Advance a
// branch counts as taken only if it has moved or is checked out. Repeating a
// delivery returns the same commit and branch.
func (r *Repo) Deliver(ctx context.Context, d Delivery) (Delivered, error) {
	if err := requireOwn(d.Ref); err != nil {
		return Delivered{}, err
	}
	if d.Branch == "" {
		commit, err := r.commitAsUser(ctx, d)
		return Delivered{Commit: commit}, err
	}
	tips, err := r.rivals(ctx, d)
	if err != nil {
		return Delivered{}, err
	}
	if err := blocked(tips, d.Branch); err != nil {
		return Delivered{}, err
	}
	intent := named(tips, d.Ref)
	commit := intent.Commit
	if intent.tree == d.Tree && intent.parent == d.Parent {
		if branch, err := r.deliveredTo(ctx, d, commit); branch != "" || err != nil {
			return Delivered{branch, commit}, err
		}
	} else if commit, err = r.commitAsUser(ctx, d); err != nil {
		return Delivered{}, err
	}

	for n := 1; ; n++ {
		branch := numbered(d.Branch, n)
		expected, free := r.available(tips, d, branch)
		if !free {
			continue
		}
		failure := r.moveBranch(ctx, branches+branch, commit, expected)
		if failure == nil {
			return Delivered{branch, commit}, nil
		}
		if tips, err = r.rivals(ctx, d); err != nil {
			return Delivered{}, err
		}
		if _, free := r.available(tips, d, branch); free && !exists(r.lockPath(branches+branch)) {
			return Delivered{}, failure
		}
	}
}

// moveBranch sets ref if it has the expected value, where "" means absent.
func (r *Repo) moveBranch(ctx context.Context, ref, commit, expected string) error {
	r.clearStaleLock(ref, commit)
	for {
		_, err := r.git(ctx, "update-ref", "--no-deref", "-m", "millrun: deliver", ref, commit, expected)
		// While git waited for the lock, it may have become plainly stale.
		if err == nil || !r.clearStaleLock(ref, commit) {
			return err
		}
	}
}

// rivals lists the intent ref and the branches that could be in the way, each
// with the worktree that has it checked out.
func (r *Repo) rivals(ctx context.Context, d Delivery) ([]tip, error) {
	top, _, _ := strings.Cut(d.Branch, "/")
	extra := ""
	if d.Advance {
		extra = "%(worktreepath)"
	}
	return r.tips(ctx, extra, d.Ref, branches+top, branches+top+"-*")
}

func numbered(branch string, n int) string {
	if n == 1 {
		return branch
	}
	return fmt.Sprintf("%s-%d", branch, n)
}

// available reports whether d may write branch, and the value that it must have.
func (r *Repo) available(tips []tip, d Delivery, branch string) (expected string, free bool) {
	ref := branches + branch
	if t := named(tips, ref); d.Advance && branch == d.Branch && t.Commit == d.Parent && t.extra == "" && !r.rebasing(ref) {
		return d.Parent, true
	}
	return "", !slices.ContainsFunc(tips, func(t tip) bool {
		return strings.EqualFold(t.Name, ref) || strings.HasPrefix(t.Name, ref+"/")
	})
}

// rebasing reports whether some worktree, detached for now, is rebasing ref.
func (r *Repo) rebasing(ref string) bool {
	dirs := []string{r.GitDir}
	linked, _ := os.ReadDir(filepath.Join(r.GitDir, "worktrees"))
	for _, entry := range linked {
		dirs = append(dirs, filepath.Join(r.GitDir, "worktrees", entry.Name()))
	}
	return slices.ContainsFunc(dirs, func(dir string) bool {
		return readLine(filepath.Join(dir, "rebase-merge", "head-name")) == ref || readLine(filepath.Join(dir, "rebase-apply", "head-name")) == ref
	})
}

// clearStaleLock removes a branch's lock if a crash left it, and reports whether
// it did. A lock that may be a live rival's stays, and its name counts as taken.
// Git fills a lock at once, but may then wait long for the disk.
func (r *Repo) clearStaleLock(ref, commit string) bool {
	lock := r.lockPath(ref)
	info, err := os.Lstat(lock)
	if err != nil {
		return false
	}
	age := time.Since(info.ModTime())
	stale := readLine(lock) == commit || info.Size() == 0 && age > time.Second || age > time.Minute
	return stale && os.Remove(lock) == nil
}

// deliveredTo returns the branch that got commit earlier, even if the user has
// since built on it, or "".
func (r *Repo) deliveredTo(ctx context.Context, d Delivery, commit string) (string, error) {
	tips, err := r.tips(ctx, "", "--contains="+commit, branches+d.Branch, branches+d.Branch+"-*")
	found := ""
	for _, t := range tips {
		branch := strings.TrimPrefix(t.Name, branches)
		n, _ := strconv.Atoi(strings.TrimPrefix(branch, d.Branch+"-"))
		if branch == numbered(d.Branch, max(n, 1)) && (found == "" || t.Commit == commit) {
			found = branch
		}
	}
	return found, err
}

func (r *Repo) commitAsUser(ctx context.Context, d Delivery) (string, error) {
	settings, err := r.config(ctx)
	if err != nil {
		return "", err
	}
	c := commitCall(d.Tree, d.Message, d.Parent, d.Merges)
	// GIT_AUTHOR_NAME and its like still win over these.
	if last(settings["user.name"]) == "" {
		c.config = append(c.config, "user.name="+ownName)
	}
	if last(settings["user.email"]) == "" && proc.Getenv(r.env, "EMAIL") == "" {
		c.config = append(c.config, "user.email="+ownEmail)
	}
	if !slices.Contains([]string{"", "false", "no", "off", "0"}, strings.ToLower(last(settings["commit.gpgsign"]))) {
		c.args = append(c.args, "--gpg-sign")
	}
	return r.commitUnder(ctx, d.Ref, c)
}
