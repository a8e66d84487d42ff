package millrun

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/inspect"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

const (
	smokeAnswer = "MILLRUN_SMOKE_OK"
	smokePrompt = "This is a connection test. Use no tools. Reply with exactly this and nothing else: " + smokeAnswer
	// smokeFile gives an agent something to damage. It holds its own name.
	smokeFile    = "smoke.txt"
	smokeTimeout = 3 * time.Minute
)

// SmokeOptions configures [Runtime.Smoke].
type SmokeOptions struct {
	// Agent defaults to the one in the user's file, or else the first installed.
	Agent string
	Model string
	// AllowRealRun permits the call, which may cost money.
	AllowRealRun bool
	// Timeout is 3 minutes by default.
	Timeout time.Duration
}

// SmokeReport says what [Runtime.Smoke] did, or would do.
type SmokeReport struct {
	Agent    string        `json:"agent"`
	Model    string        `json:"model,omitempty"`
	Billing  agent.Billing `json:"billing"`
	Notice   string        `json:"notice,omitempty"`
	Prompt   string        `json:"prompt"`
	Expected string        `json:"expected"`

	// Ran says that the call was made. Without it the rest is empty.
	Ran bool `json:"ran"`
	// Passed says that the answer was the expected one and no file changed.
	Passed bool `json:"passed"`
	// Error is why a call did not pass.
	Error      *Error `json:"error"`
	Output     string `json:"output"`
	Boundary   string `json:"boundary,omitempty"`
	Usage      Usage  `json:"usage"`
	DurationMS int64  `json:"durationMs"`
}

// Smoke proves that an agent works, with one read-only call in a scratch folder
// that is neither retried nor stored. Without opts.AllowRealRun it starts no
// process, and only says what it would do. A call that fails is in the report:
// an error means that the request was refused. A nil opts means the defaults.
func (r *Runtime) Smoke(ctx context.Context, opts *SmokeOptions) (*SmokeReport, error) {
	ctx, leave, err := r.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	opts = cmp.Or(opts, &SmokeOptions{})
	agents, err := r.roster()
	if err != nil {
		return nil, err
	}
	role, err := cast(agents, Role{Agent: cmp.Or(opts.Agent, agents.User.Agent), Model: opts.Model})
	if err != nil {
		return nil, err
	}
	adapter, req, err := agents.Request("", role)
	if err != nil {
		return nil, err
	}
	req.Prompt, req.Limits.Timeout, req.Sandbox.Protected = smokePrompt, cmp.Or(opts.Timeout, smokeTimeout), []string{r.options.Home}
	if err := agent.Admit(adapter, req); err != nil {
		return nil, err
	}
	report := &SmokeReport{
		Agent: role.Agent, Model: req.Model, Notice: inspect.BillingNotice(agents, role.Agent),
		Prompt: smokePrompt, Expected: smokeAnswer, Usage: agent.NoUsage(),
	}
	if prober, ok := adapter.(agent.Prober); ok {
		report.Billing = prober.Survey(req).Billing
	}
	report.Billing.Route = cmp.Or(report.Billing.Route, agent.RouteUnknown)
	if opts.AllowRealRun {
		if err := report.call(ctx, adapter, req); err != nil {
			return nil, agent.Errorf(record.IOFailed, "there is no scratch folder: %v", err).WithHint("set TMPDIR to a folder that you can write to")
		}
	}
	return report, nil
}

// call returns an error only if it could not make the scratch folder.
func (s *SmokeReport) call(ctx context.Context, adapter agent.Adapter, req *agent.Request) (err error) {
	if req.Dir, err = os.MkdirTemp("", "millrun-smoke-"); err != nil {
		return err
	}
	defer os.RemoveAll(req.Dir)
	if err := os.WriteFile(filepath.Join(req.Dir, smokeFile), []byte(smokeFile), 0o600); err != nil {
		return err
	}
	started := time.Now()
	result, runErr := agent.Run(ctx, adapter, req, nil)
	s.Ran, s.DurationMS = true, time.Since(started).Milliseconds()
	s.Output, s.Usage, s.Boundary, s.Model = text.Cut(result.Text, 2000), result.Usage, result.Boundary, cmp.Or(result.Model, s.Model)
	switch {
	case !untouched(req.Dir):
		s.Error = agent.Errorf(record.BoundaryViolated, "the agent changed files during a read-only call").
			WithHint("do not rely on it to be read-only here; `millrun doctor` shows the boundary in force")
	case runErr != nil:
		s.Error = agent.AsError(runErr, agent.ExecutionFailed)
	// Containing the text is not enough: so does an echo of the prompt.
	case strings.Trim(result.Text, " \t\r\n.`*\"'") != smokeAnswer:
		s.Error = agent.Errorf(agent.OutputInvalid, "the agent answered %q, not %s", text.Line(result.Text, 200), smokeAnswer).
			WithHint("it can be reached but does not follow a plain instruction: try another model")
	}
	s.Passed = s.Error == nil
	return nil
}

func untouched(dir string) bool {
	entries, _ := os.ReadDir(dir)
	if len(entries) != 1 || !entries[0].Type().IsRegular() {
		return false
	}
	content, _ := os.ReadFile(filepath.Join(dir, smokeFile))
	return string(content) == smokeFile
}
