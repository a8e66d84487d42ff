package flow

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// goal plans a graph of tasks, runs them side by side and merges their results.
// From there on the merged tree is a candidate like any other, short of a review.
//
// A task is a step. What it produced is in that step's last attempt, so the
// state stays small however many tasks there are.
type goal struct{}

func (goal) Next(s *State) Decision {
	p := &s.Progress
	if p.Merged {
		return implement{}.Next(s)
	}
	if p.Answered {
		return Decision{}
	}
	if decision, ok := stopped(s); ok {
		return decision
	}
	if !p.Prepared {
		return ready(Prepare)
	}
	if lost := unrecoveredTasks(s); len(lost) > 0 {
		return Decision{Wait: s.wait(record.NeedRecovery, lost[0], "interrupted, and may have left partial edits: "+strings.Join(lost, ", "))}
	}

	decision := ready(Planner)
	switch {
	case !p.Planned:
	case unapproved(s, PlanGate):
		return awaitApproval(s, PlanGate, fmt.Sprintf("the graph of %s needs your approval", count(len(s.Settings.Graph.Tasks), "task")))
	default:
		decision = schedule(s)
	}
	if len(decision.Ready) > 0 && !p.Baselined && len(s.Checks()) > 0 {
		decision.Ready = append(decision.Ready, Task{Step: Baseline, Background: true})
	}
	return decision
}

func (goal) Apply(s *State, step string, outcome *Outcome) Verdict {
	p := &s.Progress
	switch {
	case s.Task(step) != nil:
		return taskEnded(s, step, outcome)
	case outcome.Err == nil && step == Planner:
		turnTaken(s, Planner)
		s.SetGraph(outcome.Graph)
		return succeeded(count(len(outcome.Graph.Tasks), "task"))
	case outcome.Err == nil && step == Merge:
		return merged(s, outcome)
	case step == Merge:
		p.Rollback = p.Candidate
	case step == Prepare:
		for task, tree := range outcome.Partial {
			progress := p.Tasks[task]
			if !progress.Discard {
				progress.Partial = tree
			}
			s.setTask(task, progress)
		}
	}
	return implement{}.Apply(s, step, outcome)
}

// SetGraph gives a goal its tasks.
func (s *State) SetGraph(graph *record.Graph) {
	s.Settings = new(*s.Settings)
	s.Settings.Graph = graph
	s.Plan = &record.Plan{Confidence: "high", Name: graph.Name, TestChanges: graph.TestChanges}
	s.Progress.Planned, s.Progress.GraphID = true, digestOf(graph)
}

func merged(s *State, outcome *Outcome) Verdict {
	p := &s.Progress
	heldBack(s, outcome)
	setCandidate(s, outcome.Candidate)
	s.Output, p.NeedsSetup = outcome.Answer, outcome.NeedsSetup
	delete(p.Seats, Merge)
	if s.Tree == s.Base.Tree {
		if p.Answered = true; s.Settings.Permission != agent.ReadOnly {
			s.Notice("no task changed a file, so there is no branch")
		}
		return succeeded("no file was changed")
	}
	if len(s.Checks()) == 0 {
		s.Notice("there are no checks: the merged tree is not verified")
	}
	// The tasks have had their attempts. Only a resume pays for mending the whole.
	p.Merged, p.Developed, p.Correction, p.Rounds = true, true, nil, s.Settings.Limits.Attempts
	return succeeded(outcome.Summary)
}

func (goal) Orphaned(s *State, step string) {
	switch {
	case s.Task(step) != nil:
		// The tasks of a roaming goal are runs of their own, which go on without it.
		if s.Settings.Permission != agent.ReadOnly && s.Progress.Seats[step].Reply == nil && !s.Roams() {
			progress := s.Progress.Tasks[step]
			progress.Unrecovered, progress.Discard = true, false
			s.setTask(step, progress)
		}
	case step == Merge:
		s.Progress.Rollback = s.Progress.Candidate
	default:
		implement{}.Orphaned(s, step)
	}
}

func (goal) Resume(s *State, r *Request) error {
	p := &s.Progress
	if s.Status == record.Succeeded && p.Answered && len(r.Invalidate) == 0 {
		if r.Revise != "" {
			return agent.Errorf(record.InvalidInput, "goal %s changed no file, so there is nothing to revise", s.ID).WithHint("redo a task with --invalidate TASK")
		}
		return nil
	}
	rest := *r
	rest.Recover, rest.Invalidate = nil, nil
	for _, name := range r.Recover {
		if err := recoverTasks(s, name, r); err != nil {
			return err
		}
		if name == "all" || name == Developer {
			rest.Recover = append(rest.Recover, name)
		}
	}
	rest.Discard = r.Discard && (len(rest.Recover) > 0 || len(r.Recover) == 0)
	for _, name := range r.Invalidate {
		switch {
		case name == Verify || name == Archive:
			rest.Invalidate = append(rest.Invalidate, name)
		case name == Planner && s.Settings.Roles[Planner].Agent != "", name == Merge, s.Task(StepOf(name)) != nil:
			redo(s, name)
			rest.Invalidate = append(rest.Invalidate, Verify)
		default:
			return agent.Errorf(record.InvalidInput, "%q is not a step that can be invalidated", name).WithHint("choose planner, a task's id, merge, verify or archive")
		}
	}
	if r.Reject == PlanGate && s.Settings.Roles[Planner].Agent == "" {
		return agent.Errorf(record.InvalidInput, "the graph of goal %s came from a file, so there is no planner to send it back to", s.ID).
			WithHint("cancel the goal, and start another from the edited file")
	}
	if r.Revise != "" && !p.Merged {
		return agent.Errorf(record.InvalidInput, "goal %s has not been merged, so there is nothing to revise", s.ID).WithHint("to guide its tasks: millrun steer %s TEXT", s.ID)
	}
	// Every task that has failed gets its attempts afresh.
	for step, progress := range maps.Clone(p.Tasks) {
		progress.Tries, progress.Failed = 0, false
		s.setTask(step, progress)
	}
	return implement{}.Resume(s, &rest)
}

func unrecoveredTasks(s *State) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Progress.Tasks)), func(step string) bool { return !s.Progress.Tasks[step].Unrecovered })
}

func recoverTasks(s *State, name string, r *Request) error {
	steps := []string{StepOf(name)}
	switch {
	case name == "all" || name == Developer:
		steps = slices.Collect(maps.Keys(s.Progress.Tasks))
	case s.Task(steps[0]) == nil:
		return agent.Errorf(record.InvalidInput, "%q is not a task of goal %s", name, s.ID).WithHint("use --recover all")
	}
	for _, step := range steps {
		progress := s.Progress.Tasks[step]
		if progress.Unrecovered = false; r.Discard {
			progress.Partial, progress.Discard = "", true
			delete(s.Progress.Seats, step)
		}
		s.setTask(step, progress)
	}
	return nil
}

// redo voids a task and those that depend on it, or the plan and every task, and the merge.
func redo(s *State, name string) {
	p := &s.Progress
	void := map[string]bool{StepOf(name): name != Merge}
	for _, task := range s.Settings.Graph.Tasks {
		depends := slices.ContainsFunc(task.Dependencies, func(id string) bool { return void[StepOf(id)] })
		void[StepOf(task.ID)] = void[StepOf(task.ID)] && name != Merge && name != Planner || depends || name == Planner
	}
	p.Void = maps.Clone(p.Void)
	for _, step := range s.Steps {
		if void[step.ID] {
			if p.Void == nil {
				p.Void = map[string]int{}
			}
			p.Void[step.ID] = len(step.Attempts)
			s.setTask(step.ID, TaskProgress{Discard: true})
			delete(p.Seats, step.ID)
		}
	}
	if name == Merge {
		p.Remerges++
	}
	if name == Planner {
		p.Planned, s.Approvals = false, nil
		delete(p.Seats, Planner)
	}
	p.Merged, p.Answered, p.Developed, p.Correction, p.Rejected = false, false, false, nil, nil
	p.Rollback, p.Checkpoint, p.Unrecovered = s.BaseCandidate(), nil, ""
	s.Notice("%s and what depends on it were invalidated on resume", name)
}
