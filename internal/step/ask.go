package step

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/role"
	"github.com/millrun/millrun/internal/text"
)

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
		if changed, err = watchRepositories(ctx, w.Repos...); err != nil {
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

	// Each repository is put back, whatever became of the others.
	var meddled error
	for _, part := range w.parts() {
		meddled = errors.Join(meddled, part.undoMeddling(context.WithoutCancel(ctx)))
	}
	if meddled != nil {
		return nil, meddled
	}
	return reply, failure
}

func (w *work) undoMeddling(ctx context.Context) error {
	tree, err := w.worktree().Snapshot(ctx)
	if err != nil || tree == w.State.Tree {
		return err
	}
	if err := w.Save(flow.Seat{Fallback: w.Seat().Fallback}); err != nil {
		return err
	}
	paths, err := w.changedOutside(ctx, w.State.Tree, tree, nil)
	if err != nil {
		return err
	}
	if w.State.Roams() {
		if tree, _, err = w.screen(ctx, w.worktree(), tree); err != nil {
			return err
		}
	}
	// A person may have made the edit, so it is set aside rather than destroyed.
	ref, err := w.rollBack(ctx, tree, w.State.Tree)
	if err != nil {
		return err
	}
	return w.trespass("the worktree", paths).WithHint("that was undone, and is kept at %s", ref)
}
