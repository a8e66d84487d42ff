package millrun

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/role"
	"github.com/millrun/millrun/internal/step"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

// GoalOptions configures [Runtime.Goal]. A field that is set beats the
// repository's millrun.toml, which beats the user's file.
type GoalOptions struct {
	Watch

	// ID names the run. By default one is made up.
	ID string
	// Queue, Remote and Labels are as in [ImplementOptions].
	Queue  bool
	Remote string
	Labels []string
	// Dir is any folder of the repository; the current directory by default.
	Dir string
	// Base is the commit to build on; HEAD by default.
	Base string
	// Graph is the plan. With one no planner is called, and the objective may be empty.
	Graph *record.Graph
	// PullRequest has the branch pushed and a pull request opened, after a resume too.
	PullRequest *Publication

	// Agent, Model and Effort apply to each role that does not name its own.
	Agent  string
	Model  string
	Effort string
	// Developer does the tasks that name no agent, and settles conflicts.
	Planner, Developer Role
	// Permission is the tasks' and their validation commands'; [WorkspaceWrite] by default.
	Permission agent.Permission

	// Concurrency is how many tasks may run at once; 3 by default.
	Concurrency int
	// Retry applies to every task, wherever the task's own policy is silent.
	Retry record.RetryPolicy
	// TaskTimeout bounds each invocation of a task's agent.
	TaskTimeout time.Duration

	// These are as in [ImplementOptions].
	Scope         []string
	Checks        []string
	Setup         []string
	Copy          []string
	ApproveBefore []string
	// Limits are for all the tasks together. Attempts is how often an agent may
	// try at one conflict or, after a resume, at mending the merged tree.
	Limits Limits
}

const maxConcurrency = 256

// ParseGraph reads a task graph from JSON, as a planner would give it.
func ParseGraph(content string) (*record.Graph, error) {
	content, err := text.Read(strings.NewReader(content), MaxGraph)
	if err != nil {
		return nil, invalidGraph(fmt.Errorf("it %w", err))
	}
	graph, err := role.ParseGraph(content)
	return graph, invalidGraph(err)
}

func invalidGraph(err error) error {
	if err == nil {
		return nil
	}
	return agent.Errorf(record.TaskGraphInvalid, "the task graph is not valid: %v", err)
}

// Goal divides an objective into a graph of tasks, runs them side by side in
// worktrees of their own and merges the results. The merged tree is verified and
// guarded as a whole, and only then becomes a branch. A task's failure stops only
// what depends on it. Each task is a step of the run.
//
// It returns, and refuses, as [Runtime.Implement] does.
func (r *Runtime) Goal(ctx context.Context, objective string, opts *GoalOptions) (*Run, error) {
	ctx, leave, err := r.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	opts = cmp.Or(opts, &GoalOptions{})

	roles := map[string]Role{flow.Developer: opts.Developer}
	if opts.Graph == nil {
		roles[flow.Planner] = opts.Planner
	} else if objective == "" && len(opts.Graph.Tasks) > 0 {
		objective = cmp.Or(opts.Graph.Name, opts.Graph.Tasks[0].Title, "A goal")
	}
	schedule, err := opts.schedule()
	if err != nil {
		return nil, err
	}
	flags := &config.Project{
		Agent: opts.Agent, Checks: opts.Checks, Setup: opts.Setup, Copy: opts.Copy, Limits: opts.Limits.layer(),
		Gates: config.Gates{ApproveBefore: opts.ApproveBefore}, Roles: roleLayer(Role{Agent: opts.Agent, Model: opts.Model, Effort: opts.Effort}, roles),
	}
	repo, err := r.repository(ctx, opts.Dir)
	if err != nil {
		return nil, err
	}
	state, performer, err := r.newWorkflow(ctx, repo, workflow{kind: record.KindGoal, id: opts.ID, dir: opts.Dir, base: opts.Base, ticket: objective, flags: flags, scope: opts.Scope})
	if err != nil {
		return nil, err
	}
	settings := state.Settings
	settings.Schedule, settings.Permission = schedule, cmp.Or(opts.Permission, WorkspaceWrite)
	settings.Sharers, settings.Publication = schedule.Concurrency, opts.PullRequest
	if settings.ChecksFrom == record.Proposed || settings.Permission == ReadOnly {
		settings.Checks, settings.ChecksFrom = nil, record.Detected
	}
	if opts.Graph != nil {
		// The graph is stored, and so is masked like any other text.
		encoded, err := json.Marshal(opts.Graph)
		if err != nil {
			return nil, err
		}
		if len(encoded) > MaxGraph {
			return nil, invalidGraph(fmt.Errorf("it is over the limit of %d MiB", MaxGraph>>20))
		}
		crew := step.Crew(performer.Roster, settings)
		if r.roams(placement{queue: opts.Queue}) {
			crew.Admit = func(string) error { return nil } // A task waits for a worker that has its agent.
		}
		graph, err := role.DecodeGraph(r.mask.JSON(encoded), settings.Prompt, crew)
		if err != nil {
			return nil, invalidGraph(err)
		}
		state.SetGraph(graph)
	}
	return r.start(ctx, state, performer, placement{opts.Queue, opts.Remote, opts.Labels}, &opts.Watch)
}

func (o *GoalOptions) schedule() (record.Schedule, error) {
	if o.Concurrency < 0 || o.Concurrency > maxConcurrency || o.TaskTimeout < 0 {
		return record.Schedule{}, agent.Errorf(record.InvalidInput, "concurrency must be from 1 to %d, and a task's timeout above 0", maxConcurrency)
	}
	if err := role.CheckRetryPolicy(o.Retry); err != nil {
		return record.Schedule{}, agent.AsError(err, record.InvalidInput)
	}
	return record.Schedule{Concurrency: cmp.Or(o.Concurrency, 3), Retry: o.Retry, TaskTimeoutMS: o.TaskTimeout.Milliseconds()}, nil
}
