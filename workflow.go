package millrun

import (
	"cmp"
	"context"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/millrun/millrun/internal/check"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/roster"
	"github.com/millrun/millrun/internal/step"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// workflow is a request for a run that ends in a commit: an implementation or a goal.
type workflow struct {
	kind                  record.Kind
	id, dir, base, ticket string
	// flags has an entry in Roles for each role that the run needs.
	flags  *config.Project
	hosted bool
	scope  []string
}

// roleLayer gives each role the common model and effort, unless it names another agent.
func roleLayer(common Role, roles map[string]Role) map[string]config.Role {
	layer := map[string]config.Role{}
	for name, role := range roles {
		if role.Agent == "" || role.Agent == common.Agent {
			role.Model, role.Effort = cmp.Or(role.Model, common.Model), cmp.Or(role.Effort, common.Effort)
		}
		layer[name] = config.Role(role)
	}
	return layer
}

// newWorkflow returns a run that has not started, with its settings and base fixed.
func (r *Runtime) newWorkflow(ctx context.Context, repo *workspace.Repo, request workflow) (*flow.State, *step.Performer, error) {
	if err := checkCount("folders in the scope", len(request.scope)); err != nil {
		return nil, nil, err
	}
	ticket, err := plainTicket(map[record.Kind]string{record.KindImplement: "ticket", record.KindGoal: "objective"}[request.kind], request.ticket)
	if err != nil {
		return nil, nil, err
	}
	agents, err := r.roster()
	if err != nil {
		return nil, nil, err
	}
	settings, err := workflowSettings(agents, repo, request.flags)
	if err != nil {
		return nil, nil, err
	}
	settings.Hosted, settings.Scope = request.hosted, request.scope
	if dir, _ := directory(request.dir); dir != repo.Root {
		folder, _ := filepath.Rel(repo.Root, dir) // Git has just found the one from the other.
		settings.Folder = filepath.ToSlash(folder)
	}
	state, err := r.newState(request.kind, request.id, repo.Root, ticket, settings)
	if err != nil {
		return nil, nil, err
	}
	if request.hosted {
		state.Worktree = repo.Root
	}
	return state, &step.Performer{Roster: agents, Repos: []*workspace.Repo{repo}, Prompt: ticket}, settleBase(ctx, repo, state, cmp.Or(request.base, "HEAD"))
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
	for name := range flags.Roles {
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
	state.Base.Branch, state.Progress.Candidate = repo.BranchOf(ctx, ref), state.BaseCandidate()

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
	if settings.Checks != nil && len(settings.Scope) == 0 {
		return nil
	}
	tree, err := openTree(ctx, repo, base.Tree)
	if err != nil {
		return err
	}
	if settings.Scope, err = scopeIn(tree, settings.Scope); err != nil || settings.Checks != nil {
		return err
	}
	detectChecks(tree, settings)
	return nil
}

// detectChecks prefers what the folders in scope have of their own. A folder that
// the run was merely started in counts only if the root has nothing.
func detectChecks(tree fs.FS, settings *record.Settings) {
	root, folders := check.Detect(tree), settings.Scope
	if len(folders) == 0 && len(root.Checks) == 0 && settings.Folder != "" {
		folders = []string{settings.Folder}
	}
	settings.Checks, settings.ChecksFrom = root.Checks, record.Detected
	if own := detectIn(tree, folders); len(own.Checks) > 0 {
		settings.Checks = own.Checks
		// A workspace is set up from its root.
		if settings.SetupFrom == record.Detected && len(root.Setup) == 0 {
			settings.Setup, settings.SetupFrom = own.Setup, record.Configured
		}
	}
	if len(settings.Checks) == 0 {
		settings.ChecksFrom = record.Proposed
	}
}

func openTree(ctx context.Context, repo *workspace.Repo, tree string) (fs.FS, error) {
	files, err := repo.Files(ctx, tree)
	return repo.FS(ctx, tree, files), err
}
