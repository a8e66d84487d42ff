package millrun

import (
	"context"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/record"
)

// Diagnostics describes a run for a public bug report. It is built from a list
// of what is safe, not by scrubbing: codes, counts and times, and never text
// that a person, an agent or a command wrote, nor any path.
type Diagnostics struct {
	SchemaVersion string `json:"schemaVersion"`
	Millrun       string `json:"millrun"`
	System        string `json:"system"`
	Boundary      string `json:"boundary"`

	FlowVersion int           `json:"flowVersion"`
	Kind        record.Kind   `json:"kind"`
	Status      record.Status `json:"status"`
	WaitingFor  record.Need   `json:"waitingFor,omitempty"`
	Error       agent.Code    `json:"error,omitempty"`
	Verified    bool          `json:"verified"`
	ChecksFrom  record.Source `json:"checksFrom,omitempty"`
	Limits      record.Limits `json:"limits"`
	Usage       Usage         `json:"usage"`
	// Checks and Steps have their commands, summaries and messages taken out.
	Checks []record.CheckResult `json:"checks,omitempty"`
	Steps  []record.Step        `json:"steps"`
	// Events counts the log's events by type.
	Events map[agent.EventType]int `json:"events"`
	// LogError is set if the log could not be read to its end.
	LogError agent.Code `json:"logError,omitempty"`
}

// Diagnostics returns a description of a run that is safe to publish.
func (r *Runtime) Diagnostics(ctx context.Context, id string) (*Diagnostics, error) {
	state, err := r.store.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	d := &Diagnostics{
		SchemaVersion: "millrun.diagnostics.v1", Millrun: Version(), Boundary: proc.Confinement(),
		System:      runtime.GOOS + "/" + runtime.GOARCH + " " + runtime.Version(),
		FlowVersion: state.Version, Kind: state.Kind, Status: state.Status, Verified: state.Verified,
		ChecksFrom: state.Settings.ChecksFrom, Limits: state.Settings.Limits, Usage: state.Usage,
		Steps: []record.Step{}, Events: map[agent.EventType]int{},
	}
	if state.Waiting != nil {
		d.WaitingFor = state.Waiting.For
	}
	if state.Error != nil {
		d.Error = state.Error.Code
	}
	if state.Receipt != nil {
		for _, check := range state.Receipt.Checks {
			d.Checks = append(d.Checks, record.CheckResult{Status: check.Status, ExitCode: check.ExitCode, DurationMS: check.DurationMS})
		}
	}
	// A broken user file must not stop a bug report; the kinds are then unknown.
	user, _ := config.LoadUser(r.options.Env)
	for _, step := range state.Steps {
		d.Steps = append(d.Steps, r.publicStep(step, user))
	}
	for event, err := range r.Events(ctx, id, nil) {
		if err != nil {
			d.LogError = agent.AsError(err, record.StoreFailed).Code
		} else if inner := event.Event.Agent; inner != nil {
			d.Events[inner.Type]++
		} else {
			d.Events[event.Event.Type]++
		}
	}
	return d, ctx.Err()
}

func (r *Runtime) publicStep(step record.Step, user *config.User) record.Step {
	public := record.Step{ID: step.ID, Status: step.Status, DurationMS: step.DurationMS, Calls: step.Calls, Usage: step.Usage}
	for _, attempt := range step.Attempts {
		kept := record.Attempt{Number: attempt.Number, Status: attempt.Status, StartedAt: attempt.StartedAt.UTC(), DurationMS: attempt.DurationMS}
		if attempt.Error != nil {
			kept.Error = &agent.Error{Code: attempt.Error.Code, Retryable: attempt.Error.Retryable}
		}
		for _, call := range attempt.Invocations {
			kind := "unknown"
			if user != nil {
				kind = config.KindOf(call.Agent, user.Agents[call.Agent])
			}
			kept.Invocations = append(kept.Invocations, record.Invocation{
				// A local server may name its model by a path.
				Agent: kind, Model: r.mask.String(call.Model[strings.LastIndex(filepath.ToSlash(call.Model), "/")+1:]),
				Purpose: call.Purpose, Boundary: call.Boundary, DurationMS: call.DurationMS, Turns: call.Turns, Usage: call.Usage, Error: call.Error,
			})
		}
		public.Attempts = append(public.Attempts, kept)
	}
	return public
}
