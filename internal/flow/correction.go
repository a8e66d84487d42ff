package flow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// Fault is why a candidate went back to the developer.
type Fault string

// Faults, in the order in which they are looked for.
const (
	Undeliverable Fault = "undeliverable"
	Unchanged     Fault = "unchanged"
	Unfinished    Fault = "unfinished"
	Red           Fault = "checks"
	Guard         Fault = "guard"
	Revise        Fault = "review"
)

// Correction is one rejection of a candidate.
type Correction struct {
	Fault   Fault  `json:"fault"`
	Tree    string `json:"tree"`
	Summary string `json:"summary,omitempty"`
	// Points are the things to mend. Failed checks are in the run's receipt.
	Points []string `json:"points,omitempty"`
	// Repeated says that the developer has handed this tree in again.
	Repeated bool `json:"repeated,omitempty"`
}

// mostIgnored bounds the record's list of ignored paths.
const mostIgnored = 50

func developed(s *State, outcome *Outcome) Verdict {
	turnTaken(s, Developer)
	p, report := &s.Progress, outcome.Report
	setCandidate(s, outcome.Candidate)
	p.Checkpoint, p.NeedsSetup = nil, outcome.NeedsSetup
	s.Ignored = outcome.Ignored[:min(len(outcome.Ignored), mostIgnored)]
	s.Output, s.SessionID = report.Summary, p.Seats[Developer].Session.ID
	if report.Status == "blocked" {
		p.Developed = false
		return ask(s, Developer, report.Question)
	}

	usedStronger := s.Cast(Developer).Model == s.Settings.Roles[Developer].StrongerModel
	p.Rounds++
	correction := incomplete(s, report)
	if len(outcome.Undeliverable) > 0 {
		correction = &Correction{Fault: Undeliverable, Summary: strings.Join(outcome.Undeliverable, "; ")}
	}
	earlier := slices.IndexFunc(p.Rejected, func(c Correction) bool {
		// Finishing the report mends an unfinished one, but nothing that leaves
		// the tree as it was mends a failed check or review.
		return c.Tree == s.Tree && (c.Fault == Red || c.Fault == Revise || correction != nil && c.Fault == correction.Fault)
	})
	if earlier >= 0 {
		return stuck(s, p.Rejected[earlier], usedStronger)
	}
	if correction != nil {
		return sendBack(s, correction)
	}
	p.Developed, p.Correction = true, nil
	return succeeded(report.Summary)
}

// incomplete returns what can be held against an attempt without running anything.
func incomplete(s *State, report *record.Report) *Correction {
	if p := &s.Progress; s.Tree == s.Base.Tree || p.Revising && p.Delivery != nil && s.Tree == p.Delivery.Tree {
		return &Correction{Fault: Unchanged, Summary: "no file was changed"}
	}
	var open []string
	for i, task := range s.Plan.Tasks {
		if !slices.Contains(report.Done, i+1) {
			open = append(open, fmt.Sprintf("Task %d: %s", i+1, task))
		}
	}
	if len(open) > 0 {
		return &Correction{Fault: Unfinished, Summary: count(len(open), "task") + " left undone", Points: open}
	}
	return nil
}

// stuck handles a tree that has been rejected before: more of the same is not
// worth paying for.
func stuck(s *State, earlier Correction, usedStronger bool) Verdict {
	p := &s.Progress
	again := earlier
	if p.Correction != nil && p.Correction.Tree == earlier.Tree {
		again = *p.Correction
	}
	again.Repeated = true
	p.Developed, p.Correction = false, &again

	summary := "the correction made no progress: " + earlier.Summary
	stronger := s.Settings.Roles[Developer].StrongerModel
	switch {
	case p.Rounds >= s.Settings.Limits.Attempts:
	case stronger != "" && !usedStronger && p.Seats[Developer].Fallback == 0:
		p.Escalated = true
		s.Notice("a correction made no progress: moving to %s", stronger)
	default:
		p.Failure = agent.Errorf(record.NoProgress, "the developer handed in tree %.12s, which had already been rejected: %s", s.Tree, earlier.Summary)
	}
	return Verdict{record.StepFailed, summary}
}

func sendBack(s *State, correction *Correction) Verdict {
	correction.Tree = s.Tree
	p := &s.Progress
	p.Developed, p.Correction = false, correction
	p.Rejected = append(p.Rejected, Correction{Fault: correction.Fault, Tree: s.Tree, Summary: correction.Summary})
	return Verdict{record.StepFailed, correction.Summary}
}

func checked(s *State, outcome *Outcome) Verdict {
	if s.Receipt = outcome.Receipt; outcome.Candidate != nil {
		setCandidate(s, outcome.Candidate)
		s.Progress.NeedsSetup = outcome.NeedsSetup
	}
	var failed, inherited []string
	for _, check := range s.Receipt.Checks {
		switch {
		case len(check.Flaky) > 0:
			s.Notice("flaky: %s failed once, then passed on the same tree", strings.Join(check.Flaky, ", "))
		case check.Blamed() && check.Status == record.CheckTimedOut:
			failed = append(failed, check.Command+" timed out")
		case check.Blamed():
			failed = append(failed, check.Command+" failed")
		}
		if check.Excused {
			inherited = append(inherited, check.Command)
		}
	}
	if len(failed) > 0 {
		s.Findings = []record.Finding{}
		return sendBack(s, &Correction{Fault: Red, Summary: strings.Join(failed, "; ")})
	}
	if verdict := guarded(s, outcome.Findings); verdict.Status != "" {
		return verdict
	}
	if len(inherited) > 0 {
		return succeeded("not verified, through no fault of the change: " + strings.Join(inherited, "; ") + " is still red")
	}
	return succeeded(count(len(s.Receipt.Checks), "check") + " passed")
}

func judged(s *State, review *record.Review) Verdict {
	turnTaken(s, Reviewer)
	s.Review = review
	against := objections(s, review)
	if len(against) == 0 {
		return succeeded(fmt.Sprintf("approved with a score of %g", review.Score))
	}
	var points []string
	for _, issue := range review.Issues {
		points = append(points, issue.String())
	}
	points = append(points, against...)
	return sendBack(s, &Correction{Fault: Revise, Summary: "the review did not pass: " + points[0], Points: points})
}

// objections lists why a review is not an approval. The verdict alone is not one.
func objections(s *State, review *record.Review) []string {
	var against []string
	for i, text := range s.Plan.Criteria {
		at := slices.IndexFunc(review.Criteria, func(c record.Criterion) bool { return c.ID == i+1 })
		switch {
		case at < 0:
			against = append(against, fmt.Sprintf("criterion %d was not judged: %s", i+1, text))
		case !review.Criteria[at].Met:
			against = append(against, strings.TrimSpace(fmt.Sprintf("criterion %d is not met: %s\n  %s", i+1, text, review.Criteria[at].Evidence)))
		}
	}
	floors, aspects := s.Settings.Floors, review.Aspects
	for _, mark := range []struct {
		name  string
		score float64
		floor int
	}{
		{"overall", review.Score, floors.Score},
		{"security", aspects.Security, floors.Security},
		{"types", aspects.Types, floors.Aspect},
		{"patterns", aspects.Patterns, floors.Aspect},
		{"tests", aspects.Tests, floors.Aspect},
		{"architecture", aspects.Architecture, floors.Aspect},
	} {
		if mark.score < float64(mark.floor) {
			against = append(against, fmt.Sprintf("the %s score is %g, below the floor of %d", mark.name, mark.score, mark.floor))
		}
	}
	if review.Verdict != "approve" {
		against = append(against, "the reviewer's verdict is "+review.Verdict)
	}
	return against
}
