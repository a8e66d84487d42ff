// Package step performs each kind of step, with agents, checks and git.
package step

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/engine"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/roster"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// Performer performs the steps of one run.
type Performer struct {
	// Home holds the store and the worktrees.
	Home   string
	Roster *roster.Roster
	// Repos has one entry for each of the run's parts, and none for an in-place run.
	Repos      []*workspace.Repo
	DriveChild DriveChild
	// Courier is set on a cluster's worker.
	Courier Courier
	// Prompt is the ticket. It is the stored one unless this process started the
	// run, in which case no secret in it has been masked.
	Prompt string
	// Backoff is the wait before each retry of a transient failure.
	Backoff []time.Duration

	slots slots
	// shipping lets one step at a time send refs to the remote.
	shipping  sync.Mutex
	lineageMu sync.Mutex
	known     *lineage
	// commits has the commit of each tree that this process has kept.
	commits sync.Map

	// listings spares listing a large tree again at every step.
	listingsMu sync.Mutex
	listings   map[string][]workspace.File
}

// Perform implements [engine.Performer].
func (p *Performer) Perform(ctx context.Context, job *engine.Job) *flow.Outcome {
	w := &work{Performer: p, Job: job, State: job.State, outcome: &flow.Outcome{}}
	if len(p.Repos) > 0 {
		w.Repo = p.Repos[0]
	}
	err := w.perform(ctx)
	if w.State.Roams() {
		err = errors.Join(w.shipOutcome(ctx), err)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		_, outOfTime := job.TimeLeft()
		err = errors.Join(outOfTime, err)
	}
	w.outcome.Err = agent.AsError(err, record.GitFailed)
	return w.outcome
}

func (w *work) perform(ctx context.Context) error {
	switch w.Step {
	case flow.Agent:
		return w.inPlace(ctx)
	case flow.Prepare:
		return w.inEach(ctx, (*work).prepare)
	case flow.Baseline:
		return w.besideSiblings(ctx, func(s *flow.State) string { return s.Base.Tree }, (*work).baseline)
	case flow.Architect:
		return w.architect(ctx)
	case flow.Setup:
		return w.inEach(ctx, (*work).setup)
	case flow.Developer:
		return w.developer(ctx)
	case flow.Verify:
		return w.besideSiblings(ctx, func(s *flow.State) string { return s.Tree }, (*work).verify)
	case flow.Reviewer:
		return w.reviewer(ctx)
	case flow.Archive:
		return w.archive(ctx)
	case flow.Push:
		return w.push(ctx)
	case flow.Land:
		return w.land(ctx)
	case flow.Publish:
		return w.publish(ctx)
	case flow.Planner:
		return w.planner(ctx)
	case flow.Merge:
		return w.merge(ctx)
	}
	if w.TaskID != "" {
		return w.task(ctx)
	}
	return w.rival(ctx)
}

// work is one attempt in progress.
type work struct {
	*Performer
	*engine.Job

	// State and Repo are those of one of [work.parts], and whole is then the run's own state.
	State, whole *flow.State
	Repo         *workspace.Repo
	outcome      *flow.Outcome
	// dir, env and timeout are those of a task, which works in a slot.
	dir     string
	env     []string
	timeout time.Duration
	// validating says that the commands being run are a model's, and so get no
	// more permission than its task has.
	validating bool
}

func (w *work) notice(message string) { w.outcome.Notices = append(w.outcome.Notices, message) }
