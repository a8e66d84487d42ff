package step

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// asMerged returns the work as if the run had been based on the targets and had
// made the merged trees. Nothing is yet known about those.
func (w *work) asMerged(landings []*landing) *work {
	s := w.State.View()
	s.Settings = new(*s.Settings)
	s.Settings.Repositories = slices.Clone(s.Settings.Repositories)
	s.Progress.Candidate = flow.Candidate{}
	for i, l := range landings {
		base, id := &s.Base, flow.MainRepository
		if l.State.PartID != "" {
			base, id = &s.Settings.Repositories[i].Base, l.State.PartID
		}
		base.Commit, base.Tree, s.Progress.Candidate[id] = l.target.Commit, l.target.Tree, l.tree
	}
	s.Tree, s.Base.Tree = s.Progress.Candidate.ID(), s.BaseCandidate().ID()
	s.Receipt, s.Review, s.Approvals, s.Findings, s.Verified = nil, nil, nil, nil, false
	return &work{Performer: w.Performer, Job: w.Job, State: s, Repo: w.Repo, outcome: &flow.Outcome{}}
}

// commitMerges verifies and guards the merged trees, and commits each with its receipt.
func (w *work) commitMerges(ctx context.Context, landings []*landing) error {
	merged := w.asMerged(landings)
	defer func() {
		w.outcome.Notices = append(w.outcome.Notices, merged.outcome.Notices...)
		w.removeCleanRooms(context.WithoutCancel(ctx))
	}()
	return merged.besideSiblings(ctx, func(s *flow.State) string { return s.Tree }, func(part *work, ctx context.Context) error {
		l := landings[slices.IndexFunc(landings, func(l *landing) bool { return l.State.PartID == part.State.PartID })]
		if len(part.State.Checks()) == 0 {
			part.notice("there are no checks: the merged tree is not verified")
		} else if err := l.verifyMerged(ctx, part); err != nil {
			return err
		}
		s := part.State
		if !l.moves() || l.commit != "" && s.Tree == l.tree {
			return nil
		}
		message, err := part.withReceipt(ctx, fmt.Sprintf("Merge %s into %s\n\n%s", s.Branch, l.into, standing(s)))
		if err != nil {
			return err
		}
		made, err := l.Repo.Deliver(ctx, workspace.Delivery{Ref: l.mergeRef(), Tree: s.Tree, Parent: l.target.Commit, Merges: l.State.Commit, Message: message})
		l.tree, l.commit = s.Tree, made.Commit
		return err
	})
}

// verifyMerged puts the evidence about the merged tree in its state, and refuses
// a tree that is worse than the run's own.
func (l *landing) verifyMerged(ctx context.Context, merged *work) error {
	if err := merged.verify(ctx); err != nil {
		if failure := agent.AsError(err, record.GitFailed); failure.Code == record.SetupFailed {
			return failure.WithHint("mend that, and deliver again")
		}
		return err
	}
	s, receipt := merged.State, merged.outcome.Receipt
	var faults []string
	for _, check := range receipt.Checks {
		if check.Blamed() || l.State.Verified && !receipt.Green() {
			faults = append(faults, strings.TrimSpace(check.String()+"\n"+text.Cut(check.Excerpt, 1500)))
		}
	}
	hint := l.byHand()
	for _, finding := range merged.outcome.Findings {
		if s.PartID != "" {
			finding.ID += "-" + s.PartID
		}
		if finding.Accepted = slices.Contains(s.Progress.Accepted, finding.ID) || slices.Contains(s.Progress.Order.Accept, finding.ID); !finding.Accepted {
			faults = append(faults, finding.ID+": "+finding.Message)
			hint = "to let a finding stand, add --accept ID; otherwise, " + l.byHand()
		}
		s.Findings = append(s.Findings, finding)
	}
	if len(faults) > 0 {
		return agent.Errorf(record.ValidationFailed, "merged with %s in %s, the tree does not pass, so nothing was merged:\n%s", l.into, l.Repo.Root, strings.Join(faults, "\n")).
			WithHint("%s", hint)
	}
	s.Tree, s.Receipt, s.Verified = receipt.Tree, receipt, receipt.Green()
	return nil
}
