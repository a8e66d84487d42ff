// Package conformance finds drift between millrun's adapters and the agents that
// they drive, without calling a real model.
package conformance

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/millruntest"
)

// Mode is what the adapters are checked against.
type Mode string

// The modes.
const (
	Fixtures Mode = "fixtures"
	Fake     Mode = "fake"
	Real     Mode = "real"
)

// Status is the verdict on an agent or on one check.
type Status string

// The verdicts.
const (
	Passed       Status = "passed"
	Drift        Status = "drift"
	NotInstalled Status = "not_installed"
	NotChecked   Status = "not_checked"
)

// Result is the verdict on one agent.
type Result struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	// Version is that of the installed program, in real mode.
	Version string `json:"version,omitempty"`
	// Reason says why some checks, or all, were not made.
	Reason string  `json:"reason,omitempty"`
	Checks []Check `json:"checks"`
}

// Check is the verdict on one story or recording.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	// Details say what differed, or why the check was not made.
	Details []string `json:"details,omitempty"`
}

// Checker checks agents in one mode. It is safe for concurrent use.
type Checker struct {
	mode Mode
	env  []string
	// slots keeps slow CLIs from starving each other.
	slots chan struct{}
}

// NewChecker returns a checker that finds programs through env, and uses it for
// nothing else.
func NewChecker(mode Mode, env []string) *Checker {
	return &Checker{mode: mode, env: env, slots: make(chan struct{}, min(runtime.GOMAXPROCS(0), 8))}
}

// Check returns the verdict on an agent. It means nothing once ctx has ended.
func (c *Checker) Check(ctx context.Context, name string, adapter agent.Adapter) Result {
	var result Result
	switch kind := kindOf(adapter); {
	case c.mode == Real:
		result = c.real(ctx, adapter)
	case kind == nil:
		result.Reason = "there are recordings only of claude, codex, gemini, opencode and kimi"
	case c.mode == Fixtures:
		result.Checks = c.runAll(ctx, kind.fixtures(recordings))
	default:
		result.Checks = c.runAll(ctx, kind.fakes(c.env))
	}
	result.Name, result.Checks = name, append([]Check{}, result.Checks...)
	has := func(status Status) bool {
		return slices.ContainsFunc(result.Checks, func(check Check) bool { return check.Status == status })
	}
	switch {
	case result.Status != "":
	case has(Drift):
		result.Status = Drift
	case has(Passed):
		result.Status = Passed
	default:
		result.Status = NotChecked
	}
	return result
}

// test is a check that is yet to be made.
type test struct {
	name string
	run  func(millruntest.T)
}

func (c *Checker) runAll(ctx context.Context, tests []test) []Check {
	checks := make([]Check, len(tests))
	var running sync.WaitGroup
	for i, test := range tests {
		running.Go(func() { checks[i] = c.run(ctx, test) })
	}
	running.Wait()
	return checks
}

func (c *Checker) run(ctx context.Context, test test) Check {
	c.slots <- struct{}{}
	defer func() { <-c.slots }()
	return record(ctx, test)
}
