package millrun

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/millrun/millrun/internal/inspect"
)

type (
	// AgentInfo is what is known of one agent: its Name, Path, Version, Login,
	// Billing, Models and Capabilities, and a Problem if one was found.
	AgentInfo = inspect.Agent
	// AgentProblem has a Class, a Message and a Hint.
	AgentProblem = inspect.Problem
	// ProblemClass is a kind of [AgentProblem].
	ProblemClass = inspect.Class
)

// The classes of [AgentProblem].
const (
	NotInstalled    = inspect.NotInstalled
	NotExecutable   = inspect.NotExecutable
	AuthMissing     = inspect.AuthMissing
	NetworkError    = inspect.NetworkError
	UnsupportedFlag = inspect.UnsupportedFlag
	ProbeFailed     = inspect.ProbeFailed
)

// DetectOptions configures [Runtime.Detect]. Every field may be left zero.
type DetectOptions struct {
	// Agents are the names to look at; all of them by default.
	Agents []string
	// Refresh probes afresh. Otherwise findings are reused for some hours, while
	// the agent's program, login files, settings and environment stay the same.
	Refresh bool
	// Timeout is for each agent; a minute by default.
	Timeout time.Duration
}

// Detect describes the agents, installed or not, in order of preference or as
// opts names them. It probes them in parallel, outside any repository, and calls
// no model. An agent's failure is its Problem, not an error: an error means bad
// configuration, an unknown name, or that ctx ended. A nil opts means the defaults.
func (r *Runtime) Detect(ctx context.Context, opts *DetectOptions) ([]AgentInfo, error) {
	var all []AgentInfo
	names, err := r.detectEach(ctx, opts, func(info AgentInfo) bool {
		all = append(all, info)
		return true
	})
	if err != nil {
		return nil, err
	}
	return inOrder(all, names), nil
}

// DetectStream is [Runtime.Detect], yielding each agent as soon as it is known.
// An error is yielded last. Leaving the loop ends the remaining probes.
func (r *Runtime) DetectStream(ctx context.Context, opts *DetectOptions) iter.Seq2[AgentInfo, error] {
	return func(yield func(AgentInfo, error) bool) {
		if _, err := r.detectEach(ctx, opts, func(info AgentInfo) bool { return yield(info, nil) }); err != nil {
			yield(AgentInfo{}, err)
		}
	}
}

func (r *Runtime) detectEach(ctx context.Context, opts *DetectOptions, yield func(AgentInfo) bool) (names []string, _ error) {
	ctx, leave, err := r.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	opts = cmp.Or(opts, &DetectOptions{})
	agents, err := r.roster()
	if err != nil {
		return nil, err
	}
	if names = opts.Agents; len(names) == 0 {
		names = agents.Names()
	}
	for _, name := range names {
		if _, err := agents.Adapter(name); err != nil {
			return nil, err
		}
	}
	inspector := inspect.Inspector{Roster: agents, Home: r.options.Home, Refresh: opts.Refresh, Timeout: opts.Timeout}
	for info := range inspector.Agents(ctx, names) {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if !yield(info) {
			break
		}
	}
	return names, nil
}

func inOrder(agents []AgentInfo, names []string) []AgentInfo {
	slices.SortFunc(agents, func(a, b AgentInfo) int { return slices.Index(names, a.Name) - slices.Index(names, b.Name) })
	return agents
}
