package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

// evidence shows what is known about the run's current tree, and nothing about older ones.
func (r *report) evidence(run *millrun.Run) {
	for _, rival := range run.Rivals {
		label := "candidate"
		if rival.Chosen {
			label = "chosen"
		}
		r.field(label, fmt.Sprintf("%s, by %s: %s", rival.Run, rival.Agent, text.Line(rival.Reason, 200)))
	}
	if repositories := run.Settings.Repositories; run.Commit != "" && len(repositories) > 0 {
		for _, repository := range repositories {
			r.field("branch", fmt.Sprintf("%s in %s (commit %.12s)", run.Branch, repository.ID, run.Commits[repository.ID]))
		}
	} else if run.Commit != "" {
		r.field("branch", fmt.Sprintf("%s (commit %.12s, tree %.12s)", run.Branch, run.Commit, run.Tree))
	}
	r.deliveries(run)
	if receipt := run.Receipt; receipt != nil && receipt.Tree == run.Tree {
		r.checks("checks", receipt.Checks, run.Settings.ChecksFrom)
		r.field("unchecked", strings.Join(receipt.Unchecked, ", "))
		// A wait for findings lists the open ones itself.
		listed := func(finding record.Finding) bool { return !finding.Accepted && run.AwaitsFindings() }
		r.guard(receipt.NewTests, run.Plan.TestChanges, slices.DeleteFunc(slices.Clone(run.Findings), listed))
	}
	r.field("held back", strings.Join(run.HeldBack, ", "))
	if len(run.Ignored) > 0 {
		r.field("left out", text.Cut(strings.Join(run.Ignored, ", "), 300)+" (ignored by git)")
	}
	if run.Review != nil && run.Review.Tree == run.Tree {
		r.review(run.Review)
	}
}

func (r *report) checks(label string, checks []record.CheckResult, from record.Source) {
	var lines []string
	for _, check := range checks {
		lines = append(lines, text.Cut(check.String(), 400))
		if len(check.Waived) > 0 {
			lines = append(lines, indent(fmt.Sprintf("%d not run, as the plan declares: %s", len(check.Waived), text.Cut(strings.Join(check.Waived, ", "), 800))))
		}
		if check.Blamed() && check.Excerpt != "" {
			lines = append(lines, indent(text.Cut(check.Excerpt, 800)))
		}
	}
	if from == record.Proposed && len(checks) > 0 {
		lines = append(lines, "(proposed by the architect: none was configured or detected)")
	}
	r.field(label, strings.Join(lines, "\n"))
}

// guard shows what the change does to the tests.
func (r *report) guard(tests record.NewTests, changes []record.TestChange, findings []record.Finding) {
	switch {
	case tests.FailOnBase > 0:
		r.field("new tests", fmt.Sprintf("%d; failing without the change: %s", tests.Count, text.Cut(strings.Join(tests.Names, ", "), 200)))
	case tests.Count > 0:
		r.field("new tests", fmt.Sprintf("%d; none fails without the change", tests.Count))
	}
	r.testChanges(changes)
	for _, finding := range findings {
		label := "finding"
		if finding.Accepted {
			label = "accepted"
		}
		r.field(label, finding.ID+": "+finding.Message)
	}
}

func (r *report) testChanges(changes []record.TestChange) {
	for _, change := range changes {
		label := "declared"
		if change.Amended {
			label = "amended"
		}
		r.field(label, change.Path+" may change: "+change.Why)
	}
}

func (r *report) review(review *record.Review) {
	if review == nil {
		return
	}
	met := len(slices.DeleteFunc(slices.Clone(review.Criteria), func(c record.Criterion) bool { return !c.Met }))
	lines := []string{fmt.Sprintf("%s, score %g, %d of %d criteria met", review.Verdict, review.Score, met, len(review.Criteria))}
	for _, issue := range review.Issues {
		lines = append(lines, text.Line(issue.String(), 200))
	}
	r.field("review", strings.Join(lines, "\n"))
}
