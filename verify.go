package millrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/check"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/evidence"
	"github.com/millrun/millrun/internal/guard"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// VerifyOptions configures [Runtime.Verify].
type VerifyOptions struct {
	// Dir is any folder of any clone; the current directory by default.
	Dir string
	// Rerun runs the checks again, on a clean copy of the commit, inside the
	// write boundary. The commands come from the commit, so trust it that far.
	Rerun bool
	// Checks, with Rerun, are run in place of those that the receipt names.
	Checks []string
}

// Verification says whether a commit is what its receipt describes.
type Verification struct {
	Commit string `json:"commit"`
	Tree   string `json:"tree"`
	// OK says that there is no problem.
	OK bool `json:"ok"`
	// Describes says that the receipt is about this commit's tree and history.
	Describes bool     `json:"describes"`
	Problems  []string `json:"problems"`
	// Receipt is nil if the commit carries none that can be read.
	Receipt *record.Evidence `json:"receipt"`
	// Rerun is what the checks did just now.
	Rerun []record.CheckResult `json:"rerun,omitempty"`
}

// Verify holds a commit to the receipt in its message. It needs no record of the
// run, so it works in any clone. A commit that fails is not an error: see
// [Verification.OK]. A nil opts means the defaults.
//
// Anyone who can write a commit can write a receipt. Only a rerun, or the
// commit's signature, shows more than that the two agree.
func (r *Runtime) Verify(ctx context.Context, ref string, opts *VerifyOptions) (*Verification, error) {
	opts = cmp.Or(opts, &VerifyOptions{})
	if err := (&config.Project{Checks: opts.Checks}).Validate(); err != nil {
		return nil, err
	}
	if opts.Checks != nil && !opts.Rerun {
		return nil, agent.Errorf(record.InvalidInput, "--check goes with --rerun")
	}
	repo, err := r.repository(ctx, opts.Dir)
	if err != nil {
		return nil, err
	}
	revision, err := repo.Resolve(ctx, ref)
	if err != nil {
		return nil, err
	}
	message, err := repo.Message(ctx, revision.Commit)
	if err != nil {
		return nil, err
	}

	v := &Verification{Commit: revision.Commit, Tree: revision.Tree, Problems: []string{}}
	objectf := func(format string, args ...any) { v.Problems = append(v.Problems, fmt.Sprintf(format, args...)) }
	v.Receipt, err = evidence.Read(message)
	switch receipt := v.Receipt; {
	case err != nil:
		objectf("%v", err)
		return v, nil
	case receipt.Tree != revision.Tree || receipt.Review != nil && receipt.Review.Tree != revision.Tree:
		objectf("its tree is %.12s, but the receipt is for %.12s: it has been amended, rebased or cherry-picked", revision.Tree, receipt.Tree)
	case !repo.Shallow() && !repo.Descends(ctx, revision.Commit, receipt.Base):
		objectf("it does not come after %.12s, the base that the receipt names", receipt.Base)
	default:
		v.Describes = true
	}
	if !v.Receipt.Verified || !(&record.Receipt{Checks: v.Receipt.Checks}).Green() {
		objectf("the receipt says that the tree was not verified")
	}
	if opts.Rerun {
		if v.Rerun, err = r.rerun(ctx, repo, revision, v.Receipt, opts.Checks); err != nil {
			return nil, err
		}
		if !(&record.Receipt{Checks: v.Rerun}).Green() {
			objectf("the checks do not pass now")
		}
	}
	v.OK = len(v.Problems) == 0
	return v, nil
}

// rerun sets a commit up in a worktree of its own, and runs checks there.
func (r *Runtime) rerun(ctx context.Context, repo *workspace.Repo, revision workspace.Revision, receipt *record.Evidence, checks []string) (results []record.CheckResult, err error) {
	agents, err := r.roster()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(r.options.Home, "verify-")
	if err != nil {
		return nil, err
	}
	room := repo.Worktree(filepath.Join(dir, "clean"))
	defer func() { err = errors.Join(err, room.Remove(context.WithoutCancel(ctx)), os.RemoveAll(dir)) }()
	if _, err := room.Ensure(ctx, revision.Commit, revision.Tree); err != nil {
		return nil, err
	}
	files, err := repo.Files(ctx, revision.Tree)
	if err != nil {
		return nil, err
	}
	_, err = room.FillSubmodules(ctx, files)
	// Another clone, such as a CI job's, may well lack the files that were copied.
	present := slices.DeleteFunc(slices.Clone(receipt.Copy), func(pattern string) bool { return repo.CheckCopy([]string{pattern}) != nil })
	if err := errors.Join(err, room.CopyIn(ctx, present)); err != nil {
		return nil, err
	}

	runner := &check.Runner{
		Dir: room.Path, Env: check.Relocate(r.options.Env, repo.Root, room.Path),
		Boundary: &proc.Boundary{Writable: append([]string{room.Path}, agents.User.Sandbox.Writable...), Protected: []string{r.options.Home, repo.Root, repo.GitDir}},
	}
	for _, command := range receipt.Setup {
		if result, err := runner.Run(ctx, command); err != nil || result.Status != record.CheckPassed {
			return []record.CheckResult{result}, err
		}
	}
	if checks == nil {
		for _, earlier := range receipt.Checks {
			checks = append(checks, earlier.Command)
		}
	}
	for _, command := range checks {
		report, err := runner.Check(ctx, command)
		if err != nil {
			return nil, err
		}
		results = append(results, guard.Summarise(report))
	}
	return results, nil
}
