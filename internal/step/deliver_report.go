package step

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/forge"
	"github.com/millrun/millrun/internal/redact"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

// maxSection keeps the eight sections of a body within GitHub's 65,536 characters.
const maxSection = 6000

// runMark and commitMark are how a body shows whose it is, and what it describes.
func runMark(s *flow.State) string    { return "millrun run `" + s.Key() + "`" }
func commitMark(s *flow.State) string { return "`millrun verify " + s.Commit + "`" }

// public takes secrets and this machine's paths out of text that is to leave it.
func (p *publication) public(s string) string {
	s = strings.NewReplacer(p.State.Worktree+"/", "", p.Home, "$MILLRUN_HOME").Replace(s)
	return redact.New(append(slices.Clip(p.Roster.Env), "GH_TOKEN="+p.client.Token)).String(s)
}

func (p *publication) title() string {
	return text.Cut(forge.Defuse(subject(p.public(p.State.Settings.Prompt), p.State.Plan.Name)), 250)
}

// body is the run's report. Only millrun's own words are Markdown.
func (p *publication) body() string {
	s := p.State
	var blocks []string
	section := func(heading string, lines ...string) {
		if content := strings.TrimSpace(strings.Join(lines, "\n")); content != "" {
			blocks = append(blocks, "### "+heading, forge.Verbatim(wrap(p.public(content)), maxSection))
		}
	}
	if issue, ok := forge.ParseIssue(s.Settings.Issue); ok && issue.Host == p.client.Host {
		blocks = append(blocks, fmt.Sprintf("Closes %s/%s#%d", issue.Owner, issue.Name, issue.Number))
	} else {
		section("Ticket", s.Settings.Prompt)
	}
	if !s.Verified {
		blocks = append(blocks, "**This change is not verified.**")
	}

	plan := []string{s.Plan.Proposal, ""}
	if s.Settings.Graph != nil {
		for _, task := range s.Settings.Graph.Tasks {
			plan = append(plan, "- "+task.Title)
		}
	}
	section("Plan", plan...)
	section("Assumptions", s.Plan.Assumptions...)
	var revisions, tests []string
	for _, note := range s.Notes {
		if note.Kind == record.NoteRevision {
			revisions = append(revisions, "- "+note.Text)
		}
	}
	section("Revisions", revisions...)
	section("What the agent says it did", s.Output)
	section("Checks", standing(s))
	if s.Receipt != nil && s.Receipt.NewTests.Count > 0 {
		tests = append(tests, fmt.Sprintf("%d new, of which %d fail without the change", s.Receipt.NewTests.Count, s.Receipt.NewTests.FailOnBase))
	}
	for _, change := range s.Plan.TestChanges {
		tests = append(tests, change.Path+" may change: "+change.Why)
	}
	section("Tests", tests...)
	section("Review", reviewLines(s)...)
	return strings.Join(append(blocks, fmt.Sprintf("From %s. To hold the commit to its receipt: %s", runMark(s), commitMark(s))), "\n\n") + "\n"
}

func reviewLines(s *flow.State) []string {
	if s.Review == nil {
		return nil
	}
	lines := []string{fmt.Sprintf("%s, with a score of %g, by a model", s.Review.Verdict, s.Review.Score)}
	for _, criterion := range s.Review.Criteria {
		if criterion.Met && criterion.ID >= 1 && criterion.ID <= len(s.Plan.Criteria) {
			lines = append(lines, fmt.Sprintf("- met: %s (%s)", s.Plan.Criteria[criterion.ID-1], criterion.Evidence))
		}
	}
	for _, issue := range s.Review.Issues {
		lines = append(lines, "- "+issue.String())
	}
	return lines
}
