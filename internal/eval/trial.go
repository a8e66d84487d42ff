package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/redact"
	"github.com/millrun/millrun/record"
)

// Slot is one ticket under one configuration. Repeat counts from 1.
type Slot struct {
	Ticket        string `json:"ticket"`
	Configuration string `json:"configuration"`
	Repeat        int    `json:"repeat"`
}

// Outcome is how a trial ended.
type Outcome string

const (
	// Accepted: the run succeeded, and its tree passes the hidden and the regression checks.
	Accepted Outcome = "accepted"
	// FalseDone: the run succeeded, but its tree fails the hidden checks.
	FalseDone Outcome = "false_done"
	// Regressed: the run succeeded and passes the hidden checks, but not the regression checks.
	Regressed Outcome = "regressed"
	// Failed: the run said that it had failed.
	Failed Outcome = "failed"
	// Waited: the run needed a person.
	Waited Outcome = "waited"
	// Limited: the run used up its share, or a limit of its configuration.
	Limited Outcome = "limited"
	// Void: something other than the configuration stopped the run. The trial is run afresh.
	Void Outcome = "void"
)

func (o Outcome) claimed() bool { return o == Accepted || o == FalseDone || o == Regressed }

// Words returns the outcome as a person reads it.
func (o Outcome) Words() string {
	return cmp.Or(map[Outcome]string{FalseDone: `false "done"`, Waited: "needed a person", Limited: "hit a limit"}[o], string(o))
}

// Trial is one run, judged.
type Trial struct {
	Slot

	// Run is its id in the evaluation's own store.
	Run     string  `json:"run"`
	Outcome Outcome `json:"outcome"`
	// Error is why a run did not succeed.
	Error *agent.Error `json:"error,omitempty"`
	// Tree and Verdict are unset for a void trial, and Verdict for a run that neither succeeded nor changed anything.
	Tree    string      `json:"tree,omitempty"`
	Verdict *Verdict    `json:"verdict,omitempty"`
	Usage   agent.Usage `json:"usage"`
	// PresumedUSD is as in [record.Run].
	PresumedUSD float64 `json:"presumedUsd,omitempty"`
	TimeMS      int64   `json:"timeMs"`
	// Retries counts the developer's attempts after the first, and repairs of replies.
	Retries int `json:"retries"`
}

// trial is the work on one slot.
type trial struct {
	*evaluation
	ticket        *ticket
	configuration *configuration
	slot          Slot
	number        int
}

// runID is that of the slot's next try. It tells the agent nothing.
func (t *trial) runID() string { return fmt.Sprintf("t%d-%d", t.number, len(t.ledger.tries(t.slot))+1) }

func (t *trial) folder(id string) string { return filepath.Join(t.dir, "trials", id) }

// recover records the run that a dead process left, so that one which had ended is not paid for again.
func (t *trial) recover(ctx context.Context) error {
	for _, earlier := range t.ledger.tries(t.slot) {
		if err := t.discard(ctx, earlier.Run); err != nil {
			return err
		}
	}
	if t.ledger.finished(t.slot) {
		return nil
	}
	run, err := t.runtime.Get(ctx, t.runID())
	if errors.Is(err, millrun.ErrNotFound) {
		return nil
	}
	if err == nil && (run.Status == millrun.Queued || run.Waiting != nil && run.Waiting.For == record.NeedRecovery) {
		run, err = t.runtime.Cancel(ctx, run.ID)
	}
	if err == nil {
		_, err = t.conclude(ctx, run)
	}
	return err
}

func (t *trial) perform(ctx context.Context) (*Trial, error) {
	if t.opts.OnStart != nil {
		t.opts.OnStart(t.slot, t.number, t.suite.trials())
	}
	id := t.runID()
	repo, err := t.clone(ctx, t.ticket, t.folder(id))
	if err != nil {
		return nil, err
	}
	dir := repo.Root
	if t.configuration.Bare {
		worktree := repo.worktree()
		if failed, err := t.furnish(ctx, t.ticket, repo, worktree, repo.base.Tree); err != nil {
			return nil, err
		} else if failed != nil {
			return nil, t.machineFault(failed.String() + "\n" + failed.Excerpt)
		}
		if err := worktree.AdoptSetup(ctx, repo.base.Tree); err != nil {
			return nil, err
		}
		dir = worktree.Path
	}
	run, err := t.configuration.start(ctx, t.runtime, t.ticket, launch{id: id, dir: dir, share: t.ledger.Share})
	if err != nil {
		return nil, err
	}
	return t.conclude(ctx, run)
}

func (t *trial) machineFault(detail string) error {
	return agent.Errorf(record.SetupFailed, "what passed when ticket %s was validated fails now, so no change can be judged: %s", t.ticket.name, strings.TrimSpace(detail)).
		WithHint("mend that, and run the same command to go on; no finished run is repeated")
}

// launch is how one run of a configuration starts.
type launch struct {
	id, dir string
	share   Spend
	queue   bool
}

func (c *configuration) start(ctx context.Context, runtime *millrun.Runtime, t *ticket, how launch) (*millrun.Run, error) {
	if c.Bare {
		return runtime.Run(ctx, t.Text, &millrun.RunOptions{
			ID: how.id, Dir: how.dir, Queue: how.queue, Agent: c.Agent, Model: c.Model, Effort: c.Effort,
			Permission: millrun.WorkspaceWrite, Limits: c.limits(how.share),
		})
	}
	// The empty lists switch off the fallbacks, gates and copies that other files may ask for.
	role := func(name string) millrun.Role {
		role := millrun.Role(c.Roles[name])
		role.Fallback = []string{}
		return role
	}
	return runtime.Implement(ctx, t.Text, &millrun.ImplementOptions{
		ID: how.id, Dir: how.dir, Queue: how.queue, Agent: c.Agent, Model: c.Model, Effort: c.Effort,
		Architect: role("architect"), Developer: role("developer"), Reviewer: role("reviewer"),
		Checks: t.Checks, Setup: t.Setup, Copy: []string{}, ApproveBefore: []string{}, LowConfidence: c.LowConfidence, Limits: c.limits(how.share),
	})
}

// conclude judges a run that has stopped, records it and removes its files.
func (t *trial) conclude(ctx context.Context, run *millrun.Run) (*Trial, error) {
	result := Trial{Slot: t.slot, Run: run.ID, Usage: run.Usage, PresumedUSD: run.PresumedUSD, TimeMS: run.ActiveMS, Retries: retries(run)}
	if result.Outcome, result.Error = ending(run); result.Outcome != Void {
		if err := t.judgeRun(ctx, run, &result); err != nil {
			return nil, err
		}
	}
	t.ledger.Trials = append(t.ledger.Trials, result)
	if err := t.ledger.write(t.dir); err != nil {
		return nil, err
	}
	if t.opts.OnTrial != nil {
		t.opts.OnTrial(result)
	}
	return &result, t.discard(ctx, run.ID)
}

func (t *trial) judgeRun(ctx context.Context, run *millrun.Run, result *Trial) error {
	repo, err := t.openClone(ctx, t.folder(run.ID))
	if err != nil {
		return err
	}
	if result.Tree = run.Tree; t.configuration.Bare {
		if result.Tree, err = repo.worktree().Snapshot(ctx); err != nil {
			return err
		}
	}
	if !result.Outcome.claimed() && result.Tree == repo.base.Tree {
		return nil
	}
	if result.Verdict, err = t.judge(ctx, t.ticket, candidate{from: repo, tree: result.Tree}); err != nil {
		return err
	}
	if result.Outcome.claimed() && !result.Verdict.right() {
		if err := t.control(ctx, result.Verdict); err != nil {
			return err
		}
	}
	switch {
	case !result.Outcome.claimed():
	case !result.Verdict.solves():
		result.Outcome = FalseDone
	case result.Verdict.regresses():
		result.Outcome = Regressed
	}

	var patch strings.Builder
	if err := repo.Patch(ctx, &patch, repo.base.Tree, result.Tree); err != nil {
		return err
	}
	dir := filepath.Join(t.dir, "patches")
	return errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, run.ID+".patch"), []byte(redact.New(t.env).String(patch.String())), 0o600))
}

// control makes sure that a change is to blame for a bad verdict, and not the
// machine: what passed at validation must pass still.
func (t *trial) control(ctx context.Context, bad *Verdict) error {
	solution := t.ticket.solution
	if solution == nil && !bad.Unjudged && !bad.regresses() {
		return nil
	}
	v, err := t.judge(ctx, t.ticket, candidate{edits: solution})
	if err == nil && (v.Unjudged || v.regresses() || solution != nil && !v.solves()) {
		return t.machineFault(v.explain())
	}
	return err
}

// discard removes a recorded run's worktrees and clone. Its record and log stay.
func (t *trial) discard(ctx context.Context, id string) error {
	if _, err := os.Stat(t.folder(id)); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if _, err := t.runtime.Clean(ctx, &millrun.CleanOptions{IDs: []string{id}, Force: true}); err != nil {
		return err
	}
	return t.remove(ctx, t.folder(id))
}

// ending says how a run stopped. One that succeeded is Accepted until it is judged.
func ending(run *millrun.Run) (Outcome, *agent.Error) {
	// Until an agent has had the chance to write, a broken worktree can only be the machine's fault.
	written := slices.ContainsFunc(run.Steps, func(step record.Step) bool {
		return step.Calls > 0 && (run.Kind == record.KindRun || step.ID == "developer")
	})
	switch run.Status {
	case millrun.Succeeded:
		return Accepted, nil
	case millrun.Failed:
		switch run.Error.Code {
		case agent.RateLimited, agent.QuotaExhausted, agent.ProviderError, agent.AuthMissing, agent.Unavailable,
			record.Stopped, record.Interrupted, record.StoreFailed, record.IOFailed:
			return Void, run.Error
		case record.GitFailed:
			if !written {
				return Void, run.Error
			}
		case agent.Timeout, agent.LimitReached:
			return Limited, run.Error
		}
		return Failed, run.Error
	case millrun.Waiting:
		cause := cmp.Or(run.Error, agent.Errorf(record.AnswerRequired, "%s", run.Waiting.Message))
		switch run.Waiting.For {
		case record.NeedBudget:
			return Limited, cause
		case record.NeedAnswer, record.NeedApproval:
			return Waited, cause
		case record.NeedEnvironment:
			if written {
				return Waited, cause
			}
			return Void, cause
		case record.NeedQuota:
			return Void, cause
		}
	}
	return Void, agent.Errorf(record.Interrupted, "the run was interrupted")
}

// retries leaves out those after a provider's passing failure, which say nothing of the configuration.
func retries(run *millrun.Run) (n int) {
	for _, step := range run.Steps {
		if step.ID == "developer" {
			n += max(len(step.Attempts)-1, 0)
		}
		for _, attempt := range step.Attempts {
			for _, invocation := range attempt.Invocations {
				if invocation.Purpose == record.PurposeRepair {
					n++
				}
			}
		}
	}
	return n
}
