package record

import "github.com/millrun/millrun/agent"

// EventSchema is the value of [Event.SchemaVersion].
const EventSchema = "millrun.event.v1"

// Workflow events. An in-place run reports its agent's events directly; every
// process that drives a run logs run_started, and the run ends with run_finished.
const (
	EventStepStarted     agent.EventType = "step_started"
	EventStepSucceeded   agent.EventType = "step_succeeded"
	EventStepFailed      agent.EventType = "step_failed"
	EventStepBlocked     agent.EventType = "step_blocked"
	EventStepPaused      agent.EventType = "step_paused"
	EventStepInterrupted agent.EventType = "step_interrupted"
	// EventSpan follows the end of an attempt, with its duration and its own usage.
	EventSpan agent.EventType = "span"
	// EventQueued says that the run has been left for a worker.
	EventQueued agent.EventType = "run_queued"
	// EventAgent wraps what a step's agent did, in [Payload.Agent].
	EventAgent agent.EventType = "run_event"
	// EventCheckOutput has the command in Name and a piece of its output in Text.
	EventCheckOutput agent.EventType = "check_output"
)

// Event is one entry in a run's log.
type Event struct {
	SchemaVersion string `json:"schemaVersion"`
	// ID equals Sequence.
	ID int64 `json:"id"`
	// Sequence counts from 1 and has no gaps.
	Sequence int64 `json:"sequence"`
	// Timestamp is in Unix milliseconds.
	Timestamp int64   `json:"timestamp"`
	Scope     Scope   `json:"scope"`
	Event     Payload `json:"event"`
	// Terminal is set when the run has succeeded, failed or been cancelled.
	Terminal *Terminal `json:"terminal,omitzero"`
}

// Scope names the run that an event belongs to.
type Scope struct {
	// Kind is goal for a goal, and run for any other.
	Kind string `json:"kind"`
	ID   string `json:"id"`
}

// Payload is what happened. On an event that ends a step or a run, Usage is the
// run's total so far.
type Payload struct {
	agent.Event

	Step       string `json:"step,omitzero"`
	Attempt    int    `json:"attempt,omitzero"`
	DurationMS int64  `json:"durationMs,omitzero"`
	TaskID     string `json:"taskId,omitzero"`
	// Dependencies belong to task_created.
	Dependencies []string `json:"dependencies,omitzero"`
	// Tasks belong to the goal_started of a resume, whose tasks were created earlier.
	Tasks []TaskStanding `json:"tasks,omitzero"`
	Agent *agent.Event   `json:"event,omitzero"`
}

// Terminal says how a run ended.
type Terminal struct {
	// Result is success, failed or cancelled.
	Result string `json:"result"`
	// Reason is success, failed, timeout, canceled, interrupted,
	// validation_failed, execution_failed, unavailable or auth_missing.
	Reason string `json:"reason"`
}
