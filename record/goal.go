package record

import "github.com/millrun/millrun/agent"

// Graph is a goal's tasks: the planner's reply, or a person's plan file.
type Graph struct {
	// Name becomes the branch millrun/<name>. By default it comes from the objective.
	Name string `json:"name,omitempty"`
	// Tasks are stored in the order in which they are preferred: the one with the
	// longest chain of dependents first.
	Tasks       []Task       `json:"tasks"`
	TestChanges []TestChange `json:"testChanges,omitempty"`
}

// Task is one agent's share of a goal.
type Task struct {
	ID        string `json:"id"`
	Title     string `json:"title"`
	Objective string `json:"objective"`
	// Dependencies are the ids of the tasks whose results this one starts from.
	Dependencies []string `json:"dependencies,omitempty"`
	// AllowedFiles are the patterns of the only paths that the task may change.
	AllowedFiles []string `json:"allowedFiles,omitempty"`
	// ValidationCommands must pass in the task's worktree.
	ValidationCommands []string `json:"validationCommands,omitempty"`
	// AgentID defaults to the goal's developer.
	AgentID string `json:"agentId,omitempty"`
	// RetryPolicy overrides the goal's, field by field.
	RetryPolicy RetryPolicy `json:"retryPolicy,omitzero"`
}

// TaskStanding is where a task stands when its goal is resumed.
type TaskStanding struct {
	ID           string   `json:"id"`
	Title        string   `json:"title"`
	Dependencies []string `json:"dependencies,omitempty"`
	Done         bool     `json:"done"`
}

// RetryPolicy says when a task that has failed is tried again.
type RetryPolicy struct {
	// MaxAttempts is 1 by default.
	MaxAttempts int `json:"maxAttempts,omitempty"`
	// RetryableErrorCodes are the codes, or their beginnings, that are worth
	// another attempt. By default that is any but a cancellation, a failed
	// validation and a missing login.
	RetryableErrorCodes []string `json:"retryableErrorCodes,omitempty"`
	// BackoffMS is the wait before each further attempt.
	BackoffMS int64 `json:"backoffMs,omitempty"`
}

// Schedule is how a goal's tasks are run.
type Schedule struct {
	Concurrency int         `json:"concurrency"`
	Retry       RetryPolicy `json:"retry"`
	// TaskTimeoutMS bounds each invocation of a task's agent.
	TaskTimeoutMS int64 `json:"taskTimeoutMs,omitempty"`
}

// A goal's events. Those about a task name it in [Payload.TaskID].
const (
	EventGoalStarted         agent.EventType = "goal_started"
	EventTaskCreated         agent.EventType = "task_created"
	EventTaskStarted         agent.EventType = "task_started"
	EventTaskAttemptStarted  agent.EventType = "task_attempt_started"
	EventTaskAttemptFinished agent.EventType = "task_attempt_finished"
	// EventTaskFinished has the result success, failed or, for a task whose
	// dependency failed, blocked.
	EventTaskFinished   agent.EventType = "task_finished"
	EventGoalFinished   agent.EventType = "goal_finished"
	EventSchedulerError agent.EventType = "scheduler_error"
)

// A goal's failures.
const (
	TaskGraphInvalid agent.Code = "AGENT_TASK_GRAPH_INVALID"
	// ValidationFailed: a task's validation command failed, or it changed a file that it may not.
	ValidationFailed agent.Code = "VALIDATION_FAILED"
	// MergeConflict: no agent could settle a conflict between two results.
	MergeConflict agent.Code = "MERGE_CONFLICT"
)
