package flow

import (
	"fmt"
	"slices"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// On a cluster, a goal has each attempt at a task made by a child run, which any
// worker may take. The child does the same step that the goal would have, and
// the goal takes over its outcome and its spending.

// Errand is what such a child is given, and what it has made.
type Errand struct {
	// Start is the tree that holds the results of the task's dependencies, and
	// Answers are what those said.
	Start   string   `json:"start"`
	Answers []string `json:"answers,omitempty"`
	// Earlier is how many attempts the goal had made at the task.
	Earlier int    `json:"earlier,omitempty"`
	Result  string `json:"result,omitempty"`
}

// NewErrand returns the child that attempts a task, given the goal's earlier
// attempts at it. Its id is the same until the goal has taken its outcome over,
// so a goal that changes hands finds the children that are at work.
func (s *State) NewErrand(step string, given Errand, attempts []record.Attempt) *State {
	task, settings := *s.Task(step), *s.Settings
	place := slices.IndexFunc(settings.Graph.Tasks, func(t record.Task) bool { return t.ID == task.ID })
	done := len(slices.DeleteFunc(slices.Clone(attempts), func(a record.Attempt) bool { return a.Run == "" }))
	id := fmt.Sprintf("%s.t%d-%.6s", s.ID, place+1, digest(s.TraceID, s.Progress.GraphID, given.Start, fmt.Sprint(done, s.Progress.Void[step])))

	task.AgentID, task.Dependencies, given.Earlier = "", nil, len(attempts)-1
	cast := s.Cast(step)
	cast.Fallback, cast.StrongerModel = nil, ""
	settings.Graph, settings.Roles, settings.Publication = &record.Graph{Tasks: []record.Task{task}}, map[string]record.Role{Developer: cast}, nil
	if settings.Limits.TimeoutMS > 0 {
		settings.Limits.TimeoutMS = max(settings.Limits.TimeoutMS-s.ActiveMS, 1)
	}
	child := s.newChild(id, &settings)
	child.Title, child.Queue, child.Progress.Errand = task.Title, true, &given
	progress := s.Progress.Tasks[step]
	child.setTask(step, TaskProgress{Partial: progress.Partial, Error: progress.Error})
	return child
}

// Outcome returns what the step of an errand that has ended would have found in its goal.
func (s *State) Outcome(step string) *Outcome {
	outcome := &Outcome{Errand: s, Err: s.Error, Notices: s.Notices, Answer: s.Output, Result: s.Progress.Errand.Result}
	if s.Error != nil {
		outcome.Partial = map[string]string{step: s.Progress.Tasks[step].Partial}
	}
	return outcome
}

// errand is one attempt at one task. Whether to try again is for its goal to say.
type errand struct{}

func (errand) Next(s *State) Decision {
	if s.Progress.Errand.Result != "" {
		return Decision{}
	}
	if decision, ok := stopped(s); ok {
		return decision
	}
	return ready(StepOf(s.Settings.Graph.Tasks[0].ID))
}

func (errand) Apply(s *State, step string, outcome *Outcome) Verdict {
	p := &s.Progress
	dropReply(s, step)
	if outcome.Err == nil {
		p.Errand = new(*p.Errand)
		p.Errand.Result, p.Heard, s.Output, s.Tree = outcome.Result, p.Seats[step].Heard, outcome.Answer, outcome.Result
		return succeeded(outcome.Answer)
	}
	if tree, kept := outcome.Partial[step]; kept {
		s.setTask(step, TaskProgress{Partial: tree, Error: p.Tasks[step].Error})
	}
	if outcome.Err.Code == agent.Cancelled {
		return Verdict{record.StepInterrupted, outcome.Err.Message}
	}
	p.Failure = outcome.Err
	return Verdict{record.StepFailed, outcome.Err.Message}
}

func (errand) Orphaned(s *State, step string) { lostWithItsWorker(s, step) }

func (errand) Narrate(_ *State, event record.Payload) []record.Payload {
	return []record.Payload{event}
}

func (errand) Resume(s *State, _ *Request) error {
	if s.Progress.Failure != nil {
		return agent.Errorf(record.InvalidInput, "run %s was one attempt at a task", s.ID).WithHint("resume its goal: millrun resume %s", s.Parent)
	}
	s.Progress.Hold = nil
	return nil
}
