package step

import (
	"context"
	"errors"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/check"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

// baseline readies the clean room on the base, so that verification finds its
// dependencies installed.
func (w *work) baseline(ctx context.Context) error {
	_, err := w.enterCleanRoom(ctx, w.State.Base.Commit, w.State.Base.Tree)
	return err
}

// enterCleanRoom makes the clean room hold exactly one commit, set up. See
// [work.makeReady] for what it returns.
func (w *work) enterCleanRoom(ctx context.Context, commit, tree string) (broken *record.CheckResult, err error) {
	room := w.cleanRoom()
	created, err := w.ensure(ctx, room, w.State.Base.Tree)
	if err != nil {
		return nil, err
	}
	if built := room.Mark(buildsMark); built != "" && built != tree {
		if err := errors.Join(room.SetMark(setupMark, "stale"), room.ForgetBuilt(ctx)); err != nil {
			return nil, err
		}
	}
	if !created || commit != w.State.Base.Commit {
		if err := room.Reset(ctx, commit); err != nil {
			return nil, err
		}
	}
	return w.makeReady(ctx, room, tree)
}

// verify runs every check on the candidate, in the clean room.
func (w *work) verify(ctx context.Context) error {
	s := w.State
	commit, err := w.keep(ctx, "candidate", s.Tree)
	if err != nil {
		return err
	}
	broken, err := w.enterCleanRoom(ctx, commit, s.Tree)
	if err != nil {
		return err
	}
	receipt := &record.Receipt{Tree: s.Tree, Toolchain: check.Toolchain(s.Checks(), w.Roster.Env)}
	if broken != nil {
		receipt.Checks = []record.CheckResult{*broken}
	} else if receipt.Checks, err = w.runChecks(ctx); err != nil {
		return err
	}
	receipt.IssuedAt = time.Now()
	w.outcome.Receipt = receipt
	return nil
}

func (w *work) runChecks(ctx context.Context) ([]record.CheckResult, error) {
	var results []record.CheckResult
	for _, command := range w.State.Checks() {
		result, err := w.run(ctx, w.cleanRoom(), command)
		if err != nil {
			return nil, err
		}
		if result.Status == record.CheckUnavailable {
			return nil, agent.Errorf(record.SetupFailed, "a tool is missing for the check: %s\n%s", command, text.Cut(result.Excerpt, 1500)).
				WithHint("install it and resume, or give other checks with --check CMD")
		}
		results = append(results, result)
	}
	return results, nil
}
