package flow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// TaskProgress is what a goal remembers about a task that has met trouble.
type TaskProgress struct {
	// Tries counts its failures since the last start or resume.
	Tries int `json:"tries,omitempty"`
	// Failed says that it will not be tried again without a resume.
	Failed bool         `json:"failed,omitempty"`
	Error  *agent.Error `json:"error,omitempty"`
	// Partial is the tree of its unfinished edits, which the next attempt starts from.
	Partial string `json:"partial,omitempty"`
	// Discard says that edits found in its worktree are not to be used.
	Discard     bool `json:"discard,omitempty"`
	Unrecovered bool `json:"unrecovered,omitempty"`
}

const taskPrefix = "task:"

// StepOf returns the id of a task's step: the task's own, unless one of the
// flow's steps has that name.
func StepOf(taskID string) string {
	switch taskID {
	case Agent, Prepare, Baseline, Architect, PlanGate, Setup, Developer, Verify, Reviewer, Archive, Planner, Merge, Push, Land, Publish, "all":
		return taskPrefix + taskID
	}
	return taskID
}

// Task returns the task that a step performs, or nil.
func (s *State) Task(step string) *record.Task {
	graph, id := s.Settings.Graph, strings.TrimPrefix(step, taskPrefix)
	if graph == nil || StepOf(id) != step {
		return nil
	}
	for i := range graph.Tasks {
		if graph.Tasks[i].ID == id {
			return &graph.Tasks[i]
		}
	}
	return nil
}

// Retry returns a task's policy, filled in from the goal's.
func (s *State) Retry(task *record.Task) record.RetryPolicy {
	own, policy := task.RetryPolicy, s.Settings.Schedule.Retry
	policy.MaxAttempts, policy.BackoffMS = cmp.Or(own.MaxAttempts, policy.MaxAttempts, 1), cmp.Or(own.BackoffMS, policy.BackoffMS)
	if len(own.RetryableErrorCodes) > 0 {
		policy.RetryableErrorCodes = own.RetryableErrorCodes
	}
	return policy
}

func (s *State) setTask(step string, progress TaskProgress) {
	if s.Progress.Tasks == nil {
		s.Progress.Tasks = map[string]TaskProgress{}
	}
	s.Progress.Tasks[step] = progress
}

// standing returns the status of every step that has not been invalidated.
func standing(s *State) map[string]record.StepStatus {
	status := make(map[string]record.StepStatus, len(s.Steps))
	for i := range s.Steps {
		if step := &s.Steps[i]; len(step.Attempts) > s.Progress.Void[step.ID] {
			status[step.ID] = step.Status
		}
	}
	return status
}

// schedule fills the free slots with the tasks whose dependencies have succeeded,
// in the graph's order. When none is left it merges, unless some have failed.
func schedule(s *State) Decision {
	status := standing(s)
	var running, waiting []Task
	var failed []string
	blocked := 0
	for i := range s.Settings.Graph.Tasks {
		task := &s.Settings.Graph.Tasks[i]
		switch step := StepOf(task.ID); {
		case status[step] == record.StepSucceeded:
		case status[step] == record.StepRunning:
			running = append(running, Task{Step: step})
		case s.Progress.Tasks[step].Failed:
			failed = append(failed, step)
		case len(waiting) == s.Settings.Schedule.Concurrency:
		case slices.ContainsFunc(task.Dependencies, func(id string) bool { return status[StepOf(id)] != record.StepSucceeded }):
			blocked++
		default:
			waiting = append(waiting, Task{Step: step})
		}
	}
	free := max(s.Settings.Schedule.Concurrency-len(running), 0)
	if tasks := append(running, waiting[:min(free, len(waiting))]...); len(tasks) > 0 { //nolint:gocritic // running is not used again.
		return Decision{Ready: tasks}
	}
	if len(failed) == 0 {
		return ready(Merge)
	}
	cause := *s.Progress.Tasks[failed[0]].Error
	cause.Message = fmt.Sprintf("task %s failed: %s", s.Task(failed[0]).ID, cause.Message)
	if len(failed) > 1 || blocked > 0 {
		cause.Message += fmt.Sprintf("\nin all, %s failed and %d could not start", count(len(failed), "task"), blocked)
	}
	return Decision{Error: &cause}
}

func taskEnded(s *State, step string, outcome *Outcome) Verdict {
	p, err := &s.Progress, outcome.Err
	if err == nil {
		turnTaken(s, step)
		delete(p.Seats, step)
		delete(p.Tasks, step)
		return Verdict{Status: record.StepSucceeded, Summary: outcome.Answer}
	}

	dropReply(s, step)
	progress := p.Tasks[step]
	if tree, kept := outcome.Partial[step]; kept {
		progress.Partial, progress.Discard = tree, tree == ""
	}
	defer func() { s.setTask(step, progress) }()
	outOfTime := err.Code == agent.Timeout && s.Settings.Limits.TimeoutMS > 0 && s.ActiveMS >= s.Settings.Limits.TimeoutMS
	if outOfTime || slices.Contains([]agent.Code{agent.Cancelled, agent.QuotaExhausted, agent.LimitReached, record.SetupFailed}, err.Code) {
		return troubled(s, step, err) // These are the whole goal's trouble, not the task's.
	}
	policy := s.Retry(s.Task(step))
	progress.Tries, progress.Error = progress.Tries+1, err
	progress.Failed = progress.Tries >= policy.MaxAttempts || !retryable(policy, err.Code)
	return Verdict{Status: record.StepFailed, Summary: err.Message}
}

func retryable(policy record.RetryPolicy, code agent.Code) bool {
	if len(policy.RetryableErrorCodes) == 0 {
		return code != record.ValidationFailed && code != agent.AuthMissing && code != record.Stopped
	}
	return slices.ContainsFunc(policy.RetryableErrorCodes, func(listed string) bool { return strings.HasPrefix(string(code), strings.ToUpper(listed)) })
}
