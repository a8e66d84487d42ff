package millrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/inspect"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/redact"
	"github.com/millrun/millrun/internal/roster"
	"github.com/millrun/millrun/record"
)

// Health is the outcome of one [Diagnosis].
type Health string

const (
	// HealthOK: nothing is wrong.
	HealthOK Health = "ok"
	// HealthWarning: runs can go ahead, but something deserves attention.
	HealthWarning Health = "warning"
	// HealthFailed: this would stop a run.
	HealthFailed Health = "failed"
)

// Diagnosis is one thing that [Runtime.Doctor] looked at.
type Diagnosis struct {
	// Subject is git, boundary, home, store, config, repository, identity,
	// checks, agents, or "agent NAME". A subject may have several diagnoses.
	Subject string `json:"subject"`
	Health  Health `json:"status"`
	Message string `json:"message"`
	// Hint says how to mend what is wrong.
	Hint string `json:"hint,omitempty"`
}

// DoctorReport is all that [Runtime.Doctor] found.
type DoctorReport struct {
	// OK says that no diagnosis is [HealthFailed].
	OK        bool        `json:"ok"`
	Diagnoses []Diagnosis `json:"diagnoses"`
	Agents    []AgentInfo `json:"agents"`
}

// DoctorOptions configures [Runtime.Doctor].
type DoctorOptions struct {
	// Dir is any folder of the repository; the current directory by default.
	Dir string
}

// Doctor says what would stop or weaken a run with the default options, and how
// to mend it. It probes the agents afresh, and runs no check and no model. What
// is wrong is in the report: an error means that ctx ended or the runtime is
// closed. A nil opts means the defaults.
func (r *Runtime) Doctor(ctx context.Context, opts *DoctorOptions) (*DoctorReport, error) {
	ctx, leave, err := r.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	_, storeErr := r.List(ctx, &ListOptions{Limit: 1})
	return r.diagnose(ctx, opts, storeErr)
}

// Doctor is [Runtime.Doctor] for a runtime that may not open: it opens one with
// runtimeOpts, and makes a failure to do so part of the report.
func Doctor(ctx context.Context, runtimeOpts *Options, opts *DoctorOptions) (*DoctorReport, error) {
	r, err := Open(ctx, runtimeOpts)
	if err == nil {
		defer r.Close()
		return r.Doctor(ctx, opts)
	}
	unopened := &Runtime{options: *cmp.Or(runtimeOpts, &Options{})}
	if unopened.options.Env == nil {
		unopened.options.Env = os.Environ()
	}
	unopened.options.Home = cmp.Or(unopened.options.Home, config.Home(unopened.options.Env))
	return unopened.diagnose(ctx, opts, err)
}

// doctor is one examination. It uses nothing of the runtime but its options.
type doctor struct {
	runtime *Runtime
	mask    *redact.Masker
	report  DoctorReport
}

func (r *Runtime) diagnose(ctx context.Context, opts *DoctorOptions, storeErr error) (*DoctorReport, error) {
	d := &doctor{runtime: r, mask: redact.New(r.options.Env)}
	gitWorks := d.git(ctx)
	d.boundary()
	d.home()
	if storeErr != nil {
		d.fail("store", storeErr)
	} else {
		d.ok("store", "opens and can be read")
	}
	agents := d.userFile()
	layers := config.Layers{&agents.User.Project}
	if gitWorks {
		layers = d.repository(ctx, cmp.Or(opts, &DoctorOptions{}).Dir, layers)
	}
	d.agents(ctx, agents, layers)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	d.report.OK = !slices.ContainsFunc(d.report.Diagnoses, func(d Diagnosis) bool { return d.Health == HealthFailed })
	return &d.report, nil
}

func (d *doctor) add(subject string, health Health, message, hint string) {
	d.report.Diagnoses = append(d.report.Diagnoses, Diagnosis{subject, health, d.mask.String(message), d.mask.String(hint)})
}

func (d *doctor) ok(subject, format string, args ...any) {
	d.add(subject, HealthOK, fmt.Sprintf(format, args...), "")
}

func (d *doctor) fail(subject string, err error) {
	failure := agent.AsError(err, record.IOFailed)
	d.add(subject, HealthFailed, failure.Message, failure.Hint)
}

func (d *doctor) boundary() {
	if name := proc.Confinement(); name != "none" {
		d.ok("boundary", "%s confines the writes of agents and checks", name)
		return
	}
	d.add("boundary", HealthWarning, "this system has no write boundary: only each agent's own restrictions apply, and none to checks",
		"use Linux with Landlock enabled, or macOS, or run millrun in a container")
}

func (d *doctor) home() {
	home := d.runtime.options.Home
	if d.runtime.options.Memory {
		d.ok("home", "none: runs last only until the runtime is closed")
		return
	}
	warnings, err := inspect.Home(home)
	if err != nil {
		d.fail("home", err)
		return
	}
	if len(warnings) == 0 {
		d.ok("home", "%s", home)
	}
	for _, warning := range warnings {
		d.add("home", HealthWarning, warning.Message, warning.Hint)
	}
}

// userFile returns the roster, which has no definitions if the file is broken.
func (d *doctor) userFile() *roster.Roster {
	options := &d.runtime.options
	agents, err := d.runtime.roster()
	if err != nil {
		d.fail("config", err)
		return &roster.Roster{User: &config.User{}, Registered: options.Agents, Env: options.Env}
	}
	d.validFile(config.UserFile(options.Env))
	return agents
}

func (d *doctor) validFile(path string) {
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		d.ok("config", "no %s, and none is needed", cmp.Or(path, "user file"))
	} else {
		d.ok("config", "%s is valid", path)
	}
}
