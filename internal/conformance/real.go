package conformance

import (
	"context"
	"errors"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/agent/openai"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/millruntest"
)

// Subject returns an adapter as a subject of the suite, or false if it cannot be
// pointed at the scripted model. Of env it gets only what finds and starts programs.
func Subject(adapter agent.Adapter, env []string) (millruntest.Subject, bool) {
	kept := []string{"PATH=" + proc.Getenv(env, "PATH")}
	for _, name := range []string{"CLAUDE_BIN", "CODEX_BIN", "GEMINI_BIN", "OPENCODE_BIN", "KIMI_BIN", "SystemRoot", "ComSpec", "PATHEXT"} {
		if value := proc.Getenv(env, name); value != "" {
			kept = append(kept, name+"="+value)
		}
	}
	if _, ok := adapter.(openai.Adapter); ok {
		return millruntest.Subject{
			Model: "m2", Effort: "low", Sent: []string{`"reasoning_effort":"low"`},
			Connect: func(modelURL string, req *agent.Request) (agent.Adapter, error) {
				req.Env = append(req.Env, kept...)
				return openai.Adapter{BaseURL: modelURL + "/v1", Model: "m1"}, nil
			},
		}, true
	}
	kind := kindOf(adapter)
	if kind == nil {
		return millruntest.Subject{}, false
	}
	kind.subject.Connect = func(modelURL string, req *agent.Request) (agent.Adapter, error) {
		scripted, err := PointAt(modelURL, req.Getenv("HOME"))
		req.Env = append(append(req.Env, kept...), scripted...)
		return adapter, err
	}
	return kind.subject, true
}

// real runs an installed agent through the suite.
func (c *Checker) real(ctx context.Context, adapter agent.Adapter) (result Result) {
	if err := adapter.Locate(c.env); err != nil {
		return Result{Status: NotInstalled, Reason: agent.AsError(err, agent.Unavailable).Message}
	}
	subject, ok := Subject(adapter, c.env)
	if !ok {
		return Result{Reason: "millrun cannot point this kind of agent at the scripted model"}
	}
	if prober, ok := adapter.(agent.Prober); ok && kindOf(adapter) != nil {
		probed := c.run(ctx, test{"probe", func(t millruntest.T) { probe(millruntest.NewScene(t, subject), prober, &result.Version) }})
		if result.Checks = []Check{probed}; probed.Status == NotChecked {
			return result
		}
	}
	var tests []test
	reached := false
	for i, story := range millruntest.Stories() {
		tests = append(tests, test{story.Name, func(t millruntest.T) {
			scene := millruntest.NewScene(t, subject)
			if i == 0 {
				defer func() { reached = len(scene.Model.Requests()) > 0 }()
			}
			story.Tell(scene)
		}})
	}
	if result.Checks = append(result.Checks, c.run(ctx, tests[0])); !reached {
		result.Reason = "it never reached the scripted model, so the other checks were not made"
		return result
	}
	result.Checks = append(result.Checks, c.runAll(ctx, tests[1:])...)
	return result
}

func probe(s *millruntest.Scene, prober agent.Prober, version *string) {
	ctx, cancel := context.WithTimeout(s.Context(), s.Request.Limits.Timeout)
	defer cancel()
	found, err := agent.Probe(ctx, prober, s.Request)
	*version = found.Version
	switch failure := agent.AsError(err, agent.ExecutionFailed); {
	case errors.Is(err, agent.Unavailable):
		s.Skipf("it does not start with a temporary home and an empty environment: %s", failure.Message)
	case err != nil:
		s.Errorf("%s", failure.Message)
	}
}
