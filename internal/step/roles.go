package step

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/check"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/role"
	"github.com/millrun/millrun/internal/spec"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

func (w *work) architect(ctx context.Context) error {
	if w.State.Amending() {
		return w.amend(ctx)
	}
	files, err := w.allFiles(ctx)
	if err != nil {
		return err
	}
	repository := role.Repository{Map: role.RepositoryMap(pathsOf(files), w.Prompt)}
	specs, err := w.specTree(ctx)
	if err != nil {
		return err
	}
	if specs != nil {
		repository.Specs = spec.Brief(specs, w.Prompt, briefBytes)
		repository.Rehearse = w.rehearsal(specs)
	}
	reply, err := w.read(ctx, w.Seat(), role.Architect(w.State, w.Prompt, repository))
	if err != nil {
		return err
	}
	plan := &record.Plan{}
	err = json.Unmarshal(reply, plan)
	plan.Name = role.Slug(plan.Name)
	plan.Checks = slices.DeleteFunc(plan.Checks, check.Vacuous)
	if specs == nil {
		plan.Specs = nil
	}
	w.outcome.Plan = plan
	return err
}

func (w *work) amend(ctx context.Context) error {
	diff, err := w.describe(ctx, reviewBytes)
	if err != nil {
		return err
	}
	reply, err := w.read(ctx, w.freshSeat(), role.Amendment(w.State, w.Prompt, diff))
	if err != nil {
		return err
	}
	w.outcome.Plan = &record.Plan{}
	return json.Unmarshal(reply, w.outcome.Plan)
}

// freshSeat starts a judgement from nothing, so that no earlier one can sway it.
func (w *work) freshSeat() flow.Seat {
	seat := w.Seat()
	seat.Session, seat.Briefed = agent.Session{}, false
	return seat
}

func (w *work) developer(ctx context.Context) error {
	var changes string
	if seat := w.Seat(); w.State.Tree != w.State.Base.Tree && seat.Reply == nil {
		var err error
		if changes, err = w.describe(ctx, handoverBytes); err != nil {
			return err
		}
	}
	turn := role.Developer
	if w.State.Kind == record.KindGoal {
		turn = role.Mend
	}
	reply, failure := w.ask(ctx, w.Seat(), turn(w.State, w.Prompt, changes))

	// Whatever became of the agent, its edits are kept.
	err := w.inEach(context.WithoutCancel(ctx), func(part *work, ctx context.Context) error {
		tree, err := part.snapshot(ctx)
		if err == nil && failure == nil {
			if err = part.leftOut(ctx, tree); err == nil {
				tree, err = part.stageSpecs(ctx, tree)
			}
		}
		if err != nil {
			return err
		}
		return part.propose(ctx, tree)
	})
	if err := errors.Join(failure, err); err != nil {
		return err
	}
	w.undeliverable("these files are in none of the repositories", w.strays())
	w.outcome.Report = &record.Report{Status: "done"}
	if w.State.Kind == record.KindGoal {
		return json.Unmarshal(reply, &w.outcome.Report.Summary)
	}
	return json.Unmarshal(reply, w.outcome.Report)
}

// leftOut finds the developer's edits that tree does not, or may not, hold.
func (w *work) leftOut(ctx context.Context, tree string) error {
	files, err := w.files(ctx, tree)
	if err != nil {
		return err
	}
	submodules, err := w.worktree().EditedSubmodules(ctx, files)
	if err != nil {
		return err
	}
	w.undeliverable("edits inside a submodule cannot be delivered", submodules)
	outside, err := w.outOfScope(ctx, tree)
	if err != nil {
		return err
	}
	w.undeliverable("these files are outside the folders that may change", outside)
	w.outcome.Ignored, err = w.worktree().Ignored(ctx)
	return err
}

func (w *work) outOfScope(ctx context.Context, tree string) ([]string, error) {
	scope := w.State.Settings.Scope
	if len(scope) == 0 {
		return nil, nil
	}
	// A package of a monorepo keeps its specs, and often its lockfile, at the root.
	return w.changedOutside(ctx, w.State.Base.Tree, tree, append([]string{"openspec", "*.lock", "*-lock.*", "go.work.sum"}, scope...))
}

func (w *work) undeliverable(why string, paths []string) {
	if len(paths) > 0 {
		w.outcome.Undeliverable = append(w.outcome.Undeliverable, why+": "+text.Cut(strings.Join(paths, ", "), 1000))
	}
}

func (w *work) reviewer(ctx context.Context) error {
	diff, err := w.describe(ctx, reviewBytes)
	if err != nil {
		return err
	}
	turn := role.Reviewer(w.State, w.Prompt, diff)
	wellFormed := turn.Accept
	turn.Accept = func(reply json.RawMessage) error { return errors.Join(wellFormed(reply), w.checkEvidence(ctx, reply)) }
	reply, err := w.read(ctx, w.freshSeat(), turn)
	if err != nil {
		return err
	}
	review := &record.Review{}
	err = json.Unmarshal(reply, review)
	review.Tree = w.State.Tree
	w.outcome.Review = review
	return err
}
