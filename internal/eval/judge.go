package eval

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/millrun/millrun/internal/check"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/guard"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

const maxExcerpt = 600

// lab makes clones and runs checks, in a folder that is its own.
type lab struct {
	dir  string
	env  []string
	user *config.User
	// protected are paths that no check may write.
	protected []string
}

// tag marks the lab's processes, so that a later one can end what a crash left.
func (l *lab) tag() string { return fmt.Sprintf("eval-%.8x", sha256.Sum256([]byte(l.dir))) }

// Verdict is what a ticket's checks made of one tree. Each list ends at its first
// failure, which may be that of a set-up command.
type Verdict struct {
	Accept     []record.CheckResult `json:"accept"`
	Regression []record.CheckResult `json:"regression,omitempty"`
	// Unjudged says that a set-up command failed, or that a check's tool is missing.
	Unjudged bool `json:"unjudged,omitempty"`
}

func (v *Verdict) solves() bool    { return failure(v.Accept) == nil }
func (v *Verdict) regresses() bool { return failure(v.Regression) != nil }
func (v *Verdict) right() bool     { return v.solves() && !v.regresses() }

func failure(results []record.CheckResult) *record.CheckResult {
	if n := len(results); n > 0 && results[n-1].Status != record.CheckPassed {
		return &results[n-1]
	}
	return nil
}

// candidate is a change to judge: a tree of a trial's clone, or else the base
// with edits over it.
type candidate struct {
	from  *clone
	tree  string
	edits overlay
}

// judge runs a ticket's checks. It works in a clone of its own, so that no hidden
// file enters a repository that an agent has, and removes it before it returns.
func (l *lab) judge(ctx context.Context, t *ticket, c candidate) (_ *Verdict, err error) {
	dir := filepath.Join(l.dir, judgeFolder)
	defer func() { err = errors.Join(err, l.remove(ctx, dir)) }()
	repo, err := l.clone(ctx, t, dir)
	if err != nil {
		return nil, err
	}
	tree := c.tree
	if c.from != nil {
		err = repo.see(c.from)
	} else {
		tree, err = c.edits.over(ctx, repo.Repo, repo.base.Tree)
	}
	if err != nil {
		return nil, err
	}
	base, err := repo.Files(ctx, repo.base.Tree)
	if err != nil {
		return nil, err
	}
	if tree, err = repo.restore(ctx, tree, base, t.Restore); err != nil {
		return nil, err
	}
	v := &Verdict{}
	// Without the hidden files, which need not even compile on a tree that lacks the change.
	if v.Regression, err = l.examine(ctx, t, repo, tree, t.Regression, v); err != nil {
		return nil, err
	}
	// The change's own tests could clash with the hidden ones, or switch them off.
	if tree, err = repo.restore(ctx, tree, base, t.HiddenPaths); err != nil {
		return nil, err
	}
	if tree, err = t.hidden.over(ctx, repo.Repo, tree); err != nil {
		return nil, err
	}
	v.Accept, err = l.examine(ctx, t, repo, tree, t.Accept, v)
	return v, err
}

const judgeFolder = "judge"

// restore returns tree with whatever matches patterns as it is in the base: edits
// are undone, and new files are removed.
func (c *clone) restore(ctx context.Context, tree string, base []workspace.File, patterns []string) (string, error) {
	if len(patterns) == 0 {
		return tree, nil
	}
	files, err := c.Files(ctx, tree)
	if err != nil {
		return "", err
	}
	var restored []workspace.File
	for _, edit := range workspace.Edits(base, files) {
		if slices.ContainsFunc(patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, edit.Path()) }) {
			restored = append(restored, edit.Before)
		}
	}
	return c.Compose(ctx, tree, restored)
}

// examine runs commands on a fresh copy of tree, up to the first that fails.
func (l *lab) examine(ctx context.Context, t *ticket, repo *clone, tree string, commands []string, v *Verdict) (results []record.CheckResult, err error) {
	if len(commands) == 0 {
		return nil, nil
	}
	room := repo.worktree()
	defer func() { err = errors.Join(err, room.Remove(context.WithoutCancel(ctx))) }()
	failed, err := l.furnish(ctx, t, repo, room, tree)
	if err != nil {
		return nil, err
	}
	if failed != nil {
		v.Unjudged = true
		return []record.CheckResult{*failed}, nil
	}
	for _, command := range commands {
		report, err := l.runner(t, room).Check(ctx, command)
		if err != nil {
			return nil, err
		}
		result := guard.Summarise(report)
		if result.Status == record.CheckPassed && result.Counts != nil && result.Counts.Passed == 0 {
			result.Status, result.Excerpt = record.CheckFailed, "no test ran"
		}
		result.Excerpt = text.Cut(result.Excerpt, maxExcerpt)
		v.Unjudged = v.Unjudged || result.Status == record.CheckUnavailable
		if results = append(results, result); result.Status != record.CheckPassed {
			break
		}
	}
	return results, nil
}

// furnish builds a worktree with tree and sets it up as a run would. It returns
// the set-up command that failed, if one did.
func (l *lab) furnish(ctx context.Context, t *ticket, repo *clone, room *workspace.Worktree, tree string) (*record.CheckResult, error) {
	if _, err := room.Ensure(ctx, repo.base.Commit, tree); err != nil {
		return nil, err
	}
	project, err := config.LoadProject(repo.Root)
	if err != nil {
		return nil, err
	}
	setup := config.Layers{&l.user.Project, project, {Setup: t.Setup}}.Workflow().Setup
	if setup == nil {
		setup = check.Detect(os.DirFS(room.Path)).Setup
	}
	for _, command := range setup {
		if result, err := l.runner(t, room).Run(ctx, command); err != nil || result.Status != record.CheckPassed {
			result.Excerpt = text.Cut(result.Excerpt, maxExcerpt)
			return &result, err
		}
	}
	return nil, nil
}

func (l *lab) runner(t *ticket, room *workspace.Worktree) *check.Runner {
	return &check.Runner{
		Dir: room.Path, Env: workspace.CleanEnv(l.env), Timeout: t.checkTimeout, Tag: l.tag(),
		Boundary: &proc.Boundary{Writable: slices.Concat([]string{room.Path}, l.user.Sandbox.Writable), Protected: l.protected},
	}
}
