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
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/role"
	"github.com/millrun/millrun/internal/spec"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

func (w *work) architect(ctx context.Context) error {
	if w.State.Amending() {
		return w.amend(ctx)
	}
	files, err := w.files(ctx, w.State.Tree)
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
		repository.Rehearse = func(plan *record.Plan) error {
			_, err := SpecWrites(specs, &w.State.Run, plan)
			return err
		}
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
	ctx = context.WithoutCancel(ctx)
	tree, err := w.snapshot(ctx)
	if err == nil && failure == nil {
		tree, err = w.stageSpecs(ctx, tree)
	}
	if err == nil {
		err = w.propose(ctx, tree)
	}
	if err := errors.Join(failure, err); err != nil {
		return err
	}
	if err := w.leftOut(ctx, tree); err != nil {
		return err
	}
	w.outcome.Report = &record.Report{Status: "done"}
	if w.State.Kind == record.KindGoal {
		return json.Unmarshal(reply, &w.outcome.Report.Summary)
	}
	return json.Unmarshal(reply, w.outcome.Report)
}

// leftOut finds the developer's edits that tree does not hold.
func (w *work) leftOut(ctx context.Context, tree string) error {
	files, err := w.files(ctx, tree)
	if err != nil {
		return err
	}
	if w.outcome.Submodules, err = w.worktree().EditedSubmodules(ctx, files); err != nil {
		return err
	}
	w.outcome.Ignored, err = w.worktree().Ignored(ctx)
	return err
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

// ask returns a role's reply: the one already paid for, if a crash came between
// the reply and the step's end, or else a new one, stored before it is used.
func (w *work) ask(ctx context.Context, seat flow.Seat, turn role.Turn) (json.RawMessage, error) {
	if paid := seat.Reply; paid != nil && (w.Step == flow.Developer || paid.Tree == w.State.Tree) {
		return paid.JSON, nil
	}
	seat.Reply = nil

	// Where the system cannot confine an agent, look at what it could have reached.
	changed := func() ([]string, error) { return nil, nil }
	if proc.Confinement() == "none" {
		var err error
		if changed, err = watchRepository(ctx, w.Repo); err != nil {
			return nil, err
		}
	}
	result, err := w.converse(ctx, seat, turn)
	if changes, watchErr := changed(); watchErr != nil || len(changes) > 0 {
		return nil, errors.Join(watchErr, w.trespass("the repository", changes))
	}
	if err != nil {
		return nil, err
	}
	if turn.Schema == nil {
		if result.Structured, err = json.Marshal(text.Cut(strings.TrimSpace(result.Text), answerBytes)); err != nil {
			return nil, err
		}
	}
	seat = w.Seat()
	seat.Reply = &flow.Reply{JSON: result.Structured, Tree: w.State.Tree}
	return result.Structured, w.Save(seat)
}

// read is ask for a read-only role. If the tree has changed all the same, that
// is undone and the attempt fails.
func (w *work) read(ctx context.Context, seat flow.Seat, turn role.Turn) (json.RawMessage, error) {
	reply, failure := w.ask(ctx, seat, turn)

	ctx = context.WithoutCancel(ctx)
	tree, err := w.worktree().Snapshot(ctx)
	if err != nil || tree == w.State.Tree {
		return reply, errors.Join(failure, err)
	}
	seat = w.Seat()
	if err := w.Save(flow.Seat{Fallback: seat.Fallback}); err != nil {
		return nil, err
	}
	changes, err := w.Repo.Changes(ctx, w.State.Tree, tree)
	if err != nil {
		return nil, err
	}
	// A person may have made the edit, so it is set aside rather than destroyed.
	ref, err := w.rollBack(ctx, tree, w.State.Tree)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, change := range changes {
		paths = append(paths, change.Path)
	}
	return nil, w.trespass("the worktree", paths).WithHint("that was undone, and is kept at %s", ref)
}
