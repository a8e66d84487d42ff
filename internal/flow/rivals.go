package flow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// Several agents may each develop one plan, in child runs that stop short of a
// branch. The best candidate then becomes the parent's, with its evidence.

const rivalPrefix = "candidate-"

// RivalOf returns the index, among the settings' rivals, of the one that a step drives.
func (s *State) RivalOf(step string) (index int, ok bool) {
	if s.Kind != record.KindImplement {
		return 0, false
	}
	_, err := fmt.Sscanf(step, rivalPrefix+"%d", &index)
	return index - 1, err == nil
}

// rivalID returns the id of the child run in which a rival works. A contest that
// is held again has new runs.
func (s *State) rivalID(index int) string {
	return fmt.Sprintf("%s.%d", s.ID, s.Progress.Contests*len(s.Settings.Rivals)+index+1)
}

// NewRival returns the child run in which a rival develops the plan.
func (s *State) NewRival(index int) *State {
	settings := *s.Settings
	settings.Roles = map[string]record.Role{Architect: s.Settings.Roles[Architect], Developer: settings.Rivals[index], Reviewer: s.Settings.Roles[Reviewer]}
	settings.Rivals, settings.Gates.ApproveBefore = nil, nil
	return s.newChild(s.rivalID(index), &settings)
}

// newChild returns a run that works on the plan of s, from its base and its budget.
func (s *State) newChild(id string, settings *record.Settings) *State {
	child := &State{Version: Version, Progress: Progress{Planned: true, Candidate: s.BaseCandidate()}}
	child.Summary = record.Summary{
		SchemaVersion: s.SchemaVersion, ID: id, Kind: s.Kind, Status: record.Queued, Parent: s.ID, Title: s.Title, Dir: s.Dir, Usage: agent.NoUsage(), CreatedAt: s.CreatedAt,
	}
	child.TraceID, child.Base, child.Tree, child.Settings, child.Plan, child.Notes = s.TraceID, s.Base, s.Base.Tree, settings, s.Plan, s.Notes
	child.Steps, child.Findings = []record.Step{}, []record.Finding{}
	return child
}

func contesting(s *State) bool {
	return len(s.Settings.Rivals) > 0 && !slices.ContainsFunc(s.Rivals, func(r record.Rival) bool { return r.Chosen && r.Run == s.rivalID(r.Index) })
}

// contest drives every rival that has not stopped since the last resume.
func contest(s *State) Decision {
	var decision Decision
	var reasons []string
	for i := range s.Settings.Rivals {
		if entry, stopped := s.Progress.Entries[i]; stopped {
			reasons = append(reasons, s.rivalID(i)+": "+entry.Reason)
		} else {
			decision.Ready = append(decision.Ready, Task{Step: fmt.Sprint(rivalPrefix, i+1)})
		}
	}
	if len(decision.Ready) > 0 {
		return decision
	}
	// Had there been a winner it would have been chosen.
	if wait := rivalWait(s, true); wait != nil {
		return Decision{Wait: wait}
	}
	return Decision{Error: agent.Errorf(record.AttemptsExhausted, "no candidate was accepted\n%s", strings.Join(reasons, "\n"))}
}

// Entry is how a rival's run stopped.
type Entry struct {
	Reason string       `json:"reason,omitempty"`
	Wait   *record.Wait `json:"wait,omitempty"`
	// The rest is set for a candidate that passed its checks, the guard and its review.
	Candidate Candidate        `json:"candidate,omitempty"`
	Receipt   *record.Receipt  `json:"receipt,omitempty"`
	Review    *record.Review   `json:"review,omitempty"`
	Plan      *record.Plan     `json:"plan,omitempty"`
	Findings  []record.Finding `json:"findings,omitempty"`
	Output    string           `json:"output,omitempty"`
	Verified  bool             `json:"verified,omitempty"`
	Heard     int              `json:"heard,omitempty"`
}

// rivalWait returns a rival's wait that the parent must share. What stops one
// rival alone, such as a question or a finding, counts only as a last resort.
func rivalWait(s *State, lastResort bool) *record.Wait {
	for i := range s.Settings.Rivals {
		wait := s.Progress.Entries[i].Wait
		switch {
		case wait == nil:
		case wait.For == record.NeedBudget || wait.For == record.NeedRecovery || wait.For == record.NeedEnvironment:
			return s.wait(wait.For, wait.Step, s.rivalID(i)+": "+wait.Message)
		case lastResort:
			return s.wait(record.NeedOperator, fmt.Sprint(rivalPrefix, i+1),
				fmt.Sprintf("no candidate was accepted, but run %s waits: %s\nsee how to settle it with `millrun status %[1]s`, then resume this run", s.rivalID(i), wait.Message))
		}
	}
	return nil
}

func rivalStopped(s *State, index int, outcome *Outcome) Verdict {
	// A rival that was cancelled on its own is out. One that was cancelled with its parent is not.
	p, child, interrupted := &s.Progress, outcome.Rival, outcome.Err != nil
	rival := record.Rival{
		Index: index, Run: child.ID, Agent: s.Settings.Rivals[index].Agent, Status: child.Status, Tree: child.Tree, Usage: child.Usage, Agents: child.Contributors(),
	}
	entry, verdict := Entry{Wait: child.Waiting}, Verdict{Status: record.StepFailed}
	switch {
	case child.Status == record.Succeeded:
		entry = Entry{
			Candidate: child.Progress.Candidate, Receipt: child.Receipt, Review: child.Review, Plan: child.Plan, Findings: child.Findings,
			Output: child.Output, Verified: child.Verified, Heard: min(child.Progress.Heard, len(s.Notes)),
		}
		rival.Score, entry.Reason, verdict.Status = child.Review.Score, fmt.Sprintf("approved with a score of %g", child.Review.Score), record.StepSucceeded
	case child.Status == record.Cancelled:
		entry.Reason, verdict.Status = child.Error.Message, record.StepInterrupted
	case child.Waiting != nil:
		entry.Reason, verdict.Status = child.Waiting.Message, record.StepBlocked
	default:
		entry.Reason = child.Error.Message
	}
	rival.Reason, verdict.Summary = entry.Reason, rival.Agent+": "+entry.Reason
	s.Rivals = append(slices.DeleteFunc(slices.Clone(s.Rivals), func(r record.Rival) bool { return r.Run == child.ID }), rival)
	slices.SortFunc(s.Rivals, func(a, b record.Rival) int { return strings.Compare(a.Run, b.Run) })
	if interrupted && child.Status == record.Cancelled {
		return verdict
	}
	if p.Entries == nil {
		p.Entries = map[int]Entry{}
	}
	if p.Entries[index] = entry; len(p.Entries) < len(s.Settings.Rivals) {
		return verdict
	}
	if wait := rivalWait(s, false); wait != nil {
		p.Hold = cmp.Or(p.Hold, wait)
	} else {
		choose(s)
	}
	return verdict
}

// choose takes the best-reviewed of the accepted candidates, a verified one before any other.
func choose(s *State) {
	p, best := &s.Progress, -1
	for i := range s.Settings.Rivals {
		entry, lead := p.Entries[i], p.Entries[best]
		if entry.Review != nil && (best < 0 || entry.Verified && !lead.Verified || entry.Verified == lead.Verified && entry.Review.Score > lead.Review.Score) {
			best = i
		}
	}
	if best < 0 {
		return
	}
	winner := p.Entries[best]
	for i, rival := range s.Rivals {
		s.Rivals[i].Chosen = rival.Run == s.rivalID(best)
	}
	s.Settings = new(*s.Settings)
	s.Settings.Roles = s.NewRival(best).Settings.Roles // The winner does any further work.
	s.Plan, s.Receipt, s.Review, s.Findings, s.Output = winner.Plan, winner.Receipt, winner.Review, winner.Findings, winner.Output
	if s.Findings == nil {
		s.Findings = []record.Finding{}
	}
	// The next prepare puts its tree in this run's own worktree.
	p.Entries, p.Rollback, p.Prepared, p.Developed, p.Heard = nil, winner.Candidate, false, true, max(p.Heard, winner.Heard)
}
