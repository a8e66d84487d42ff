// Package inspect finds out what each agent is and whether it can work, without
// calling a model.
package inspect

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strings"
	"sync"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/redact"
	"github.com/millrun/millrun/internal/roster"
	"github.com/millrun/millrun/record"
)

// defaultTimeout allows for five slow CLIs that start at once on a small machine.
const defaultTimeout = time.Minute

// Class is a kind of problem with an agent.
type Class string

// The classes of problem.
const (
	NotInstalled    Class = "not_installed"
	NotExecutable   Class = "not_executable"
	AuthMissing     Class = "auth_missing"
	NetworkError    Class = "network_error"
	UnsupportedFlag Class = "unsupported_flag"
	ProbeFailed     Class = "probe_failed"
)

// Problem is why an agent cannot work, or could not be fully inspected.
type Problem struct {
	Class   Class  `json:"class"`
	Message string `json:"message"`
	Hint    string `json:"hint"`
}

// Agent is what is known of one agent. An empty Path, Version or Models is unknown.
type Agent struct {
	Name string `json:"name"`
	Path string `json:"path"`
	agent.Findings

	Capabilities agent.Capabilities `json:"capabilities"`
	// Problem is nil if none was found.
	Problem *Problem `json:"problem"`
	// Notice warns of a key variable that overrides a subscription.
	Notice string `json:"notice,omitempty"`
	// Cached says that the findings are those of an earlier probe.
	Cached bool `json:"cached"`
}

// Inspector probes the agents of a roster.
type Inspector struct {
	Roster *roster.Roster
	// Home holds the cache. Without it there is none.
	Home string
	// Refresh probes afresh, and replaces what is cached.
	Refresh bool
	// Timeout is for each agent; a minute if zero.
	Timeout time.Duration
}

// Agents probes the named agents in parallel, and yields each as it is done.
// When the loop ends, no probe is left running.
func (in *Inspector) Agents(ctx context.Context, names []string) iter.Seq[Agent] {
	return func(yield func(Agent) bool) {
		var probes sync.WaitGroup
		defer probes.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		done := make(chan Agent, len(names))
		for _, name := range names {
			probes.Go(func() { done <- in.inspect(ctx, name) })
		}
		for range names {
			if !yield(<-done) {
				return
			}
		}
	}
}

func (in *Inspector) inspect(ctx context.Context, name string) (result Agent) {
	result.Name = name
	defer func() {
		// A program's own adapter must not take the other results with it.
		if cause := recover(); cause != nil {
			result.Problem = &Problem{ProbeFailed, redact.New(in.Roster.Env).String(fmt.Sprint("the adapter panicked: ", cause)), "Report this to the adapter's author."}
		}
		result.Login = cmp.Or(result.Login, agent.LoginUnknown)
		result.Billing.Route = cmp.Or(result.Billing.Route, agent.RouteUnknown)
	}()
	adapter, req, err := in.Roster.Request("", record.Role{Agent: name})
	if err == nil {
		result.Capabilities = adapter.Capabilities()
		err = adapter.Locate(req.Env)
	}
	if err != nil {
		result.Problem = notFound(agent.AsError(err, agent.Unavailable))
		return result
	}
	prober, ok := adapter.(agent.Prober)
	if !ok {
		return result
	}
	outcome, survey := in.cachedProbe(ctx, name, prober, req)
	result.Path, result.Findings, result.Problem, result.Cached = survey.Path, outcome.Findings, outcome.Problem, outcome.cached
	if result.Billing.Route == "" {
		result.Billing = survey.Billing
	}
	result.Notice = notice(name, result.Billing)
	return result
}

func (in *Inspector) probe(ctx context.Context, prober agent.Prober, req *agent.Request) outcome {
	timeout := cmp.Or(in.Timeout, defaultTimeout)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	found, err := agent.Probe(ctx, prober, req)
	failure := agent.AsError(err, agent.ExecutionFailed)
	if failure == nil {
		return outcome{Findings: found}
	}
	class := map[agent.Code]Class{
		agent.Unavailable: NotExecutable, agent.AuthMissing: AuthMissing,
		agent.ProviderError: NetworkError, agent.Unsupported: UnsupportedFlag,
	}[failure.Code]
	if failure.Code == agent.Timeout {
		failure.Message = fmt.Sprintf("the agent did not answer within %v", timeout)
	}
	hint := cmp.Or(failure.Hint, "Try the agent by hand: it may be waiting for input or for the network.")
	return outcome{Findings: found, Problem: &Problem{cmp.Or(class, ProbeFailed), failure.Message, hint}}
}

// notFound classes an error of [agent.Adapter.Locate].
func notFound(failure *agent.Error) *Problem {
	hint := cmp.Or(failure.Hint, "Install the agent.")
	if strings.HasSuffix(failure.Message, "is not an executable program") {
		return &Problem{NotExecutable, failure.Message, "Make it executable (chmod +x), or replace it. " + hint}
	}
	return &Problem{NotInstalled, failure.Message, hint}
}
