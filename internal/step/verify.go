package step

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/millrun/millrun/internal/check"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/guard"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// baseline learns what the checks do on the base, and leaves the clean room
// with its dependencies installed.
func (w *work) baseline(ctx context.Context) error {
	l := w.openLab()
	defer l.close()
	base := w.State.Base.Tree
	reports := l.remembered(base)
	var err error
	if reports != nil {
		_, err = w.enterCleanRoom(ctx, base)
	} else {
		reports, err = l.Recall(ctx, base)
	}
	if err != nil {
		return err
	}
	// This is said only once, since the ticket may be to add the tool.
	if missing := missingTool(reports); missing != nil && w.Attempt == 1 && w.State.Settings.ChecksFrom != record.Proposed {
		missing.Hint += "; if the change itself brings the tool, just resume"
		return missing
	}
	var red []string
	for _, report := range reports {
		if guard.Summarise(report).Status != record.CheckPassed {
			red = append(red, report.Command)
		}
	}
	if w.outcome.Summary = "the checks pass on the base"; len(red) > 0 {
		w.outcome.Summary = "already failing on the base: " + strings.Join(red, "; ")
	}
	return nil
}

// verify runs every check on the candidate, in the clean room, and has the guard
// judge what they say.
func (w *work) verify(ctx context.Context) error {
	l := w.openLab()
	defer l.close()
	checked, err := l.settle(ctx)
	if err != nil {
		return err
	}
	if missing := missingTool(checked.reports); missing != nil {
		return missing
	}
	change, err := w.readChange(ctx, checked.tree)
	if err != nil {
		return err
	}
	verdict, err := guard.Examine(ctx, change, l, checked.reports)
	if err != nil {
		return err
	}
	// Nobody is blamed on the word of an old baseline.
	if len(verdict.Findings) > 0 || slices.ContainsFunc(verdict.Checks, record.CheckResult.Blamed) {
		changed, err := l.rebaseline(ctx)
		if changed {
			verdict, err = guard.Examine(ctx, change, l, checked.reports)
		}
		if err != nil {
			return err
		}
	}
	w.outcome.Findings = slices.Concat(verdict.Findings, change.Leaks(w.Roster.Env))
	if len(checked.unstable) > 0 {
		w.outcome.Findings = append(w.outcome.Findings, change.Finding(record.Finding{
			Kind: record.FindingUnstable, Paths: checked.unstable,
			Message: "the checks rewrite tracked files differently each time, so what they passed is not what would be delivered: " + strings.Join(checked.unstable, ", "),
		}))
	}
	w.outcome.Receipt = &record.Receipt{
		Tree: checked.tree, Toolchain: l.toolchain, Checks: verdict.Checks, NewTests: verdict.NewTests, Judges: verdict.Judges, IssuedAt: time.Now(),
	}
	// A merged tree has no worktree to take up what the checks rewrote.
	if checked.tree == w.State.Tree || w.Step == flow.Land {
		return nil
	}
	return w.adopt(ctx, checked.tree)
}

func (w *work) readChange(ctx context.Context, tree string) (*guard.Change, error) {
	s := w.State
	subject := guard.Subject{Repo: w.Repo, Base: s.Base.Tree, Candidate: tree, Checks: s.Checks(), Ticket: w.Prompt, Plan: cmp.Or(s.Plan, &record.Plan{})}
	var err error
	if subject.BaseFiles, err = w.files(ctx, s.Base.Tree); err != nil {
		return nil, err
	}
	if subject.Files, err = w.files(ctx, tree); err != nil {
		return nil, err
	}
	return guard.Read(ctx, subject)
}

// settled is a tree and what the checks said about it.
type settled struct {
	tree    string
	reports []check.Report
	// unstable are the files that the checks never stop rewriting.
	unstable []string
}

// settle runs the checks on the candidate. If they rewrite tracked files, as a
// formatter or a generator does, their output is checked in turn, and takes the
// candidate's place if they then leave it alone.
func (l *lab) settle(ctx context.Context) (settled, error) {
	own := settled{tree: l.State.Tree}
	rewrites, err := l.runAndCompare(ctx, &own)
	if err != nil || len(rewrites) == 0 {
		return own, err
	}
	var output settled
	if output.tree, err = l.Repo.Compose(ctx, own.tree, rewrites); err != nil {
		return own, err
	}
	if err := l.refuseLeaks(ctx, output.tree); err != nil {
		return own, err
	}
	again, err := l.runAndCompare(ctx, &output)
	if err != nil {
		return own, err
	}
	if len(again) == 0 {
		l.notice(fmt.Sprintf("the checks rewrote %s; that output was adopted and checked again", strings.Join(pathsOf(rewrites), ", ")))
		return output, nil
	}

	// A project whose checks always scribble on a tracked log is not the change's fault.
	habitual, err := l.runAndCompare(ctx, &settled{tree: l.State.Base.Tree})
	own.unstable = slices.DeleteFunc(pathsOf(rewrites), func(path string) bool { return slices.Contains(pathsOf(habitual), path) })
	if len(own.unstable) == 0 {
		l.notice("the checks rewrite " + strings.Join(pathsOf(rewrites), ", ") + " on every run, on the base too; that output is not delivered")
	}
	return own, err
}

// runAndCompare fills in a tree's reports, and returns its files that the checks changed.
func (l *lab) runAndCompare(ctx context.Context, subject *settled) (rewrites []workspace.File, err error) {
	if subject.reports, err = l.Run(ctx, subject.tree); err != nil {
		return nil, err
	}
	return l.cleanRoom().Rewritten(ctx, subject.tree)
}

func pathsOf(files []workspace.File) []string {
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i] = file.Path
	}
	return paths
}

// adopt makes the checks' own output the candidate.
func (w *work) adopt(ctx context.Context, tree string) error {
	if _, err := w.keep(ctx, "snapshot", tree); err != nil {
		return err
	}
	// A person may have been editing the worktree meanwhile.
	current, err := w.worktree().Snapshot(ctx)
	if err != nil {
		return err
	}
	if _, err := w.rollBack(ctx, current, tree); err != nil {
		return err
	}
	return w.propose(ctx, tree)
}
