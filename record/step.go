package record

import (
	"time"

	"github.com/millrun/millrun/agent"
)

// StepStatus is where a step, or one attempt at it, stands.
type StepStatus string

const (
	StepRunning   StepStatus = "running"
	StepSucceeded StepStatus = "succeeded"
	StepFailed    StepStatus = "failed"
	// StepBlocked needs an answer, or a repair of the environment.
	StepBlocked StepStatus = "blocked"
	// StepPaused waits for an approval, a quota, a budget or the operator.
	StepPaused StepStatus = "paused"
	// StepInterrupted was cancelled, or its process died.
	StepInterrupted StepStatus = "interrupted"
)

// Step is one kind of work in a run, with every attempt at it.
type Step struct {
	ID       string     `json:"id"`
	Status   StepStatus `json:"status"`
	Attempts []Attempt  `json:"attempts"`
	// DurationMS, Calls and Usage are sums over the attempts.
	DurationMS int64       `json:"durationMs"`
	Calls      int         `json:"calls"`
	Usage      agent.Usage `json:"usage"`
}

// Attempt is one try at a step.
type Attempt struct {
	// Number counts from 1, includes interrupted attempts and never resets.
	Number     int          `json:"number"`
	Status     StepStatus   `json:"status"`
	StartedAt  time.Time    `json:"startedAt"`
	DurationMS int64        `json:"durationMs"`
	Summary    string       `json:"summary,omitempty"`
	Error      *agent.Error `json:"error,omitempty"`
	// Tree is the candidate when the attempt ended or a task's result.
	Tree        string       `json:"tree,omitempty"`
	Invocations []Invocation `json:"invocations,omitempty"`
	// Run is the child run that made an attempt at a task, on a cluster.
	Run string `json:"run,omitempty"`
	// Owner is the process that made the attempt, on a cluster.
	Owner string `json:"owner,omitempty"`
}

// Purpose is why an agent was invoked.
type Purpose string

const (
	PurposeWork Purpose = "work"
	// PurposeRepair asks again for a reply that was not valid.
	PurposeRepair Purpose = "repair"
	// PurposeRetry follows a transient failure or a lost conversation.
	PurposeRetry Purpose = "retry"
)

// Invocation is one launch of an agent. It is recorded before the launch, so
// one that a crash cut short still counts, with what was known of its usage.
type Invocation struct {
	Agent      string      `json:"agent"`
	Model      string      `json:"model,omitempty"`
	Purpose    Purpose     `json:"purpose"`
	SessionID  string      `json:"sessionId,omitempty"`
	Boundary   string      `json:"boundary,omitempty"`
	DurationMS int64       `json:"durationMs"`
	Turns      int         `json:"turns"`
	Usage      agent.Usage `json:"usage"`
	Error      agent.Code  `json:"error,omitempty"`
	// Open says that it is under way. Its figures are then lower bounds.
	Open bool `json:"open,omitempty"`
}
