package step

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/evidence"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// landing is one repository's part in a local merge.
type landing struct {
	*work

	into   string
	target workspace.Revision
	// tree is what the target is to hold. commit has that tree, or is empty until a
	// merge commit has been made. It is the target's own if there is nothing to do.
	tree, commit string
}

func (l *landing) moves() bool { return l.commit != l.target.Commit }

func (l *landing) move(to string) workspace.Landing {
	return workspace.Landing{Repo: l.Repo, Branch: l.into, From: l.target.Commit, To: to}
}

func (w *work) mergeRef() string { return refPrefix(w.State) + "/landing" }

// labelled says which repository a message is about, if there are several.
func (w *work) labelled(message string) string {
	if w.State.PartID == "" {
		return message
	}
	return flow.Label(w.State.PartID, message)
}

// Target returns the branch that a run, or one of its parts, is delivered into.
func Target(s *flow.State, asked string) (string, error) {
	if into := cmp.Or(asked, s.Base.Branch); into != "" {
		return into, nil
	}
	return "", agent.Errorf(record.InvalidInput, "the base in %s (%s) is not a branch", s.Dir, s.Base.Ref).WithHint("name the branch to deliver into with --into")
}

// noticeMovedBranch says so if the run's branch is no longer the commit being delivered.
func (w *work) noticeMovedBranch(ctx context.Context) error {
	for _, part := range w.parts() {
		s := part.State
		tip, err := part.Repo.Tip(ctx, s.Branch)
		if err != nil {
			return err
		}
		if tip.Commit != s.Commit && tip.Commit != "" {
			w.notice(part.labelled(fmt.Sprintf("%s was moved by hand, to %.12s: what is delivered is the run's own commit, %.12s", s.Branch, tip.Commit, s.Commit)))
		}
	}
	return nil
}

// land merges the run's commit into a local branch, in every repository or in none.
func (w *work) land(ctx context.Context) error {
	const tries = 3
	if err := w.noticeMovedBranch(ctx); err != nil {
		return err
	}
	for try := 1; ; try++ {
		if err := w.landOnce(ctx); !errors.Is(err, record.TargetMoved) || try == tries {
			return err
		}
	}
}

func (w *work) landOnce(ctx context.Context) error {
	var landings []*landing
	for _, part := range w.parts() {
		l, err := w.planLanding(ctx, part)
		if err != nil {
			return err
		}
		landings = append(landings, l)
	}
	// One repository may be built against another, so a difference in any is checked in all.
	unproven := slices.ContainsFunc(landings, func(l *landing) bool { return l.commit == "" || l.tree != l.State.Tree })
	if unproven && slices.ContainsFunc(landings, (*landing).moves) {
		if err := w.commitMerges(ctx, landings); err != nil {
			return err
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}

	ctx = context.WithoutCancel(ctx) // Half a checkout helps nobody.
	var moves []workspace.Landing
	for _, l := range landings {
		if l.moves() {
			moves = append(moves, l.move(l.commit))
		}
	}
	if err := workspace.LandAll(ctx, moves); err != nil {
		return err
	}
	return w.recordMerges(ctx, landings)
}

// planLanding works out what a target would become, and refuses what cannot work
// before any check is run.
func (w *work) planLanding(ctx context.Context, part *work) (l *landing, err error) {
	s, repo, asked := part.State, part.Repo, w.State.Progress.Order.Into
	l = &landing{work: part}
	if l.into, err = Target(s, asked); err != nil {
		return nil, err
	}
	if l.target, err = repo.Tip(ctx, l.into); err != nil {
		return nil, err
	}
	switch {
	case l.target.Commit == "":
		return nil, agent.Errorf(record.InvalidInput, "%s has no branch called %q", repo.Root, l.into).WithHint("name one with --into")
	case s.Tree == s.Base.Tree && part != w, repo.Descends(ctx, l.target.Commit, s.Commit):
		l.tree, l.commit = l.target.Tree, l.target.Commit
		return l, nil
	case repo.Descends(ctx, l.target.Commit, s.Base.Commit):
	case asked == "":
		return nil, agent.Errorf(record.InvalidInput, "%s does not hold the run's base, %.12s, so a merge would bring in commits that are not the run's", l.into, s.Base.Commit).
			WithHint("if you want those too: millrun deliver %s --merge --into %s", s.ID, l.into)
	default:
		w.notice(part.labelled(fmt.Sprintf("%s did not hold the run's base, %.12s, so the merge brings that in too", l.into, s.Base.Commit)))
	}

	if l.tree, l.commit = s.Tree, s.Commit; !repo.Descends(ctx, s.Commit, l.target.Commit) {
		merged, err := repo.Merge(ctx, l.target.Commit, s.Commit)
		if err != nil {
			return nil, err
		}
		if len(merged.Conflicts) > 0 {
			return nil, agent.Errorf(record.MergeConflict, "the run conflicts with %s in %s, so nothing was merged: %s", l.into, repo.Root, text.Cut(strings.Join(merged.Conflicts, ", "), 2000)).
				WithHint("%s", l.byHand())
		}
		l.tree, l.commit = merged.Tree, ""
	}
	return l, l.move(l.tree).Check(ctx)
}

func (l *landing) byHand() string {
	return fmt.Sprintf("on %s, `git merge %.12s` and mend it by hand; or run the ticket again with --base %[1]s", l.into, l.State.Commit)
}

func (w *work) recordMerges(ctx context.Context, landings []*landing) error {
	var told []string
	for _, l := range landings {
		s := l.State
		merge := record.Merge{Repository: s.PartID, Into: l.into, Of: s.Commit, Commit: l.commit}
		switch {
		case l.moves():
			told = append(told, l.labelled(fmt.Sprintf("%s is now %.12s", l.into, l.commit)))
		case s.Tree == s.Base.Tree && l.work != w:
			continue
		default:
			told = append(told, l.labelled(l.into+" already has it"))
			if slices.ContainsFunc(s.Merges, func(m record.Merge) bool { return m.Repository == s.PartID && m.Into == l.into && m.Of == s.Commit }) {
				continue
			}
			// An attempt that died may have landed a merge commit.
			made, err := l.Repo.Resolve(ctx, l.mergeRef())
			if merge.Commit = s.Commit; err == nil && l.Repo.Descends(ctx, l.commit, made.Commit) && l.Repo.Descends(ctx, made.Commit, s.Commit) {
				merge.Commit = made.Commit
			}
		}
		message, err := l.Repo.Message(ctx, merge.Commit)
		if err != nil {
			return err
		}
		receipt, err := evidence.Read(message)
		merge.Verified = err == nil && receipt.Verified
		w.outcome.Merges = append(w.outcome.Merges, merge)
	}
	w.outcome.Summary = strings.Join(told, "; ")
	return nil
}
