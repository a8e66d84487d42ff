package millrun

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/check"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/roster"
	"github.com/millrun/millrun/internal/spec"
	"github.com/millrun/millrun/internal/step"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// ImplementOptions configures [Runtime.Implement]. A field that is set beats the
// repository's millrun.toml, which beats the user's file.
type ImplementOptions struct {
	Watch

	// ID names the run. By default one is made up.
	ID string
	// Dir is any folder of the repository; the current directory by default.
	Dir string
	// Base is the commit to build on; HEAD by default.
	Base string
	// Hosted has the agents work in Dir itself, a linked worktree that the caller
	// owns and has set up. Its uncommitted edits are part of the change. No branch
	// is made, and its HEAD and index stay as they are: on success its files are
	// [Run.Tree], and [Run.Commit] holds that tree with its receipt.
	Hosted bool
	// Change names an OpenSpec change in the checkout. It is then the plan, no
	// architect is called, and the ticket may be empty.
	Change string

	// Agent, Model and Effort apply to every role that does not name its own.
	Agent  string
	Model  string
	Effort string

	Architect Role
	Developer Role
	Reviewer  Role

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

func (o *ImplementOptions) layer() *config.Project {
	layer := &config.Project{
		Agent: o.Agent, Checks: o.Checks, Setup: o.Setup, Copy: o.Copy, Limits: o.Limits.layer(),
		Gates: config.Gates{ApproveBefore: o.ApproveBefore, LowConfidence: o.LowConfidence},
		Roles: map[string]config.Role{},
	}
	for name, role := range map[string]Role{flow.Architect: o.Architect, flow.Developer: o.Developer, flow.Reviewer: o.Reviewer} {
		if role.Agent == "" || role.Agent == o.Agent {
			role.Model, role.Effort = cmp.Or(role.Model, o.Model), cmp.Or(role.Effort, o.Effort)
		}
		layer.Roles[name] = config.Role(role)
	}
	return layer
}

// Implement takes a ticket to a branch whose tree is exactly the one that
// passed the checks and the review. It works in a worktree of its own: the
// checkout, the index and the existing branches stay as they are.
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

	agents, err := r.roster()
	if err != nil {
		return nil, err
	}
	repo, err := r.repository(ctx, opts.Dir)
	if err != nil {
		return nil, err
	}
	var change *spec.Change
	if opts.Change != "" {
		if change, ticket, err = readChange(repo, opts.Change, ticket); err != nil {
			return nil, err
		}
	}
	if err := checkPrompt("ticket", ticket, MaxTicket); err != nil {
		return nil, err
	}
	settings, err := workflowSettings(agents, repo, opts.layer())
	if err != nil {
		return nil, err
	}
	if dir, _ := directory(opts.Dir); dir != repo.Root {
		folder, _ := filepath.Rel(repo.Root, dir) // Git has just found the one from the other.
		settings.Folder = filepath.ToSlash(folder)
	}
	state, err := r.newState(record.KindImplement, opts.ID, repo.Root, ticket, settings)
	if err != nil {
		return nil, err
	}
	state.Worktree = step.WorktreePath(r.options.Home, state)
	if settings.Hosted = opts.Hosted; opts.Hosted {
		if opts.Base != "" {
			return nil, agent.Errorf(record.InvalidInput, "a hosted run builds on its worktree's HEAD, so it takes no base")
		}
		if err := repo.CheckLendable(); err != nil {
			return nil, err
		}
		state.Worktree = repo.Root
	}
	if err := settleBase(ctx, repo, state, cmp.Or(opts.Base, "HEAD")); err != nil {
		return nil, err
	}
	if change != nil {
		if err := planFromChange(ctx, repo, state, change); err != nil {
			return nil, err
		}
	}
	return r.start(ctx, state, &step.Performer{Roster: agents, Repo: repo, Prompt: ticket}, &opts.Watch)
}

func (r *Runtime) repository(ctx context.Context, path string) (*workspace.Repo, error) {
	dir, err := directory(path)
	if err != nil {
		return nil, err
	}
	return workspace.Open(ctx, dir, r.options.Env)
}

func workflowSettings(agents *roster.Roster, repo *workspace.Repo, flags *config.Project) (*record.Settings, error) {
	if err := flags.Validate(); err != nil {
		return nil, err
	}
	project, err := config.LoadProject(repo.Root)
	if err != nil {
		return nil, err
	}
	layers := config.Layers{&agents.User.Project, project, flags}
	settings := layers.Workflow()
	settings.Roles = map[string]Role{}
	for _, name := range []string{flow.Architect, flow.Developer, flow.Reviewer} {
		if settings.Roles[name], err = cast(agents, layers.Role(name)); err != nil {
			return nil, err
		}
	}
	return settings, repo.CheckCopy(settings.Copy)
}

// settleBase fixes the commit that a run builds on, and the checks that it gives.
func settleBase(ctx context.Context, repo *workspace.Repo, state *flow.State, ref string) error {
	base, err := repo.Resolve(ctx, ref)
	if err != nil {
		return err
	}
	if err := repo.CheckDeliverable(ctx); err != nil {
		return err
	}
	state.Base, state.Tree = record.Base{Repository: repo.GitDir, Ref: ref, Commit: base.Commit, Tree: base.Tree}, base.Tree
	state.Progress.Candidate = flow.Candidate{flow.MainRepository: base.Tree}

	edits, err := repo.Uncommitted(ctx)
	if err != nil {
		return err
	}
	if len(edits) > 0 && !state.Settings.Hosted {
		state.Notice("your uncommitted edits are not part of the base (%s): %s", ref, text.Cut(strings.Join(edits, ", "), 200))
	}

	settings := state.Settings
	settings.ChecksFrom, settings.SetupFrom = record.Configured, record.Configured
	if settings.Setup == nil {
		settings.SetupFrom = record.Detected
	}
	if settings.Checks == nil {
		detected, err := detect(ctx, repo, base.Tree)
		if err != nil {
			return err
		}
		if settings.Checks, settings.ChecksFrom = detected.Checks, record.Detected; len(detected.Checks) == 0 {
			settings.ChecksFrom = record.Proposed
		}
	}
	return nil
}

func detect(ctx context.Context, repo *workspace.Repo, tree string) (check.Detected, error) {
	files, err := repo.Files(ctx, tree)
	if err != nil {
		return check.Detected{}, err
	}
	return check.Detect(repo.FS(ctx, tree, files)), nil
}
