package step

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/pause"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// A roaming run's owner keeps its refs under a prefix that holds its epoch, here
// and on the remote. A push that comes late can therefore touch nothing that a
// later owner relies on.

// remotePatience is how long a worker tries a remote before the run waits for a person.
const remotePatience = 5 * time.Minute

func (w *work) origin() *workspace.Remote { return w.Repo.At(w.State.Base.Remote) }

// requireCopies finds out, before an agent is paid, that a worker lacks a roaming run's `copy` files.
func (w *work) requireCopies() error {
	if !w.Repo.Mirrored() {
		return nil
	}
	if err := w.Repo.CheckCopy(w.State.Settings.Copy); err != nil {
		return agent.Errorf(record.SetupFailed, "the worker lacks the run's `copy` files, which do not travel: %s", agent.AsError(err, record.SetupFailed).Message).
			WithHint("put them in %s on each worker and resume, or start the run without --queue", w.Repo.Root)
	}
	return nil
}

// shipOutcome sends what a step has made to the remote, before the step counts as
// finished. What cannot be sent is taken out of the outcome.
func (w *work) shipOutcome(ctx context.Context) error {
	o := w.outcome
	if o.Errand != nil {
		return nil // Its own worker has sent it.
	}
	trees := slices.AppendSeq([]string{o.Candidate.ID()}, maps.Values(o.Partial))
	trees = slices.DeleteFunc(trees, func(tree string) bool { return tree == "" || tree == w.State.Tree || tree == w.State.Base.Tree })
	// A task's result and a commit are under refs of their own already.
	if len(trees) == 0 && o.Result == "" && (w.Step != flow.Archive || o.Delivery == nil) {
		return nil
	}
	err := w.ship(ctx, trees...)
	if err == nil {
		return nil
	}
	*o = flow.Outcome{Notices: o.Notices}
	w.notice(fmt.Sprintf("what %s made could not be sent to the remote, so it will start again from the last snapshot; the worker keeps it under %s in %s",
		w.Step, refPrefix(w.State), w.Repo.Root))
	// Its conversation believes in edits that the next attempt will not find.
	return errors.Join(err, w.Save(flow.Seat{Fallback: w.Seat().Fallback}))
}

// ship keeps trees, and sends all of this owner's refs. Ending ctx ends the
// retries, but not the first try: a cancelled step's edits are still kept.
func (w *work) ship(ctx context.Context, trees ...string) error {
	w.shipping.Lock()
	defer w.shipping.Unlock()
	for _, tree := range trees {
		if _, err := w.keep(w.Held(), "snapshot", tree); err != nil {
			return err
		}
	}
	return w.persistWith(ctx, func() error { return w.origin().Ship(w.Held(), refPrefix(w.State)) })
}

// persistWith tries something with the remote until it works, is refused, or has failed for too long.
func (w *work) persistWith(ctx context.Context, try func() error) error {
	for began, wait := time.Now(), 100*time.Millisecond; ; wait = min(2*wait, 15*time.Second) {
		err := try()
		if err == nil || w.Held().Err() != nil {
			return err
		}
		failure := agent.AsError(err, record.GitFailed)
		if !failure.Retryable || time.Since(began) > remotePatience {
			return agent.Errorf(record.SetupFailed, "the worker cannot use %s: %s", w.State.Base.Remote, failure.Message).
				WithHint("see that it may fetch, and push branches and refs/millrun/* there, then resume")
		}
		if err := pause.For(ctx, wait); err != nil {
			return err
		}
	}
}

// push puts the run's commit on a branch of the remote: the one that it had, or
// else the plan's name, or else a name that no other run can have.
func (w *work) push(ctx context.Context) error {
	s := w.State
	name := "millrun/" + s.Plan.Name
	names := []string{cmp.Or(s.Branch, name), name + "-" + s.TraceID[:8], name + "-" + s.Commit[:12]}
	return w.persistWith(ctx, func() error {
		tips, err := w.origin().Tips(ctx, names...)
		if err != nil {
			return err
		}
		at := slices.IndexFunc(names, func(name string) bool { return tips[name] == s.Commit })
		for i := 0; at < 0; i++ {
			ours := tips[names[i]] == "" || names[i] == s.Branch || w.owns(ctx, tips[names[i]])
			if err = record.TargetMoved; ours {
				err = w.origin().Push(ctx, s.Commit, names[i])
			}
			switch {
			case err == nil:
				at = i
			case i == len(names)-1, !errors.Is(err, record.TargetMoved) && !errors.Is(err, record.ForgeRefused):
				return err
			case ours:
				// What refused this push may be a later owner's work, beside which no
				// second branch must appear. Only the owner can store anything.
				if err := w.Save(w.Seat()); err != nil {
					return err
				}
			}
		}
		if s.Branch != "" && names[at] != s.Branch {
			w.notice(s.Branch + " has moved, so the revision is on " + names[at])
		}
		w.outcome.Delivery = &flow.Delivery{Branch: names[at], Commit: s.Commit}
		return nil
	})
}
