package flow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// A finding goes to the developer first. If it stays, the architect may amend
// the plan, once. If it stays after that, a person decides.

// OpenFindings returns the findings about the candidate that nobody has accepted.
func (s *State) OpenFindings() []record.Finding {
	if s.Receipt == nil || s.Receipt.Tree != s.Tree {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.Findings), func(f record.Finding) bool { return f.Accepted })
}

// Amending reports whether the architect's turn is to judge the developer's
// changes to tests, rather than to plan.
func (s *State) Amending() bool { return s.Progress.Planned }

func guarded(s *State, findings []record.Finding) Verdict {
	p := &s.Progress
	s.Findings = append([]record.Finding{}, findings...)
	for i, finding := range s.Findings {
		s.Findings[i].Accepted = slices.Contains(p.Accepted, finding.ID)
	}
	open := s.OpenFindings()
	if len(open) == 0 {
		return Verdict{}
	}
	summary := "the guard objects: " + open[0].Message
	untold := slices.ContainsFunc(open, func(f record.Finding) bool { return !slices.Contains(p.Told, gist(f)) })
	if !untold || p.Rounds >= s.Settings.Limits.Attempts {
		return Verdict{record.StepFailed, summary}
	}
	for _, finding := range open {
		p.Told = append(p.Told, gist(finding))
	}
	return sendBack(s, &Correction{Fault: Guard, Summary: summary})
}

// gist identifies a finding across attempts, in which its id may change.
func gist(finding record.Finding) string {
	return digest(append([]string{string(finding.Kind), finding.Check}, finding.Tests...)...)
}

// settleFindings says who deals with findings that the developer has left.
func settleFindings(s *State, open []record.Finding) Decision {
	amendable := slices.ContainsFunc(open, func(f record.Finding) bool {
		return slices.Contains(s.Progress.Told, gist(f)) && slices.Contains([]record.FindingKind{
			record.FindingOldTestsFail, record.FindingVanished, record.FindingSkipped, record.FindingNeverRan,
		}, f.Kind)
	})
	if amendable && !s.Progress.Amended && s.Kind == record.KindImplement {
		return ready(Architect)
	}
	var lines []string
	for _, finding := range open {
		lines = append(lines, finding.ID+": "+finding.Message)
	}
	return Decision{Wait: s.wait(record.NeedOperator, Verify, "the guard objects, so a person must decide\n"+strings.Join(lines, "\n"))}
}

// amended takes from the architect's reply only the tests that may now change.
func amended(s *State, reply *record.Plan) Verdict {
	turnTaken(s, Architect)
	s.Progress.Amended = true
	plan := *s.Plan
	var paths []string
	for _, change := range reply.TestChanges {
		if !slices.ContainsFunc(plan.TestChanges, func(known record.TestChange) bool { return known.Path == change.Path }) {
			change.Amended = true
			plan.TestChanges, paths = append(slices.Clone(plan.TestChanges), change), append(paths, change.Path)
			s.Notice("the architect amended the plan: %s may change (%s)", change.Path, change.Why)
		}
	}
	if len(paths) == 0 {
		return succeeded("the plan stands: no further test may change")
	}
	s.Plan, s.Receipt, s.Findings = &plan, nil, []record.Finding{}
	return succeeded(fmt.Sprintf("amended the plan: %s may change", strings.Join(paths, ", ")))
}

func (r *Request) accept(s *State) error {
	for _, id := range r.Accept {
		if slices.Contains(s.Progress.Accepted, id) {
			continue // The command is being repeated after a crash.
		}
		var ids []string
		for _, finding := range s.OpenFindings() {
			ids = append(ids, finding.ID)
		}
		if !slices.Contains(ids, id) {
			refusal := agent.Errorf(record.InvalidInput, "run %s has no open finding %q", s.ID, id)
			if len(ids) > 0 {
				refusal.Hint = "its open findings are: " + strings.Join(ids, ", ")
			}
			return refusal
		}
		s.Findings = slices.Clone(s.Findings)
		s.Findings[slices.IndexFunc(s.Findings, func(f record.Finding) bool { return f.ID == id })].Accepted = true
		s.Progress.Accepted = append(s.Progress.Accepted, id)
		s.Notice("the finding %s was accepted on resume", id)
	}
	if len(r.Accept) > 0 && len(s.OpenFindings()) == 0 {
		rejudge(s, Guard)
	}
	return nil
}
