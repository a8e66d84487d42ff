package flow

import (
	"maps"
	"slices"

	"github.com/millrun/millrun/record"
)

// Push puts the commit of a roaming run on a branch of its remote. The commit is
// on record before that, so whoever pushes, however late, pushes the same.
const Push = "push"

// Roams reports whether the run moves between a cluster's workers. All that it
// has made is then on a remote, and no worktree outlasts one worker's hold.
func (s *State) Roams() bool { return s.Base.Remote != "" }

// Needs is what a worker must have to take a run.
type Needs struct {
	Version int      `json:"flowVersion"`
	Agents  []string `json:"agents"`
	Labels  []string `json:"labels,omitempty"`
	// Goal sets goals apart, so that no work queues behind those that only wait for their tasks.
	Goal bool `json:"goal,omitempty"`
}

// Needs returns what a worker must have to take the run.
func (s *State) Needs() Needs {
	var agents []string
	for _, role := range slices.AppendSeq(slices.Clone(s.Settings.Rivals), maps.Values(s.Settings.Roles)) {
		agents = append(append(agents, role.Agent), role.Fallback...)
	}
	set := func(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
	return Needs{Version: s.Version, Agents: set(agents), Labels: set(s.Settings.Labels), Goal: s.Kind == record.KindGoal && s.Progress.Errand == nil}
}

// MetBy reports whether a worker has all that is needed.
func (n Needs) MetBy(worker record.Worker) bool {
	return n.Version == worker.FlowVersion && hasAll(worker.Agents, n.Agents) && hasAll(worker.Labels, n.Labels)
}

func hasAll(have, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(name string) bool { return !slices.Contains(have, name) })
}

// lostWithItsWorker has a writer start again: its edits are out of reach, and so
// is the conversation that believes in them.
func lostWithItsWorker(s *State, step string) {
	s.SetSeat(step, Seat{Fallback: s.Progress.Seats[step].Fallback})
	s.Notice("the worker was lost during %s, with that attempt's edits: it starts again from the last snapshot, in a fresh worktree", step)
}

func unpushed(s *State) bool { return s.Roams() && delivered(s) && s.Progress.Pushed != s.Commit }

func pushed(s *State, outcome *Outcome) Verdict {
	if outcome.Err != nil {
		return troubled(s, Push, outcome.Err)
	}
	s.Branch, s.Progress.Pushed = outcome.Delivery.Branch, outcome.Delivery.Commit
	return Verdict{record.StepSucceeded, s.Branch}
}
