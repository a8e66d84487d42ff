// Package flow decides what a run does next. It is pure: no I/O and no clock.
//
// A flow keeps no program counter. [Flow.Next] derives the ready steps from the
// evidence in a [State], and every piece of evidence names the tree that it is
// about. Changing the tree, by an agent or by hand, therefore voids whatever
// was known about the old one with no bookkeeping to get wrong.
package flow

import (
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// Version changes when a stored [State] would mean something else to this
// code. Rewording a prompt is not a new version.
const Version = 1

// Step ids, and the one gate that is not a step.
const (
	// Agent is the only step of an in-place run.
	Agent = "agent"

	// Prepare makes or mends the worktree and reads its tree. It runs whenever
	// a process takes the run up.
	Prepare = "prepare"
	// Baseline runs the checks on the base while the architect works.
	Baseline  = "baseline"
	Architect = "architect"
	PlanGate  = "plan"
	// Setup readies the agents' worktree.
	Setup     = "setup"
	Developer = "developer"
	Verify    = "verify"
	Reviewer  = "reviewer"
	Archive   = "archive"

	Planner = "planner"
	// Merge joins the results of a goal's tasks.
	Merge = "merge"
)

// Flow is the logic of one kind of run.
type Flow interface {
	// Next says what s needs. It does not change s, and it names a step that
	// is under way for as long as that step's outcome is missing.
	Next(s *State) Decision
	// Apply records the outcome of an attempt and judges it.
	Apply(s *State, step string, outcome *Outcome) Verdict
	// Orphaned records that the process performing step has died.
	Orphaned(s *State, step string)
	// Narrate returns what the log says of an event about the run or a step.
	Narrate(s *State, event record.Payload) []record.Payload
	// Resume applies a person's request. After an error s must be discarded.
	Resume(s *State, request *Request) error
}

// For returns the flow of a stored run, or an error if this program cannot
// drive it.
func For(s *State) (Flow, error) {
	if s.Version == Version {
		switch s.Kind {
		case record.KindRun:
			return single{}, nil
		case record.KindImplement:
			return delivering{implement{}}, nil
		case record.KindGoal:
			if s.Progress.Errand != nil {
				return errand{}, nil
			}
			return delivering{goal{}}, nil
		}
	}
	return nil, agent.Errorf(record.Incompatible, "run %s is a %q run of flow version %d; this millrun drives version %d",
		s.ID, s.Kind, s.Version, Version).WithHint("resume it with the millrun that started it, or a newer one")
}

// Decision is what a run needs: steps, a wait, or, with neither, its end.
type Decision struct {
	// Ready steps may run at the same time.
	Ready []Task
	Wait  *record.Wait
	// Error is why the run has failed, or the failure behind Wait.
	Error *agent.Error
}

// Task is a step that is ready.
type Task struct {
	Step string
	// Background work is abandoned when the run stops; other work is awaited.
	Background bool
}

// Outcome is what an attempt at a step found. Each step sets the fields that it
// is about; Candidate may be set beside Err, so that partial edits are kept.
type Outcome struct {
	Err     *agent.Error
	Notices []string
	// Summary is for a step that has nothing else to report.
	Summary string

	Candidate Candidate
	Toolchain string
	// Rebuilt says that the worktree was made anew.
	Rebuilt bool
	// NeedsSetup says that the agents' worktree is not set up for Candidate.
	NeedsSetup bool
	// Undeliverable describes edits that may not, or cannot, be part of Candidate.
	Undeliverable []string
	// Ignored and HeldBack are paths that Candidate does not hold.
	Ignored  []string
	HeldBack []string

	Answer string
	Graph  *record.Graph
	// Rival is a child run as it stopped.
	Rival *State
	// Errand is the child run that made the attempt, whose spending the step takes over.
	Errand *State
	// Result is the tree that a task has made.
	Result string
	// Partial has the tree of each task's unfinished edits; "" drops them.
	Partial  map[string]string
	Plan     *record.Plan
	Report   *record.Report
	Receipt  *record.Receipt
	Findings []record.Finding
	Review   *record.Review
	Delivery *Delivery

	Merges       []record.Merge
	PullRequests []record.PullRequest
}

// Delivery is a commit on a branch.
type Delivery struct {
	Branch string `json:"branch"`
	Commit string `json:"commit"`
	Tree   string `json:"tree"`
	// Commits and Trees are by repository, where there are several.
	Commits map[string]string `json:"commits,omitempty"`
	Trees   Candidate         `json:"trees,omitempty"`
}

// Verdict is a flow's judgement of one attempt.
type Verdict struct {
	Status  record.StepStatus
	Summary string
}

func succeeded(summary string) Verdict { return Verdict{record.StepSucceeded, summary} }
