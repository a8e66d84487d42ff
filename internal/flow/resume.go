package flow

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// maxNote is the most characters in an answer, a steer, a rejection or a revision.
const maxNote = 20_000

// AnyRole is the key in [Request.Roles] that applies to every role.
const AnyRole = "*"

// Request is what a person asks of a run that has stopped.
type Request struct {
	Now time.Time

	Answer  string
	Approve []string
	Reject  string
	Note    string
	Revise  string
	// Recover names interrupted steps, or "all".
	Recover    []string
	Discard    bool
	Invalidate []string
	// Accept names findings that may stand.
	Accept []string

	// Checks and Setup replace the run's when they are not nil.
	Checks []string
	Setup  []string
	// Roles replace the run's. [AnyRole] stands for each that is not named.
	Roles map[string]record.Role
	// Limits that are not zero replace the run's.
	Limits record.Limits
	// Order asks for a delivery, and for nothing else.
	Order *Order
}

// CheckNote refuses a person's text that is empty or too long.
func CheckNote(what, text string, code agent.Code) error {
	if strings.TrimSpace(text) == "" {
		return agent.Errorf(code, "%s is empty", what)
	}
	if n := utf8.RuneCountInString(text); n > maxNote {
		return agent.Errorf(code, "%s has %d characters; the limit is %d", what, n, maxNote).
			WithHint("put long material in a file in the worktree and name it")
	}
	return nil
}

// reopen is the part of resuming that every flow shares. writer is the flow's
// step that may need recovery.
func (r *Request) reopen(s *State, writer string) error {
	p := &s.Progress
	for _, step := range r.Recover {
		if step != "all" && step != writer {
			return agent.Errorf(record.InvalidInput, "%q is not a step that needs recovery", step).WithHint("use --recover %s", writer)
		}
		p.Unrecovered = ""
	}
	if r.Revise != "" {
		if !s.Status.Ended() {
			return agent.Errorf(record.InvalidInput, "run %s has not finished, so there is nothing to revise", s.ID).
				WithHint("to guide it: millrun steer %s TEXT", s.ID)
		}
		if err := CheckNote("the revision", r.Revise, record.InvalidInput); err != nil {
			return err
		}
		s.Notes = append(s.Notes, record.Note{Kind: record.NoteRevision, Text: r.Revise})
	}

	for step, seat := range p.Seats {
		if seat.Fallback > 0 && seat.Reply == nil && (p.Failure != nil || p.Hold != nil && p.Hold.For != record.NeedBudget) {
			// Time has passed: the role's first choice may have its quota back.
			delete(p.Seats, step)
		}
	}
	if err := r.recast(s); err != nil {
		return err
	}
	p.Failure, p.Hold, p.HoldCause = nil, nil, nil

	old := s.Settings.Limits
	if limits := old.With(r.Limits); limits != old {
		s.Settings = new(*s.Settings)
		s.Settings.Limits = limits
		s.Notice("limits changed on resume: from (%s) to (%s)", old, limits)
	}
	return nil
}

// recast gives the run the roles that are asked for.
func (r *Request) recast(s *State) error {
	for _, name := range slices.Sorted(maps.Keys(r.Roles)) {
		if _, has := s.Settings.Roles[name]; !has && name != AnyRole {
			return agent.Errorf(record.InvalidInput, "run %s has no %s", s.ID, name).WithHint("to change the agent of every role, use --agent")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Settings.Roles)) {
		old, asked := s.Settings.Roles[name], r.Roles[name]
		role := old
		if named := cmp.Or(asked.Agent, r.Roles[AnyRole].Agent); named != "" && (named != old.Agent || asked.Model != old.Model) {
			role = record.Role{Agent: named, Fallback: old.Fallback}
		}
		role.Model, role.Effort, role.StrongerModel = cmp.Or(asked.Model, role.Model), cmp.Or(asked.Effort, role.Effort), cmp.Or(asked.StrongerModel, role.StrongerModel)
		if asked.Fallback != nil {
			role.Fallback = asked.Fallback
		}
		if role.Agent == old.Agent && role.Model == old.Model && role.Effort == old.Effort && role.StrongerModel == old.StrongerModel && slices.Equal(role.Fallback, old.Fallback) {
			continue
		}
		s.Settings = new(*s.Settings)
		s.Settings.Roles = maps.Clone(s.Settings.Roles)
		s.Settings.Roles[name] = role
		s.SetSeat(name, Seat{Reply: s.Progress.Seats[name].Reply, Heard: s.Progress.Seats[name].Heard})
		s.Notice("the %s changed on resume: from %s to %s", name, old.Agent, strings.Join(strings.Fields(role.Agent+" "+role.Model+" "+role.Effort), " "))
	}
	return nil
}

func (implement) Resume(s *State, r *Request) error {
	p := &s.Progress
	if s.Status == record.Succeeded && r.Revise == "" && len(r.Invalidate) == 0 && r.Checks == nil && r.Setup == nil {
		return nil
	}
	if err := r.reopen(s, Developer); err != nil {
		return err
	}
	p.Prepared, p.Rounds, s.Commit = false, 0, ""
	if len(s.Settings.Rivals) > 0 {
		p.Entries, p.Recover, p.Discard = nil, r.Recover, r.Discard
	}
	r.replaceCommands(s)
	if s.Status == record.Failed {
		// The person may have mended the machine, and checks cost no money.
		rejudge(s, Red)
	}
	if r.Revise != "" {
		p.Developed, p.Revising, p.Rejected = false, true, nil
	}
	for _, apply := range []func(*State) error{r.discard, r.accept, r.approve, r.reject, r.invalidate, r.answer} {
		if err := apply(s); err != nil {
			return err
		}
	}
	s.Verified = verified(s)
	return nil
}

// rejudge has a candidate that was rejected for one of faults looked at again
// before the developer is, unless the developer has begun to mend it.
func rejudge(s *State, faults ...Fault) {
	if p := &s.Progress; p.Correction != nil && slices.Contains(faults, p.Correction.Fault) && p.Checkpoint == nil && !owesAnswer(s) {
		p.Developed, p.Correction, p.Rejected = true, nil, nil
	}
}

// owesAnswer reports whether the developer has a question open, or has yet to
// hear an answer, a rejection or a revision. No other role can act on those.
func owesAnswer(s *State) bool {
	return s.Progress.Question != nil ||
		slices.ContainsFunc(s.Notes[s.Progress.Heard:], func(note record.Note) bool { return note.Kind != record.NoteSteer })
}

func (r *Request) replaceCommands(s *State) {
	settings := *s.Settings
	if r.Checks != nil && len(settings.Repositories) > 0 {
		r.Checks = LabelChecks(r.Checks, settings.Repositories)
	}
	unplanned := settings.ChecksFrom == record.Proposed && !s.Progress.Planned
	newChecks := r.Checks != nil && (unplanned || !slices.Equal(r.Checks, s.Checks()))
	if newChecks {
		s.Notice("checks changed on resume: from %q to %q", s.Checks(), r.Checks)
		settings.Checks, settings.ChecksFrom = r.Checks, record.Configured
	}
	newSetup := r.Setup != nil && (settings.SetupFrom != record.Configured || !slices.Equal(r.Setup, settings.Setup))
	if newSetup {
		s.Notice("set-up changed on resume to %q", r.Setup)
		settings.Setup, settings.SetupFrom = r.Setup, record.Configured
	}
	if newChecks || newSetup {
		s.Settings, s.Progress.Baselined = &settings, false
		voidEvidence(s)
	}
}

func (r *Request) discard(s *State) error {
	p := &s.Progress
	switch {
	case !r.Discard:
	case len(r.Recover) == 0:
		return agent.Errorf(record.InvalidInput, "--discard goes with --recover").WithHint("use --recover %s --discard", Developer)
	case p.Checkpoint != nil:
		p.Rollback, p.Checkpoint = p.Checkpoint, nil
		// The old conversation believes in edits that are about to vanish.
		s.SetSeat(Developer, Seat{Fallback: p.Seats[Developer].Fallback})
	}
	return nil
}

// openGate returns the wait at a gate, or an error if the run is not there.
func openGate(s *State, gate string) (*record.Wait, error) {
	if s.Waiting != nil && s.Waiting.For == record.NeedApproval && s.Waiting.Step == gate {
		return s.Waiting, nil
	}
	return nil, agent.Errorf(record.InvalidInput, "run %s is not waiting for approval of %q", s.ID, gate).
		WithHint("see what it needs: millrun status %s", s.ID)
}

func (r *Request) approve(s *State) error {
	if len(r.Approve) > 0 && s.Progress.Question != nil && r.Answer == "" {
		return r.answer(s) // It says what the run needs instead.
	}
	for _, gate := range r.Approve {
		wait, err := openGate(s, gate)
		if err == nil {
			s.Approvals = append(s.Approvals, record.Approval{ID: wait.ID, Step: gate, Subject: wait.Subject, At: r.Now})
			continue
		}
		// Repeating the command after a crash is no mistake, and approves nothing new.
		if !slices.ContainsFunc(s.Approvals, func(a record.Approval) bool { return a.Step == gate }) {
			return err
		}
	}
	return nil
}

func (r *Request) reject(s *State) error {
	if r.Reject == "" {
		if r.Note != "" {
			return agent.Errorf(record.InvalidInput, "--note goes with --reject").WithHint("to guide the run: millrun steer %s TEXT", s.ID)
		}
		return nil
	}
	if slices.Contains(r.Approve, r.Reject) {
		return agent.Errorf(record.InvalidInput, "%s cannot be both approved and rejected", r.Reject)
	}
	if _, err := openGate(s, r.Reject); err != nil && (r.Reject != Verify || len(s.OpenFindings()) == 0) {
		return err
	}
	if err := CheckNote("the note that says what to change (--note)", r.Note, record.InvalidInput); err != nil {
		return err
	}
	s.Notes = append(s.Notes, record.Note{Kind: record.NoteRejection, Text: r.Note})
	if r.Reject == PlanGate {
		s.Progress.Planned = false
		return nil
	}
	s.Progress.Developed, s.Progress.Declined = false, s.Tree
	return nil
}

func (r *Request) invalidate(s *State) error {
	p := &s.Progress
	for _, step := range r.Invalidate {
		switch step {
		case Architect:
			s.Plan, p.Planned, p.Investigated, p.Question = nil, false, false, nil
			s.Approvals, p.Amended = nil, false
			delete(p.Seats, Architect)
			fallthrough
		case Developer:
			p.Rollback, p.Checkpoint, p.Unrecovered = s.BaseCandidate(), nil, ""
			p.Developed, p.Correction, p.Rejected, p.Escalated = false, nil, nil, false
			if p.Question != nil && p.Question.Step == Developer {
				p.Question = nil
			}
			delete(p.Seats, Developer)
			if len(s.Settings.Rivals) > 0 {
				p.Contests++
			}
			fallthrough
		case Verify:
			s.Receipt, s.Findings, p.Told, p.Accepted = nil, []record.Finding{}, nil, nil
			fallthrough
		case Reviewer:
			s.Review = nil
			delete(p.Seats, Reviewer)
			rejudge(s, Red, Guard, Revise)
			fallthrough
		case Archive:
			s.Approvals = slices.DeleteFunc(slices.Clone(s.Approvals), func(a record.Approval) bool { return a.Step == Archive })
			s.Notice("%s and the steps after it were invalidated on resume", step)
		default:
			return agent.Errorf(record.InvalidInput, "%q is not a step that can be invalidated", step).
				WithHint("choose architect, developer, verify, reviewer or archive")
		}
	}
	return nil
}

func (r *Request) answer(s *State) error {
	question := s.Progress.Question
	switch {
	case question == nil && r.Answer == "":
		return nil
	case question == nil:
		if slices.ContainsFunc(s.Notes, func(n record.Note) bool { return n.Kind == record.NoteAnswer && n.Text == r.Answer }) {
			return nil // The command is being repeated after a crash.
		}
		return agent.Errorf(record.InvalidInput, "run %s has no open question", s.ID).WithHint("to guide it: millrun steer %s TEXT", s.ID)
	case r.Answer == "":
		return agent.Errorf(record.AnswerRequired, "answer_required: the %s asks: %s", question.Step, question.Message).
			WithHint("millrun resume %s --answer TEXT", s.ID)
	}
	if err := CheckNote("answer_required: the answer", r.Answer, record.AnswerRequired); err != nil {
		return err
	}
	s.Notes = append(s.Notes, record.Note{Kind: record.NoteAnswer, Text: r.Answer, Question: question.Message})
	// What was wrong before the answer may be right after it.
	s.Progress.Question, s.Progress.Rejected = nil, nil
	return nil
}
