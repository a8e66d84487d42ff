package engine

import (
	"slices"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/record"
)

// edit returns a step, adding it if need be, and has the next commit store it.
func (d *Driver) edit(id string) *record.Step {
	place, ok := d.places[id]
	if !ok {
		place = len(d.state.Steps)
		d.places[id] = place
		d.state.Steps = append(d.state.Steps, record.Step{ID: id, Attempts: []record.Attempt{}, Usage: agent.NoUsage()})
	}
	if !slices.Contains(d.next.Steps, place) {
		d.next.Steps = append(d.next.Steps, place)
	}
	return &d.state.Steps[place]
}

func lastAttempt(step *record.Step) *record.Attempt { return &step.Attempts[len(step.Attempts)-1] }

func (d *Driver) startAttempt(task flow.Task) *Job {
	step := d.edit(task.Step)
	number := len(step.Attempts) + 1
	step.Status = record.StepRunning
	step.Attempts = append(step.Attempts, record.Attempt{Number: number, Status: record.StepRunning, StartedAt: time.Now(), Owner: d.claim.Owner()})
	d.announce(record.Payload{Type: record.EventStepStarted, Step: task.Step, Attempt: number})

	job := &Job{Step: task.Step, Attempt: number, driver: d, background: task.Background}
	if of := d.state.Task(task.Step); of != nil {
		job.TaskID = of.ID
	}
	d.running[task.Step] = job
	return job
}

func (d *Driver) finishAttempt(done finished) {
	step, outcome := done.job.Step, done.outcome
	delete(d.running, step)
	if outcome.Err != nil {
		outcome.Err = d.masked(outcome.Err)
	}
	for _, notice := range outcome.Notices {
		d.state.Notice("%s", d.engine.Mask(notice))
	}
	if outcome.Errand != nil {
		d.absorb(step, outcome.Errand)
	}
	d.tick()
	d.endAttempt(step, d.flow.Apply(d.state, step, outcome), outcome.Err, time.Now())
	if outcome.Rival != nil {
		d.spent = d.spent.Add(*outcome.Rival.InvocationUsage)
		d.total(d.edit(step))
	}
	if outcome.Result != "" {
		lastAttempt(d.edit(step)).Tree = outcome.Result
	}
}

func (d *Driver) masked(err *agent.Error) *agent.Error {
	safe := *err
	safe.Message, safe.Hint = d.engine.Mask(err.Message), d.engine.Mask(err.Hint)
	return &safe
}

func (d *Driver) endAttempt(id string, verdict flow.Verdict, cause *agent.Error, at time.Time) {
	step := d.edit(id)
	attempt := lastAttempt(step)
	attempt.Status, attempt.Summary, attempt.Error, attempt.Tree = verdict.Status, verdict.Summary, cause, d.state.Tree
	attempt.DurationMS = max(at.Sub(attempt.StartedAt).Milliseconds(), 0)
	step.Status = verdict.Status
	step.DurationMS += attempt.DurationMS

	event := agent.Event{Type: "step_" + agent.EventType(verdict.Status), Message: verdict.Summary, Usage: new(d.settled)}
	if cause != nil {
		event.Code = cause.Code
	}
	d.announce(record.Payload{Event: event, Step: id, Attempt: attempt.Number, DurationMS: attempt.DurationMS})
	d.noteSpan(id, attempt)
}

// conclude records why the run stops.
func (d *Driver) conclude(decision flow.Decision) {
	s := d.state
	s.Waiting, s.Error = decision.Wait, decision.Error
	if wait := decision.Wait; wait != nil {
		s.Status = record.Waiting
		event := agent.Event{Type: record.EventStepPaused, ID: wait.ID, Name: string(wait.For), Message: wait.Message}
		if wait.For == record.NeedAnswer || wait.For == record.NeedRecovery || wait.For == record.NeedEnvironment {
			event.Type = record.EventStepBlocked
		}
		d.announce(record.Payload{Event: event, Step: wait.Step})
		return
	}

	terminal := &record.Terminal{Result: "success", Reason: "success"}
	s.Status = record.Succeeded
	if err := decision.Error; err != nil {
		s.Status = record.Failed
		if err.Code == agent.Cancelled {
			s.Status = record.Cancelled
		}
		terminal = &record.Terminal{Result: string(s.Status), Reason: reason(err.Code)}
		d.announce(record.Payload{Type: agent.ErrorEvent, Code: err.Code, Message: err.Message})
	}
	d.announce(record.Payload{Type: agent.RunFinished, Result: terminal.Result, Usage: new(s.Usage)})
	d.next.Events[len(d.next.Events)-1].Terminal = terminal
}

func reason(code agent.Code) string {
	switch code {
	case agent.Cancelled:
		return "canceled"
	case agent.Timeout, agent.Stalled:
		return "timeout"
	case agent.Unavailable, agent.Unsupported:
		return "unavailable"
	case agent.AuthMissing:
		return "auth_missing"
	case agent.ExecutionFailed, record.Stopped:
		return "execution_failed"
	case agent.OutputInvalid, record.AttemptsExhausted, record.NoProgress, record.BoundaryViolated, record.ValidationFailed:
		return "validation_failed"
	case record.TaskGraphInvalid:
		return "task_graph_invalid"
	}
	return "failed"
}
