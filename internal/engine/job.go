package engine

import (
	"context"
	"slices"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/record"
)

// Job is one attempt at one step, and the performer's line to the engine.
type Job struct {
	// State is the run when the attempt began.
	State *flow.State
	Step  string
	// Attempt counts from 1 and never resets.
	Attempt int
	// TaskID is set if the step is a task of a goal.
	TaskID string

	driver     *Driver
	background bool
	cancel     context.CancelFunc
	// reserved is what the invocation under way may spend, and nil between invocations.
	reserved *agent.Limits
	// used is what that invocation has used so far.
	used agent.Usage
}

// Emit logs something that the step's agent did.
func (j *Job) Emit(event agent.Event) {
	if j.State.Kind == record.KindRun {
		j.driver.claim.Append(&record.Payload{Event: event})
		return
	}
	j.driver.claim.Append(&record.Payload{Type: record.EventAgent, Step: j.Step, Attempt: j.Attempt, TaskID: j.TaskID, Agent: new(event)})
}

// Output logs a piece of a command's output.
func (j *Job) Output(command, text string) {
	j.driver.claim.Append(&record.Payload{Type: record.EventCheckOutput, Name: command, Text: text, Step: j.Step, Attempt: j.Attempt, TaskID: j.TaskID})
}

// Seat returns the role's conversation as it stands now.
func (j *Job) Seat() flow.Seat {
	j.driver.mu.Lock()
	defer j.driver.mu.Unlock()
	return j.driver.state.Progress.Seats[j.Step]
}

// Save commits the role's conversation, and the invocations settled so far.
func (j *Job) Save(seat flow.Seat) error {
	d := j.driver
	d.mu.Lock()
	defer d.mu.Unlock()
	d.state.SetSeat(j.Step, seat)
	return d.commit()
}

// Steps returns a copy of the run's steps as they stand now.
func (j *Job) Steps() []record.Step {
	j.driver.mu.Lock()
	defer j.driver.mu.Unlock()
	steps := slices.Clone(j.driver.state.Steps)
	for i := range steps {
		steps[i].Attempts = slices.Clone(steps[i].Attempts)
	}
	return steps
}

// LastAttempt returns the latest attempt at a step that has one.
func (j *Job) LastAttempt(step string) record.Attempt {
	d := j.driver
	d.mu.Lock()
	defer d.mu.Unlock()
	return *lastAttempt(&d.state.Steps[d.places[step]])
}

// Attempts returns the attempts at the step, this one last.
func (j *Job) Attempts() []record.Attempt {
	d := j.driver
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.state.Steps[d.places[j.Step]].Attempts)
}

// Held returns a context that outlasts a cancellation, and ends only if this
// process loses the run.
func (j *Job) Held() context.Context { return j.driver.claim.Held() }

// Leaving returns a context that ends once this process is to give the run up.
func (j *Job) Leaving() context.Context { return j.driver.leaving }

// Abandon has the attempt count as interrupted, for the next owner to make again.
func (j *Job) Abandon() { j.cancel() }
