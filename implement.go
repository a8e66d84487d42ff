package millrun

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/spec"
	"github.com/millrun/millrun/record"
)

// ImplementOptions configures [Runtime.Implement]. A field that is set beats the
// repository's millrun.toml, which beats the user's file.
type ImplementOptions struct {
	Watch

	// ID names the run. By default one is made up.
	ID string
	// Queue stores the run for [Runtime.Work] and returns at once. With a
	// [Database] any machine may take it: its base must then be on a remote, to
	// which its snapshots and its branch are pushed.
	Queue bool
	// Remote names that remote; by default origin, or else the only one.
	Remote string
	// Labels are those that a worker must have to take the run.
	Labels []string
	// Dir is any folder of the repository; the current directory by default.
	Dir string
	// Base is the commit to build on; HEAD by default.
	Base string
	// Repositories, in place of Dir, are changed together: one plan and one review,
	// a worktree and checks for each, and a branch in all of them or in none. A
	// check that begins "ID: " is for that one alone. Roles and limits come from
	// the first one's file.
	Repositories []Repository
	// Scope lists the only folders that may change, from the repository's root.
	// Checks are detected in them.
	Scope []string
	// Hosted has the agents work in Dir itself, a linked worktree that the caller
	// owns and has set up. Its uncommitted edits are part of the change. No branch
	// is made, and its HEAD and index stay as they are: on success its files are
	// [Run.Tree], and [Run.Commit] holds that tree with its receipt.
	Hosted bool
	// Change names an OpenSpec change in the checkout. It is then the plan, no
	// architect is called, and the ticket may be empty.
	Change string
	// PullRequest has the branch pushed and a pull request opened, after a resume too.
	PullRequest *Publication

	// Agent, Model and Effort apply to every role that does not name its own.
	Agent  string
	Model  string
	Effort string

	Architect Role
	Developer Role
	Reviewer  Role
	// Candidates each develop the plan, side by side, in place of Developer. Those
	// that fail are dropped, and the best-reviewed is delivered. Each is a run of
	// its own, named in [Run.Rivals].
	Candidates []Role

	// Checks and Setup are command lines, split into words with no shell. Nil
	// means as configured, or else detected; an empty list means none.
	Checks []string
	Setup  []string
	// Copy lists ignored files, such as .env, to bring into the worktrees.
	Copy []string

	// ApproveBefore lists the gates to wait at: "plan", "archive" or both.
	ApproveBefore []string
	// LowConfidence is what an unsure architect does: "ask" or "proceed".
	LowConfidence string
	Limits        Limits
}

const maxCandidates = 8

func (o *ImplementOptions) checkCombination() error {
	several := len(o.Repositories) > 1
	for _, rule := range []struct {
		broken bool
		why    string
	}{
		{o.Hosted && (o.Base != "" || several || len(o.Candidates) > 0), "a hosted run has one worktree and builds on its HEAD: it takes no base, candidates or further repositories"},
		{several && (o.Change != "" || len(o.Scope) > 0), "an OpenSpec change or a scope belongs to one repository, not to several"},
		{len(o.Candidates) == 1 || len(o.Candidates) > maxCandidates, fmt.Sprintf("give from 2 to %d candidates", maxCandidates)},
		{len(o.Candidates) > 0 && o.Developer.Agent != "", "candidates take the developer's place, so name one or the other"},
		{slices.ContainsFunc(o.Candidates, func(role Role) bool { return role.Agent == "" }), "each candidate must name its agent"},
	} {
		if rule.broken {
			return agent.Errorf(record.InvalidInput, "%s", rule.why)
		}
	}
	return checkCount("repositories", len(o.Repositories))
}

func (o *ImplementOptions) layer() *config.Project {
	developer := o.Developer
	if len(o.Candidates) > 0 {
		developer = o.Candidates[0]
	}
	return &config.Project{
		Agent: o.Agent, Checks: o.Checks, Setup: o.Setup, Copy: o.Copy, Limits: o.Limits.layer(),
		Gates: config.Gates{ApproveBefore: o.ApproveBefore, LowConfidence: o.LowConfidence},
		Roles: roleLayer(Role{Agent: o.Agent, Model: o.Model, Effort: o.Effort},
			map[string]Role{flow.Architect: o.Architect, flow.Developer: developer, flow.Reviewer: o.Reviewer}),
	}
}

// Implement takes a ticket to a branch whose tree is exactly the one that
// passed the checks and the review. It works in a worktree of its own: the
// checkout, the index and the existing branches stay as they are. A ticket that
// is the URL of a GitHub issue stands for its title, body and comments.
//
// It returns when the run ends or has to wait; see [Run.Status]. Bad
// configuration, a missing agent or a bad base is an error, before any model is
// called. Ending ctx cancels the run. A nil opts means the defaults.
func (r *Runtime) Implement(ctx context.Context, ticket string, opts *ImplementOptions) (*Run, error) {
	ctx, leave, err := r.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	opts = cmp.Or(opts, &ImplementOptions{})

	if err := opts.checkCombination(); err != nil {
		return nil, err
	}
	dir, flags := opts.Dir, opts.layer()
	if len(opts.Repositories) > 0 {
		dir = opts.Repositories[0].Dir
	}
	repo, err := r.repository(ctx, dir)
	if err != nil {
		return nil, err
	}
	ticket, issue, err := r.readTicket(ctx, ticket)
	if err != nil {
		return nil, err
	}
	var change *spec.Change
	if opts.Change != "" {
		if change, ticket, err = readChange(repo, opts.Change, ticket); err != nil {
			return nil, err
		}
	}
	if opts.Hosted {
		if err := repo.CheckLendable(); err != nil {
			return nil, err
		}
	}
	state, performer, err := r.newWorkflow(ctx, repo, workflow{
		kind: record.KindImplement, id: opts.ID, dir: dir, base: opts.Base, ticket: ticket, flags: flags, hosted: opts.Hosted, scope: opts.Scope,
	})
	if err != nil {
		return nil, err
	}
	state.Settings.Issue, state.Settings.Publication = issue, opts.PullRequest
	if state.Settings.Rivals = opts.Candidates; len(opts.Candidates) > 0 {
		state.Settings.Sharers = len(opts.Candidates)
	}
	if len(opts.Repositories) > 1 {
		if err := r.spread(ctx, state, performer, opts.Repositories, flags, cmp.Or(opts.Base, "HEAD")); err != nil {
			return nil, err
		}
	}
	if change != nil {
		if err := planFromChange(ctx, repo, state, change); err != nil {
			return nil, err
		}
	}
	return r.start(ctx, state, performer, placement{opts.Queue, opts.Remote, opts.Labels}, &opts.Watch)
}
