// Package role writes the prompts of the architect, the developer and the
// reviewer, and judges the form of their replies.
//
// A prompt opens with its role's fixed instructions, which providers can cache.
// Everything after them that a person, an agent or a program wrote is fenced,
// so that it cannot pass for an instruction of ours.
package role

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

// maxFeedback bounds, in bytes, a whole prompt that continues a conversation
// with failures. It leaves room for a schema in front.
const maxFeedback = 7000

// Turn is one thing to ask of a role.
type Turn struct {
	// Full stands alone, for a new conversation.
	Full string
	// FollowUp holds only what is new, for a conversation that has answered before.
	FollowUp string
	Schema   json.RawMessage
	// Accept says what is wrong with a reply that matches Schema, in words for
	// the model. It is nil if the schema says it all.
	Accept func(reply json.RawMessage) error
}

// Repair returns the turn that asks again for a reply that was not valid.
func (t Turn) Repair(reply string, problem error) Turn {
	var p prompt
	p.feedback("Your reply could not be used", text.Cut(problem.Error(), 1500))
	p.line("Do no further work. Send the whole reply again, corrected, as one JSON object.")
	t.FollowUp = p.String()
	if reply != "" {
		p.fenced("The reply that you sent", text.Cut(reply, 20_000))
	}
	t.Full += "\n" + p.String()
	return t
}

// InPlace returns the turn of a run whose prompt is the user's own.
func InPlace(request string, schema json.RawMessage, notes []record.Note, heard int) Turn {
	turn := Turn{Full: request, Schema: schema}
	var all, fresh prompt
	if len(notes) > 0 {
		all.notes(notes)
		turn.Full += "\n\n" + all.String()
	}
	fresh.notes(notes[heard:])
	fresh.line("Carry on, and give your final answer.")
	turn.FollowUp = fresh.String()
	return turn
}

type prompt struct{ strings.Builder }

func (p *prompt) line(s string) {
	if p.Len() > 0 {
		p.WriteByte('\n')
	}
	p.WriteString(s + "\n")
}

// fenced adds a titled block whose fence is longer than any inside it.
func (p *prompt) fenced(title, body string) {
	if strings.TrimSpace(body) == "" {
		return
	}
	longest, run := 2, 0
	for i := range len(body) {
		if run++; body[i] != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	p.line("## " + title + "\n" + fence + "\n" + strings.TrimRight(body, "\n") + "\n" + fence)
}

// feedback is fenced for a body whose size is bounded. Long runs of backticks
// are shortened, or the two fences could triple that size.
func (p *prompt) feedback(title, body string) {
	const run = "````````````````"
	for strings.Contains(body, run+run) {
		body = strings.ReplaceAll(body, run+run, run)
	}
	p.fenced(title, body)
}

func (p *prompt) notes(notes []record.Note) {
	for _, note := range notes {
		switch note.Kind {
		case record.NoteAnswer:
			p.fenced("The user answered a question", "Q: "+note.Question+"\nA: "+note.Text)
		case record.NoteRejection:
			p.fenced("The user sent the work back", note.Text)
		case record.NoteRevision:
			p.fenced("The user asks for a further change", note.Text)
		case record.NoteSteer:
			p.fenced("The user adds", note.Text)
		}
	}
}

// layout says where the work may happen, if that is not simply the one repository.
func (p *prompt) layout(settings *record.Settings) {
	var folders []string
	for _, repository := range settings.Repositories {
		folders = append(folders, repository.ID+"/")
	}
	p.fenced("Each of these folders is a repository of its own. Give paths with their folder; a check runs in the folder that labels it", bullets(folders))
	p.fenced("Only files in these folders may change", bullets(settings.Scope))
}

func (p *prompt) plan(plan *record.Plan) {
	p.fenced("Plan", strings.TrimSpace(plan.Proposal+"\n\n"+plan.Design))
	for _, delta := range plan.Specs {
		p.fenced("Spec change, which is written under openspec/ for you", delta.Capability+"\n\n"+delta.Delta)
	}
	p.fenced("Assumptions", bullets(plan.Assumptions))
	var changes []string
	for _, change := range plan.TestChanges {
		changes = append(changes, change.Path+": "+change.Why)
	}
	p.fenced("Existing tests that the plan changes on purpose", bullets(changes))
}

func bullets(items []string) string {
	var list strings.Builder
	for _, item := range items {
		list.WriteString("- " + item + "\n")
	}
	return list.String()
}

func numbered(items []string) string {
	var list strings.Builder
	for i, item := range items {
		fmt.Fprintf(&list, "%d. %s\n", i+1, item)
	}
	return list.String()
}

// accepting adapts a judge of typed replies to [Turn.Accept].
func accepting[T record.Plan | record.Report | record.Review](judge func(*T) error) func(json.RawMessage) error {
	return func(raw json.RawMessage) error {
		var reply T
		if err := json.Unmarshal(raw, &reply); err != nil {
			return err
		}
		return judge(&reply)
	}
}
