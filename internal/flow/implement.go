package flow

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// implement takes a ticket through architect, developer, verify, reviewer and
// archive.
type implement struct{}

func (implement) Next(s *State) Decision {
	p := &s.Progress
	if p.Prepared && delivered(s) {
		return Decision{}
	}
	if decision, ok := stopped(s); ok {
		return decision
	}
	switch {
	case !p.Prepared:
		return ready(Prepare)
	case p.Unrecovered != "":
		return awaitRecovery(s)
	}

	decision := owed(s)
	if len(decision.Ready) == 0 || p.Baselined || len(s.Checks()) == 0 {
		return decision
	}
	// Verification needs the clean room; everything before it need not wait.
	if decision.Ready[0].Step == Verify {
		decision.Ready = nil
	}
	decision.Ready = append(decision.Ready, Task{Step: Baseline, Background: true})
	return decision
}

// owed finds the first piece of evidence that the candidate lacks.
func owed(s *State) Decision {
	switch p := &s.Progress; {
	case !p.Planned:
		return ready(Architect)
	case unapproved(s, PlanGate):
		return awaitApproval(s, PlanGate, fmt.Sprintf("the plan %q needs your approval", s.Plan.Name))
	case contesting(s):
		return contest(s)
	case p.Correction != nil && p.Rounds >= s.Settings.Limits.Attempts && s.Kind == record.KindGoal:
		return Decision{Error: agent.Errorf(record.ValidationFailed, "the merged tree does not pass: %s", p.Correction.Summary).
			WithHint("mend it by hand in %s and resume, or just resume to have an agent mend it", s.Worktree)}
	case p.Correction != nil && p.Rounds >= s.Settings.Limits.Attempts:
		return Decision{Error: agent.Errorf(record.AttemptsExhausted, "no accepted change after %s: %s",
			count(p.Rounds, "attempt"), p.Correction.Summary)}
	case !p.Developed:
		return develop(s)
	case p.Heard < len(s.Notes) && !underWay(s, Verify, Architect, Reviewer, Archive):
		// Guidance that came after the developer's last turn began must still reach it.
		return develop(s)
	case len(s.Checks()) > 0 && !passed(s):
		return ready(Verify)
	case len(s.OpenFindings()) > 0:
		return settleFindings(s, s.OpenFindings())
	case s.Kind != record.KindGoal && !reviewed(s):
		return ready(Reviewer)
	case s.Parent != "":
		return Decision{} // Its parent delivers it, or another.
	case unapproved(s, Archive):
		if s.Tree == p.Declined {
			return awaitApproval(s, Archive, fmt.Sprintf("the developer changed nothing: this is still tree %.12s, which you rejected", s.Tree))
		}
		return awaitApproval(s, Archive, fmt.Sprintf("tree %.12s is ready and needs your approval", s.Tree))
	}
	return ready(Archive)
}

func ready(step string) Decision { return Decision{Ready: []Task{{Step: step}}} }

func develop(s *State) Decision {
	if s.Progress.NeedsSetup && s.Progress.Seats[Developer].Reply == nil {
		return ready(Setup)
	}
	return ready(Developer)
}

func verified(s *State) bool { return passed(s) && s.Receipt.Green() && len(s.OpenFindings()) == 0 }

// passed reports whether the checks have run on the candidate and blame it for nothing.
func passed(s *State) bool {
	return s.Receipt != nil && s.Receipt.Tree == s.Tree && !slices.ContainsFunc(s.Receipt.Checks, record.CheckResult.Blamed) &&
		slices.EqualFunc(s.Receipt.Checks, s.Checks(), func(ran record.CheckResult, wanted string) bool { return ran.Command == wanted })
}

func reviewed(s *State) bool {
	return s.Review != nil && s.Review.Tree == s.Tree && len(objections(s, s.Review)) == 0
}

func delivered(s *State) bool { return s.Commit != "" }

func underWay(s *State, ids ...string) bool {
	return slices.ContainsFunc(s.Steps, func(step record.Step) bool { return step.Status == record.StepRunning && slices.Contains(ids, step.ID) })
}

// subject is what an approval at a gate would cover now.
func subject(s *State, gate string) string {
	if gate == Archive {
		return s.Tree
	}
	if s.Kind == record.KindGoal {
		return s.Progress.GraphID
	}
	return digestOf(s.Plan)
}

func unapproved(s *State, gate string) bool {
	if !slices.Contains(s.Settings.Gates.ApproveBefore, gate) {
		return false
	}
	now := subject(s, gate)
	return !slices.ContainsFunc(s.Approvals, func(a record.Approval) bool { return a.Step == gate && a.Subject == now })
}

func awaitApproval(s *State, gate, message string) Decision {
	wait := &record.Wait{For: record.NeedApproval, Step: gate, Message: message, Subject: subject(s, gate)}
	wait.ID = digest(s.TraceID, gate, wait.Subject)
	return Decision{Wait: wait}
}

func (implement) Apply(s *State, step string, outcome *Outcome) Verdict {
	defer func() { s.Verified = verified(s) }()
	p := &s.Progress
	heldBack(s, outcome)
	if index, ok := s.RivalOf(step); ok && outcome.Rival != nil {
		return rivalStopped(s, index, outcome)
	}
	if outcome.Err != nil {
		if step == Developer && outcome.Candidate != nil {
			beginEdits(s)
			setCandidate(s, outcome.Candidate)
		}
		return troubled(s, step, outcome.Err)
	}
	switch step {
	case Prepare:
		return prepared(s, outcome)
	case Baseline:
		p.Baselined = true
	case Setup:
		p.NeedsSetup = false
	case Architect:
		if s.Amending() {
			return amended(s, outcome.Plan)
		}
		return planned(s, outcome.Plan)
	case Developer:
		return developed(s, outcome)
	case Verify:
		return checked(s, outcome)
	case Reviewer:
		return judged(s, outcome.Review)
	case Archive:
		p.Delivery, p.Revising, s.Branch = outcome.Delivery, false, cmp.Or(outcome.Delivery.Branch, s.Branch)
		// Guidance that came meanwhile keeps the run open.
		if p.Heard == len(s.Notes) {
			s.Commit, s.Commits = outcome.Delivery.Commit, outcome.Delivery.Commits
		}
		return succeeded(s.Branch)
	}
	return succeeded(outcome.Summary)
}

func heldBack(s *State, outcome *Outcome) {
	for _, path := range outcome.HeldBack {
		s.HeldBack = append(s.HeldBack, path)
		s.Notice("%s looks like a credentials file, so it was held back: it is in the worktree, and not in the change", path)
	}
}

func (implement) Orphaned(s *State, step string) {
	switch step {
	case Developer:
		beginEdits(s)
		if s.Roams() {
			lostWithItsWorker(s, Developer)
		} else if s.Progress.Seats[Developer].Reply == nil { // With its reply in hand it had finished.
			s.Progress.Unrecovered = Developer
		}
	case Setup:
		// What a half-run set-up left behind is nobody's edit.
		s.Progress.Rollback = s.Progress.Candidate
	}
}

// beginEdits remembers what discarding an unfinished attempt would go back to.
func beginEdits(s *State) {
	s.Progress.Developed, s.Progress.Checkpoint = false, s.Progress.Candidate
}

func setCandidate(s *State, candidate Candidate) {
	s.Progress.Candidate, s.Tree = candidate, candidate.ID()
	if len(candidate) > 1 {
		s.Trees = candidate
	}
}

func prepared(s *State, outcome *Outcome) Verdict {
	p := &s.Progress
	editedByHand := outcome.Candidate.ID() != s.Tree && s.Plan != nil && p.Rollback == nil && p.Checkpoint == nil
	if editedByHand {
		s.Notice("the worktree was edited by hand (tree %.12s): earlier checks, reviews and approvals no longer count", outcome.Candidate.ID())
		// The person may have mended it: look before paying the developer again.
		if p.Correction != nil && p.Correction.Fault != Unfinished && p.Heard == len(s.Notes) {
			p.Developed, p.Correction = true, nil
		}
	}
	// One worker's receipt is as good as another's.
	if s.Receipt != nil && s.Receipt.Toolchain != outcome.Toolchain && !s.Roams() {
		s.Notice("the toolchain has changed: verifying and reviewing again")
		voidEvidence(s)
	}
	if outcome.Rebuilt {
		// A reply about edits that were lost with the worktree is worthless.
		dropReply(s, Developer)
	}
	p.Prepared, p.Rollback, p.NeedsSetup = true, nil, outcome.NeedsSetup
	setCandidate(s, outcome.Candidate)
	if p.Developed && s.Tree == s.Base.Tree {
		return sendBack(s, &Correction{Fault: Unchanged, Summary: "no file was changed"})
	}
	return succeeded("")
}

// voidEvidence forgets every judgement that rested on what the checks said.
func voidEvidence(s *State) {
	s.Receipt, s.Review, s.Progress.Rejected = nil, nil, nil
	dropReply(s, Reviewer)
	s.Findings = []record.Finding{}
	rejudge(s, Red, Guard)
}

func planned(s *State, plan *record.Plan) Verdict {
	turnTaken(s, Architect)
	p := &s.Progress
	s.Plan = plan
	// What the guard lets pass depends on the plan, and so may the checks.
	s.Receipt, s.Review, s.Findings = nil, nil, []record.Finding{}
	if plan.Confidence == "low" {
		switch {
		case !p.Investigated:
			p.Investigated = true
			return succeeded("low confidence: investigating once more")
		case s.Settings.Gates.LowConfidence != "proceed":
			return ask(s, Architect, plan.Question)
		}
		s.Notice("the architect's confidence is low; going ahead on the plan's assumptions")
	}
	p.Planned = true
	if len(s.Checks()) == 0 {
		s.Notice("there are no checks: the change is reviewed but not verified")
	}
	return succeeded(fmt.Sprintf("%s: %s", plan.Name, count(len(plan.Tasks), "task")))
}

func ask(s *State, step, question string) Verdict {
	s.Progress.Question = s.wait(record.NeedAnswer, step, question)
	return Verdict{record.StepBlocked, question}
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
