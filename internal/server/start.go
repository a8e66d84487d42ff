package server

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// newRun asks for a run. A field with a kinds tag is refused for any other kind.
type newRun struct {
	Kind   record.Kind   `json:"kind,omitzero" enum:"implement,goal,run" default:"implement"`
	Prompt string        `json:"prompt,omitzero" doc:"The ticket, the objective or the prompt."`
	ID     string        `json:"id,omitzero"`
	Dir    string        `json:"dir,omitzero" doc:"On the server's machine; its repository by default."`
	Agent  string        `json:"agent,omitzero"`
	Model  string        `json:"model,omitzero"`
	Effort string        `json:"effort,omitzero"`
	Limits record.Limits `json:"limits,omitzero"`

	Base          string               `json:"base,omitzero" kinds:"implement goal"`
	Scope         []string             `json:"scope,omitzero" kinds:"implement goal"`
	Checks        []string             `json:"checks,omitzero" kinds:"implement goal"`
	Setup         []string             `json:"setup,omitzero" kinds:"implement goal"`
	Copy          []string             `json:"copy,omitzero" kinds:"implement goal"`
	ApproveBefore []string             `json:"approveBefore,omitzero" kinds:"implement goal"`
	PullRequest   *millrun.Publication `json:"pullRequest,omitzero" kinds:"implement goal"`
	Labels        []string             `json:"labels,omitzero" kinds:"implement goal" doc:"Those that a cluster's worker must have to take the run."`
	Remote        string               `json:"remote,omitzero" kinds:"implement goal" doc:"The git remote that a cluster's workers fetch from and push to."`
	Developer     millrun.ProjectRole  `json:"developer,omitzero" kinds:"implement goal"`

	Architect     millrun.ProjectRole `json:"architect,omitzero" kinds:"implement"`
	Reviewer      millrun.ProjectRole `json:"reviewer,omitzero" kinds:"implement"`
	Candidates    []millrun.Role      `json:"candidates,omitzero" kinds:"implement"`
	Repositories  []namedRepository   `json:"repositories,omitzero" kinds:"implement"`
	Change        string              `json:"change,omitzero" kinds:"implement"`
	Hosted        bool                `json:"hosted,omitzero" kinds:"implement"`
	LowConfidence string              `json:"lowConfidence,omitzero" kinds:"implement"`

	Planner       millrun.ProjectRole `json:"planner,omitzero" kinds:"goal"`
	Graph         *record.Graph       `json:"graph,omitzero" kinds:"goal"`
	Concurrency   int                 `json:"concurrency,omitzero" kinds:"goal"`
	Retry         record.RetryPolicy  `json:"retry,omitzero" kinds:"goal"`
	TaskTimeoutMS int64               `json:"taskTimeoutMs,omitzero" kinds:"goal"`

	Permission agent.Permission `json:"permission,omitzero" kinds:"goal run" enum:"read-only,workspace-write,full"`
	AddDirs    []string         `json:"addDirs,omitzero" kinds:"run"`
	Fallback   []string         `json:"fallback,omitzero" kinds:"run"`
	Schema     json.RawMessage  `json:"schema,omitzero" kinds:"run"`
	Session    string           `json:"session,omitzero" kinds:"run"`
}

type namedRepository struct {
	ID  string `json:"id"`
	Dir string `json:"dir"`
}

// checkKind keeps a gate or a check from being asked for and silently ignored.
func (n *newRun) checkKind() error {
	for field, value := range reflect.ValueOf(*n).Fields() {
		if kinds := strings.Fields(field.Tag.Get("kinds")); len(kinds) > 0 && !value.IsZero() && !slices.Contains(kinds, string(n.Kind)) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			return invalidf("%s does not apply to the kind %s", name, n.Kind).WithHint("it is for: %s", strings.Join(kinds, ", "))
		}
	}
	return nil
}

type startRequest struct {
	Key  string `header:"Idempotency-Key" maxLength:"255" doc:"Repeating a request with the same key returns the run that it started."`
	Body newRun
}

type startReply struct {
	Location string `header:"Location"`
	Body     *millrun.Run
}

func (s *Server) start(ctx context.Context, in *startRequest) (*startReply, error) {
	if err := in.Body.checkKind(); err != nil {
		return nil, err
	}
	run, err := s.queueOnce(ctx, in.Key, in.Body)
	if err != nil {
		return nil, err
	}
	return &startReply{Location: apiPrefix + "/runs/" + run.ID, Body: run}, nil
}

func (s *Server) queue(ctx context.Context, n newRun) (*millrun.Run, error) {
	dir, limits := s.resolve(n.Dir), limitsOf(n.Limits)
	switch n.Kind {
	case record.KindRun:
		var addDirs []string
		for _, added := range n.AddDirs {
			addDirs = append(addDirs, s.resolve(added))
		}
		return s.rt.Run(ctx, n.Prompt, &millrun.RunOptions{
			Queue: true, ID: n.ID, Dir: dir, Agent: n.Agent, Model: n.Model, Effort: n.Effort, Limits: limits,
			Permission: n.Permission, AddDirs: addDirs, Fallback: n.Fallback, Schema: n.Schema, Session: n.Session,
		})
	case record.KindGoal:
		return s.rt.Goal(ctx, n.Prompt, &millrun.GoalOptions{
			Queue: true, ID: n.ID, Dir: dir, Agent: n.Agent, Model: n.Model, Effort: n.Effort, Limits: limits,
			Base: n.Base, Scope: n.Scope, Checks: n.Checks, Setup: n.Setup, Copy: n.Copy, ApproveBefore: n.ApproveBefore, PullRequest: n.PullRequest,
			Labels: n.Labels, Remote: n.Remote,
			Planner: millrun.Role(n.Planner), Developer: millrun.Role(n.Developer), Permission: n.Permission,
			Graph: n.Graph, Concurrency: n.Concurrency, Retry: n.Retry, TaskTimeout: duration(n.TaskTimeoutMS),
		})
	}
	var repositories []millrun.Repository
	for _, repository := range n.Repositories {
		repositories = append(repositories, millrun.Repository{ID: repository.ID, Dir: s.resolve(repository.Dir)})
	}
	return s.rt.Implement(ctx, n.Prompt, &millrun.ImplementOptions{
		Queue: true, ID: n.ID, Dir: dir, Agent: n.Agent, Model: n.Model, Effort: n.Effort, Limits: limits,
		Base: n.Base, Scope: n.Scope, Checks: n.Checks, Setup: n.Setup, Copy: n.Copy, ApproveBefore: n.ApproveBefore, PullRequest: n.PullRequest,
		Labels: n.Labels, Remote: n.Remote,
		Architect: millrun.Role(n.Architect), Developer: millrun.Role(n.Developer), Reviewer: millrun.Role(n.Reviewer),
		Candidates: n.Candidates, Repositories: repositories, Change: n.Change, Hosted: n.Hosted, LowConfidence: n.LowConfidence,
	})
}
