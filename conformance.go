package millrun

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/conformance"
	"github.com/millrun/millrun/record"
)

type (
	// ConformanceMode is what [Runtime.Conformance] checks the adapters against.
	ConformanceMode = conformance.Mode
	// ConformanceStatus is the verdict on an agent or on one check.
	ConformanceStatus = conformance.Status
	// AgentConformance is one agent's Name, Status, Version and Checks, and the
	// Reason if checks were left out.
	AgentConformance = conformance.Result
	// ConformanceCheck has a Name, a Status and, unless it passed, Details.
	ConformanceCheck = conformance.Check
)

const (
	// ConformanceFixtures replays recordings through each parser, and starts no process.
	ConformanceFixtures = conformance.Fixtures
	// ConformanceFake launches and supervises a shell script in each CLI's place.
	ConformanceFake = conformance.Fake
	// ConformanceReal runs the installed CLIs against a scripted model on loopback,
	// with a temporary home, a made-up key and none of the user's credentials.
	ConformanceReal = conformance.Real
)

// The verdicts of [Runtime.Conformance].
const (
	ConformancePassed       = conformance.Passed
	ConformanceDrift        = conformance.Drift
	ConformanceNotInstalled = conformance.NotInstalled
	ConformanceNotChecked   = conformance.NotChecked
)

// ConformanceOptions configures [Runtime.Conformance].
type ConformanceOptions struct {
	// Mode defaults to [ConformanceFixtures].
	Mode ConformanceMode
	// Agents are the names to check; all of them by default.
	Agents []string
}

// ConformanceReport is what [Runtime.Conformance] found.
type ConformanceReport struct {
	Mode ConformanceMode `json:"mode"`
	// OK says that no agent has drifted, and that at least one passed.
	OK     bool               `json:"ok"`
	Agents []AgentConformance `json:"agents"`
}

// Conformance looks for flags and stream lines on which an adapter and its agent
// disagree. It calls no real model and stores nothing. Drift is in the report: an
// error means bad configuration, an unknown name or mode, or that ctx ended. A
// program's own adapter is not checked here, but by package millruntest. A nil
// opts means the defaults.
func (r *Runtime) Conformance(ctx context.Context, opts *ConformanceOptions) (*ConformanceReport, error) {
	ctx, leave, err := r.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	opts = cmp.Or(opts, &ConformanceOptions{})
	mode := cmp.Or(opts.Mode, ConformanceFixtures)
	if !slices.Contains([]ConformanceMode{ConformanceFixtures, ConformanceFake, ConformanceReal}, mode) {
		return nil, agent.Errorf(record.InvalidInput, "there is no conformance mode %q", mode).WithHint("use fixtures, fake or real")
	}
	agents, err := r.roster()
	if err != nil {
		return nil, err
	}
	names := opts.Agents
	if len(names) == 0 {
		names = agents.Names()
	}
	adapters := make([]agent.Adapter, len(names))
	for i, name := range names {
		if adapters[i], err = agents.Adapter(name); err != nil {
			return nil, err
		}
	}

	report := &ConformanceReport{Mode: mode, Agents: make([]AgentConformance, len(names))}
	checker := conformance.NewChecker(mode, r.options.Env)
	var checking sync.WaitGroup
	for i, name := range names {
		checking.Go(func() { report.Agents[i] = checker.Check(ctx, name, adapters[i]) })
	}
	if checking.Wait(); ctx.Err() != nil {
		return nil, ctx.Err()
	}
	report.OK = report.has(ConformancePassed) && !report.has(ConformanceDrift)
	return report, nil
}

func (r *ConformanceReport) has(status ConformanceStatus) bool {
	return slices.ContainsFunc(r.Agents, func(a AgentConformance) bool { return a.Status == status })
}
