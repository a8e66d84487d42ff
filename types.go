package millrun

import (
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// The types that most programs need. The rest are in packages record and agent.
type (
	// Run is everything that is known about one run.
	Run = record.Run
	// Summary is the part of a run that a list shows.
	Summary = record.Summary
	// Event is one entry in a run's log.
	Event = record.Event
	// Role says which agent, model and effort perform a step.
	Role = record.Role
	// Usage is what agents consumed. A nil figure is unknown, never zero.
	Usage = agent.Usage
	// Error is a failure with a stable code, its cause and the next step.
	Error = agent.Error
)

// The statuses of a run.
const (
	Queued    = record.Queued
	Running   = record.Running
	Waiting   = record.Waiting
	Succeeded = record.Succeeded
	Failed    = record.Failed
	Cancelled = record.Cancelled
)

// The permissions of [Runtime.Run].
const (
	ReadOnly       = agent.ReadOnly
	WorkspaceWrite = agent.WorkspaceWrite
	Full           = agent.Full
)

// Reasons for which a request is refused, to match with [errors.Is].
const (
	ErrInvalidInput     = record.InvalidInput
	ErrInvalidConfig    = record.InvalidConfig
	ErrAgentUnavailable = agent.Unavailable
	// ErrUnsupported: the agent lacks a capability that the request needs.
	ErrUnsupported = agent.Unsupported
	ErrNotFound    = record.NotFound
	// ErrBusy: another live process drives the run.
	ErrBusy = record.Busy
	// ErrAnswerRequired: the run has an open question.
	ErrAnswerRequired = record.AnswerRequired
	// ErrIncompatible: the run or the store is from a newer millrun.
	ErrIncompatible = record.Incompatible
)
