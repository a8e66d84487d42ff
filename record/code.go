package record

import "github.com/millrun/millrun/agent"

// Codes for failures that are not an agent's own; those are in package agent.
const (
	// InvalidInput: a wrong argument, ticket, repository or base.
	InvalidInput agent.Code = "INPUT_INVALID"
	// InvalidConfig: an unknown key or a bad value in a configuration file.
	InvalidConfig agent.Code = "CONFIG_INVALID"
	// AnswerRequired: the run has an open question.
	AnswerRequired agent.Code = "answer_required"
	NotFound       agent.Code = "RUN_NOT_FOUND"
	// Busy: another live process drives the run.
	Busy agent.Code = "RUN_BUSY"
	// NotAllowed: only the user may ask for this, and the caller is their agent.
	NotAllowed agent.Code = "NOT_ALLOWED"
	// Incompatible: the run or the store was written by a newer millrun.
	Incompatible agent.Code = "VERSION_INCOMPATIBLE"
	// AttemptsExhausted: the last allowed attempt was not accepted.
	AttemptsExhausted agent.Code = "ATTEMPTS_EXHAUSTED"
	// NoProgress: a correction gave a tree that had already failed.
	NoProgress agent.Code = "NO_PROGRESS"
	// BoundaryViolated: an agent changed something that it may not change.
	BoundaryViolated agent.Code = "BOUNDARY_VIOLATED"
	SetupFailed      agent.Code = "SETUP_FAILED"
	GitFailed        agent.Code = "GIT_FAILED"
	// Stopped: something other than millrun cancelled the agent.
	Stopped agent.Code = "AGENT_CANCELLED_ELSEWHERE"
	// IOFailed: a file or a stream outside the store could not be read or written.
	IOFailed agent.Code = "IO_FAILED"
	// StoreFailed: the store could not be read or written, as on a full disk.
	StoreFailed     agent.Code = "STORE_FAILED"
	Interrupted     agent.Code = "AGENT_RUNTIME_INTERRUPTED"
	RecordCorrupt   agent.Code = "AGENT_STORE_RECORD_CORRUPT"
	EventLogCorrupt agent.Code = "AGENT_EVENT_LOG_CORRUPT"
)
