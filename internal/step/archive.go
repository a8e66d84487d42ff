package step

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/millrun/millrun/internal/evidence"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/redact"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// archive commits exactly the candidate to a branch. Once begun it is finished,
// cancelled or not: half a delivery helps nobody.
func (w *work) archive(ctx context.Context) error {
	ctx, s := context.WithoutCancel(ctx), w.State
	earlier := s.Progress.Delivery
	if earlier != nil && earlier.Branch != "" {
		// If a person has deleted the branch, and merged it nowhere, it is made anew.
		if kept, err := w.Repo.OnBranch(ctx, earlier.Commit); err != nil || !kept {
			earlier, s.Progress.Delivery = nil, nil
		}
	}
	if w.outcome.Delivery = earlier; earlier == nil || earlier.Tree != s.Tree {
		delivery, err := w.deliver(ctx)
		if err != nil {
			return err
		}
		if w.outcome.Delivery = delivery; earlier != nil && delivery.Branch != earlier.Branch {
			w.notice(fmt.Sprintf("%s has moved or is checked out, so the revision is on %s", earlier.Branch, delivery.Branch))
		}
	}
	w.removeCleanRooms(ctx)
	return nil
}

func (w *work) removeCleanRooms(ctx context.Context) {
	for _, part := range w.parts() {
		if err := part.cleanRoom().Remove(ctx); err != nil {
			w.notice("the clean room could not be removed: " + err.Error())
		}
	}
}

func (w *work) deliver(ctx context.Context) (*flow.Delivery, error) {
	parts := w.parts()
	shares := make([]workspace.Share, len(parts))
	for i, part := range parts {
		s := part.State
		message, err := part.withReceipt(ctx, prose(s))
		if err != nil {
			return nil, err
		}
		d := workspace.Delivery{Ref: refPrefix(s) + "/delivery", Branch: "millrun/" + s.Plan.Name, Tree: s.Tree, Parent: s.Base.Commit, Message: message}
		if earlier := s.Progress.Delivery; earlier != nil {
			d.Branch, d.Parent, d.Advance = earlier.Branch, earlier.Commit, true
		}
		if s.Settings.Hosted || s.Roams() {
			d.Branch = ""
		}
		shares[i] = workspace.Share{Repo: part.Repo, Delivery: d}
	}
	if parts[0] == w {
		delivered, err := w.Repo.Deliver(ctx, shares[0].Delivery)
		return &flow.Delivery{Branch: delivered.Branch, Commit: delivered.Commit, Tree: w.State.Tree}, err
	}

	branch, commits, err := workspace.DeliverAll(ctx, shares)
	if err != nil {
		return nil, err
	}
	delivery := &flow.Delivery{Branch: branch, Commit: commits[0], Tree: w.State.Tree, Commits: map[string]string{}, Trees: w.State.Progress.Candidate}
	for i, part := range parts {
		delivery.Commits[part.State.PartID] = commits[i]
	}
	return delivery, nil
}

// withReceipt returns a commit's whole message.
func (w *work) withReceipt(ctx context.Context, prose string) (string, error) {
	recipe, err := w.recipe(ctx, w.State.Tree)
	if err != nil {
		return "", err
	}
	run, mask := w.State.Run, redact.New(w.Roster.Env)
	run.Steps = w.Steps()
	trailer, err := evidence.Trailer(evidence.Of(&run, recipe.commands), mask)
	return mask.String(prose) + "\n\nMillrun-Run: " + run.ID + "\n" + trailer + "\n", err
}

// prose is the part of the commit's message that is for people.
func prose(s *flow.State) string {
	request, body := s.Settings.Prompt, s.Plan.Proposal
	if s.Settings.Graph != nil {
		for _, task := range s.Settings.Graph.Tasks {
			body += "- " + text.Line(task.Title, 100) + "\n"
		}
	}
	if s.Progress.Delivery != nil {
		body = s.Output
		for _, note := range s.Notes {
			if note.Kind == record.NoteRevision {
				request = note.Text
			}
		}
	}
	paragraphs := []string{subject(request, s.Plan.Name)}
	if body = wrap(closesIssue().ReplaceAllString(text.Inert(text.Cut(body, 4000)), "$1 issue $2")); body != "" {
		paragraphs = append(paragraphs, body)
	}
	return strings.Join(append(paragraphs, standing(s)), "\n\n")
}

// standing says what the checks showed.
func standing(s *flow.State) string {
	var summary string
	switch {
	case s.Receipt == nil:
		return "Not verified: there were no checks to run."
	case !s.Verified:
		summary = "Not verified: a check is red, or ran no test."
	case s.Settings.ChecksFrom == record.Proposed:
		summary = "Verified on this tree, by checks that the architect proposed:"
	default:
		summary = "Verified on this tree:"
	}
	for _, check := range s.Receipt.Checks {
		summary += "\n- " + text.Line(check.String(), 200)
	}
	for _, finding := range s.Findings {
		summary += "\n- accepted by a person: " + text.Line(finding.Message, 200)
	}
	return summary
}

// closesIssue matches what would make a forge close an issue on an agent's say-so.
var closesIssue = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)\b(clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)):?\s+([\w./-]*#\d|GH-\d|https?://)`)
})

const messageWidth = 72

// subject is the request's first line or, if that is too long for one, the plan's name.
func subject(request, name string) string {
	line := strings.TrimRight(text.Title(request, 1000), ".:。：")
	if line == "" || utf8.RuneCountInString(line) > messageWidth {
		line = strings.ReplaceAll(name, "-", " ")
	}
	// A first word such as "fix:" or "parseURL" is spelt that way on purpose.
	if word, _, _ := strings.Cut(line, " "); strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLower(r) }) {
		return line
	}
	first, size := utf8.DecodeRuneInString(line)
	return string(unicode.ToUpper(first)) + line[size:]
}

// wrap folds the lines of prose that are too long for a commit message.
func wrap(prose string) string {
	var folded []string
	for line := range strings.Lines(strings.TrimSpace(prose)) {
		current := ""
		for word := range strings.FieldsSeq(line) {
			if current != "" && utf8.RuneCountInString(current+word) >= messageWidth {
				folded, current = append(folded, current), ""
			}
			current = strings.TrimPrefix(current+" "+word, " ")
		}
		folded = append(folded, current)
	}
	return strings.Join(folded, "\n")
}
