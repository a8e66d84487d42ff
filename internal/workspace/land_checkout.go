package workspace

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

// checkout is one of the user's worktrees that is on a landing's branch.
type checkout struct {
	Landing
	dir string
}

func (c checkout) git(ctx context.Context, args ...string) (string, error) {
	return c.Repo.run(ctx, call{args: args, dir: c.dir})
}

// Check fails with [record.CheckoutInTheWay] if the landing would touch
// uncommitted work. It changes nothing.
func (l Landing) Check(ctx context.Context) error {
	_, err := l.freeCheckouts(ctx)
	return err
}

// freeCheckouts returns the branch's checkouts, provided that all can follow it.
func (l Landing) freeCheckouts(ctx context.Context) (checkouts []checkout, err error) {
	if l.Repo.rebasing(branches + l.Branch) {
		return nil, agent.Errorf(record.CheckoutInTheWay, "%s is being rebased", l.Branch).WithHint("finish or abort that, and deliver again")
	}
	list, err := l.Repo.git(ctx, "worktree", "list", "--porcelain", "-z")
	if err != nil {
		return nil, err
	}
	c := checkout{Landing: l}
	for _, field := range splitZ(list) {
		if dir, opens := strings.CutPrefix(field, "worktree "); opens {
			// With its git folder apart, the main checkout is listed by that folder.
			if c.dir = filepath.Clean(dir); c.dir == l.Repo.checkoutDir {
				c.dir = l.Repo.Root
			}
		}
		if field == "branch "+branches+l.Branch && isDir(c.dir) {
			if err := c.requireFree(ctx); err != nil {
				return nil, err
			}
			checkouts = append(checkouts, c)
		}
	}
	return checkouts, nil
}

func (c checkout) requireFree(ctx context.Context) error {
	gitDir, err := c.git(ctx, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return err
	}
	for _, sign := range []string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-apply"} {
		if exists(filepath.Join(strings.TrimSpace(gitDir), sign)) {
			return agent.Errorf(record.CheckoutInTheWay, "a merge, cherry-pick, revert or am is under way in %s", c.dir).WithHint("finish or abort that, and deliver again")
		}
	}
	paths, err := c.atRisk(ctx)
	if err != nil || len(paths) == 0 {
		return err
	}
	slices.Sort(paths)
	return c.inTheWay(strings.Join(slices.Compact(paths), ", "))
}

func (c checkout) inTheWay(what string) error {
	return agent.Errorf(record.CheckoutInTheWay, "merging into %s would overwrite uncommitted work in %s: %s", c.Branch, c.dir, text.Cut(what, 2000)).
		WithHint("commit, stash or move it, and deliver again")
}

// atRisk lists the uncommitted files that the landing would overwrite or remove.
// Git would refuse most of them itself, but only one at a time, and never an ignored one.
func (c checkout) atRisk(ctx context.Context) (paths []string, err error) {
	var lists [3][]string
	for i, args := range [][]string{
		{"diff-tree", "-r", "-z", "--no-renames", "--name-status", c.From, c.To},
		{"diff-index", "--cached", "-z", "--no-renames", "--name-only", c.To, "--"},
		{"status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=dirty"},
	} {
		out, err := c.git(ctx, args...)
		if err != nil {
			return nil, err
		}
		lists[i] = splitZ(out)
	}
	incoming, pending := map[string]string{}, setOf(lists[1])
	for pair := range slices.Chunk(lists[0], 2) {
		incoming[pair[1]] = pair[0]
	}
	for _, entry := range lists[2] {
		if name, unstaged := entry[len("XY "):], entry[1] != ' '; incoming[name] != "" && (unstaged || pending[name]) {
			paths = append(paths, name)
		}
	}
	for name, status := range incoming {
		if status == "A" && pending[name] {
			paths = append(paths, slices.DeleteFunc(c.occupants(name), func(found string) bool { return incoming[found] == "D" })...)
		}
	}
	return paths, nil
}

// occupants lists the files that stand where a new one, or one of its folders, must go.
func (c checkout) occupants(name string) (found []string) {
	for at := name; at != "."; at = path.Dir(at) {
		if info, err := os.Lstat(filepath.Join(c.dir, at)); err == nil && !info.IsDir() {
			found = []string{at}
		}
	}
	if root := filepath.Join(c.dir, name); found == nil && isDir(root) {
		_ = filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.IsDir() {
				found = append(found, name+filepath.ToSlash(strings.TrimPrefix(file, root)))
			}
			return nil
		})
	}
	return found
}

// rehearse lets git raise its own objections, as to an edit that status is told to overlook.
func (c checkout) rehearse(ctx context.Context) error {
	// Without this, a file that was only touched counts as edited.
	if _, err := c.git(ctx, "update-index", "-q", "--ignore-submodules", "--refresh"); err != nil {
		return agent.Errorf(record.CheckoutInTheWay, "the index of %s is locked or has conflicts: %v", c.dir, err).WithHint("`git status` there says more")
	}
	if _, err := c.git(ctx, "read-tree", "--dry-run", "-m", "-u", c.From, c.To); err != nil {
		return c.inTheWay(agent.AsError(err, record.GitFailed).Message)
	}
	return nil
}
