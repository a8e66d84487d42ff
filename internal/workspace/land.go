package workspace

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// BranchOf returns the branch that ref names, or follows on a remote. It is
// empty for a tag, a commit or a detached HEAD.
func (r *Repo) BranchOf(ctx context.Context, ref string) string {
	// Reading the file saves a process, except with reftables, where it is a stand-in.
	full := strings.TrimPrefix(readLine(filepath.Join(r.checkoutDir, "HEAD")), "ref: ")
	if ref != "HEAD" || full == branches+".invalid" {
		full, _ = r.git(ctx, "rev-parse", "--symbolic-full-name", "--verify", "--end-of-options", ref) // Then it names no branch.
		full = strings.TrimSpace(full)
	}
	if branch, local := strings.CutPrefix(full, branches); local {
		return branch
	}
	if tracking, remote := strings.CutPrefix(full, "refs/remotes/"); remote {
		_, branch, _ := strings.Cut(tracking, "/")
		return branch
	}
	return ""
}

// Tip returns where a local branch is. It is zero if there is no such branch.
func (r *Repo) Tip(ctx context.Context, branch string) (Revision, error) {
	tips, err := r.tips(ctx, "", branches+branch)
	found := named(tips, branches+branch)
	return Revision{Commit: found.Commit, Tree: found.tree}, err
}

// Landing moves one of the user's branches, and any checkout of it, between two commits.
type Landing struct {
	Repo   *Repo
	Branch string
	// From is a commit. So is To, except that [Landing.Check] also takes a tree.
	From, To string
}

// LandAll makes every landing, or none. Each branch is locked at its From before
// any file changes; if one is no longer there the error is [record.TargetMoved].
// After a crash, the files that are already in place count as no edit.
func LandAll(ctx context.Context, landings []Landing) error {
	then := func() error { return updateCheckouts(ctx, landings) }
	for _, landing := range landings {
		inner := then
		then = func() error { return landing.moveAfter(ctx, inner) }
	}
	return then()
}

// moveAfter holds the branch's lock while it calls do, and moves the branch if
// that succeeds. Should this process die, git lets go and moves nothing.
func (l Landing) moveAfter(ctx context.Context, do func() error) error {
	ref := branches + l.Branch
	input, commands, err := os.Pipe()
	if err != nil {
		return err
	}
	defer input.Close()
	replies, output := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		_, err := l.Repo.run(ctx, call{args: []string{"update-ref", "-m", "millrun: merge", "--stdin"}, input: input, stdout: output})
		output.Close()
		ended <- err
	}()

	fmt.Fprintf(commands, "start\nupdate %s %s %s\nprepare\n", ref, l.To, l.From)
	locked := false
	for lines := bufio.NewScanner(replies); !locked && lines.Scan(); {
		locked = lines.Text() == "prepare: ok"
	}
	if locked {
		if err = do(); err == nil {
			fmt.Fprintln(commands, "commit")
		}
	}
	commands.Close()
	_, _ = io.Copy(io.Discard, replies) // Git's exit status says the same.
	if err = errors.Join(err, <-ended); locked {
		return err
	}
	if now, tipErr := l.Repo.Tip(ctx, l.Branch); tipErr == nil && now.Commit != l.From {
		return agent.Errorf(record.TargetMoved, "%s moved while the merge was being prepared, and was left as it is", l.Branch).WithHint("deliver again")
	}
	return err
}

func updateCheckouts(ctx context.Context, landings []Landing) error {
	var all []checkout
	for _, landing := range landings {
		checkouts, err := landing.freeCheckouts(ctx)
		if err != nil {
			return err
		}
		all = append(all, checkouts...)
	}
	for _, c := range all {
		if err := c.rehearse(ctx); err != nil {
			return err
		}
	}
	for i, c := range all {
		if _, err := c.git(ctx, "read-tree", "-m", "-u", c.From, c.To); err != nil {
			for _, done := range all[:i] {
				_, undoErr := done.git(ctx, "read-tree", "-m", "-u", done.To, done.From)
				err = errors.Join(err, undoErr)
			}
			return err
		}
	}
	return nil
}
