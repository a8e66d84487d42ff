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

// report is Markdown about a run, fit to leave this machine. Only millrun's own
// words are markup.
type report struct {
	state *flow.State
	// public takes secrets and this machine's paths out of text.
	public func(string) string
	blocks []string
}

func newReport(s *flow.State, home string, env []string) *report {
	paths := []string{home, "$MILLRUN_HOME"}
	if s.Worktree != "" {
		paths = append([]string{s.Worktree + "/", ""}, paths...)
	}
	local, secrets := strings.NewReplacer(paths...), redact.New(env)
	return &report{state: s, public: func(text string) string { return secrets.String(local.Replace(text)) }}
}

// Report describes a run of any kind, finished or not.
func Report(s *flow.State, home string, env []string) string {
	r := newReport(s, home, env)
	r.blocks = append(r.blocks, fmt.Sprintf("## Run `%s`: %s", s.ID, s.Status))
	if s.Waiting != nil {
		r.section("Waiting for "+string(s.Waiting.For), s.Waiting.Message)
	}
	if s.Error != nil {
		r.section("Error", s.Error.Error())
	}
	if s.Kind == record.KindRun {
		r.section("Prompt", s.Settings.Prompt)
		r.section("Answer", s.Output)
	} else {
		r.section("Ticket", s.Settings.Prompt)
		r.change()
	}
	return r.String()
}

func (p *publication) report() *report {
	return newReport(p.State, p.Home, append(slices.Clip(p.Roster.Env), "GH_TOKEN="+p.client.Token))
}

func (p *publication) title() string {
	return text.Cut(forge.Defuse(subject(p.report().public(p.State.Settings.Prompt), p.State.Plan.Name)), 250)
}

func (p *publication) body() string {
	r := p.report()
	if issue, ok := forge.ParseIssue(p.State.Settings.Issue); ok && issue.Host == p.client.Host {
		r.blocks = append(r.blocks, fmt.Sprintf("Closes %s/%s#%d", issue.Owner, issue.Name, issue.Number))
	} else {
		r.section("Ticket", p.State.Settings.Prompt)
	}
	r.change()
	return r.String()
}

func (r *report) String() string { return strings.Join(r.blocks, "\n\n") + "\n" }

func (r *report) section(heading string, lines ...string) {
	if content := strings.TrimSpace(strings.Join(lines, "\n")); content != "" {
		r.blocks = append(r.blocks, "### "+heading, forge.Verbatim(wrap(r.public(content)), maxSection))
	}
}

// change adds what was planned and done, and the evidence for it.
func (r *report) change() {
	s := r.state
	if !s.Verified {
		r.blocks = append(r.blocks, "**This change is not verified.**")
	}
	if s.Plan == nil {
		return
	}
	plan := []string{s.Plan.Proposal, ""}
	if s.Settings.Graph != nil {
		for _, task := range s.Settings.Graph.Tasks {
			plan = append(plan, "- "+task.Title)
		}
	}
	r.section("Plan", plan...)
	r.section("Assumptions", s.Plan.Assumptions...)
	var revisions, tests []string
	for _, note := range s.Notes {
		if note.Kind == record.NoteRevision {
			revisions = append(revisions, "- "+note.Text)
		}
	}
	r.section("Revisions", revisions...)
	r.section("What the agent says it did", s.Output)
	r.section("Checks", checkLines(s)...)
	if s.Receipt != nil && s.Receipt.NewTests.Count > 0 {
		tests = append(tests, fmt.Sprintf("%d new, of which %d fail without the change", s.Receipt.NewTests.Count, s.Receipt.NewTests.FailOnBase))
	}
	for _, change := range s.Plan.TestChanges {
		tests = append(tests, change.Path+" may change: "+change.Why)
	}
	r.section("Tests", tests...)
	r.section("Review", reviewLines(s)...)
	if s.Commit != "" {
		r.blocks = append(r.blocks, fmt.Sprintf("From %s. To hold the commit to its receipt: %s", runMark(s), commitMark(s)))
	}
}

// checkLines differs from a commit's message in that nothing need have been settled yet.
func checkLines(s *flow.State) []string {
	if s.Commit != "" {
		return []string{standing(s)}
	}
	if s.Receipt == nil {
		return nil
	}
	lines := []string{fmt.Sprintf("Last run on the tree %.12s:", s.Receipt.Tree)}
	for _, check := range s.Receipt.Checks {
		lines = append(lines, "- "+text.Line(check.String(), 200))
	}
	for _, finding := range s.Findings {
		lines = append(lines, "- finding: "+text.Line(finding.Message, 200))
	}
	return lines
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
