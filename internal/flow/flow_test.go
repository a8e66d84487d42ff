package flow

import (
	"errors"
	"strings"
	"testing"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// leg is one process's part in a run: what precedes it, and what it must do.
type leg struct {
	before  func(*world)
	request Request
	twists  twists
	dieIn   string
	want    string
	// tree, if set, is the candidate at the end.
	tree string
}

func gate(name string) func(*world) {
	return func(w *world) { w.s.Settings.Gates.ApproveBefore = []string{name} }
}

func developerIs(role record.Role) func(*world) {
	return func(w *world) { w.s.Settings.Roles[Developer] = role }
}

func inPlace(permission agent.Permission) func(*world) {
	return func(w *world) { w.s.Kind, w.s.Settings.Permission = record.KindRun, permission }
}

func TestRules(t *testing.T) {
	const (
		round   = "developer verify reviewer "
		deliver = round + "archive done"
		refused = "refused:INPUT_INVALID"
	)
	var (
		clean     = leg{want: "architect " + deliver}
		atArchive = leg{before: gate(Archive), want: "architect " + round + "waits:approval"}
		atPlan    = leg{before: gate(PlanGate), want: "architect waits:approval"}
		exhausted = leg{twists: twists{Verify: {red, red, red}}, want: "architect" + strings.Repeat(" developer verify", 3) + " fails:ATTEMPTS_EXHAUSTED"}
		died      = leg{dieIn: Developer, want: "architect dies"}
		approve   = Request{Approve: []string{Archive}}
		strong    = developerIs(record.Role{Model: "small", StrongerModel: "big"})
		quota     = fails(agent.QuotaExhausted)
		steer     = func(w *world) { w.s.Steer("more") }
		newTools  = func(w *world) { w.toolchain = "new" }
		replied   = func(w *world) {
			w.s.SetSeat(Developer, Seat{Reply: &Reply{JSON: []byte("{}")}})
			w.crash(Developer)
		}
	)
	sentBack := func(objection twist) []leg {
		return []leg{{twists: twists{Reviewer: {objection}}, want: "architect " + round + deliver}}
	}
	for name, legs := range map[string][]leg{
		"approval needs the verdict":           sentBack(revise),
		"approval needs every criterion met":   sentBack(unmet),
		"approval needs every criterion named": sentBack(unjudged),
		"approval needs the overall floor":     sentBack(lowScore),
		"approval needs the security floor":    sentBack(insecure),
		"approval needs each aspect's floor":   sentBack(untested),
		"a red tree is not reviewed":           {{twists: twists{Verify: {red}}, want: "architect developer verify " + deliver}},
		"an empty diff goes back":              {{twists: twists{Developer: {idle}}, want: "architect developer " + deliver}},
		"open tasks go back":                   {{twists: twists{Developer: {unfinished, idle}}, want: "architect developer " + deliver}},
		"set-up precedes the developer":        {{twists: twists{Prepare: {needsSetup}}, want: "architect setup " + deliver}},
		"with no checks there is only a review": {
			{before: func(w *world) { w.s.Settings.Checks = nil }, want: "architect developer reviewer archive done"},
		},

		"a correction that changes nothing fails": {
			{twists: twists{Verify: {red}, Developer: {nil, idle}}, want: "architect developer verify developer fails:NO_PROGRESS"},
		},
		"a return to a rejected tree is not checked again": {{
			before: func(w *world) { w.s.Settings.Limits.Attempts = 5 },
			twists: twists{Verify: {red, red}, Developer: {nil, nil, handsIn("tree1")}},
			want:   "architect developer verify developer verify developer fails:NO_PROGRESS",
		}},
		"no progress moves to the stronger model, once": {{
			before: func(w *world) { strong(w); w.s.Settings.Limits.Attempts = 9 },
			twists: twists{Verify: {red}, Developer: {nil, idle, idle}},
			want:   "architect developer/small verify developer/small developer/big fails:NO_PROGRESS",
		}},
		"the last attempt has the stronger model": {{
			before: strong, twists: twists{Verify: {red, red}},
			want: "architect developer/small verify developer/small verify developer/big verify reviewer archive done",
		}},
		"a quota moves to the fallback, then waits": {
			{
				before: developerIs(record.Role{Agent: "a", Fallback: []string{"b"}}), twists: twists{Developer: {quota, quota}},
				want: "architect developer/a developer/b waits:quota",
			},
			{want: "developer/a verify reviewer archive done"},
		},
		"authentication never retries": {{twists: twists{Architect: {fails(agent.AuthMissing)}}, want: "architect fails:AGENT_AUTH_MISSING"}},
		"a missing tool waits":         {{twists: twists{Verify: {fails(record.SetupFailed)}}, want: "architect developer verify waits:environment"}},

		"low confidence investigates once": {{twists: twists{Architect: {unsure}}, want: "architect architect " + deliver}},
		"low confidence then asks": {
			{twists: twists{Architect: {unsure, unsure}}, want: "architect architect waits:answer"},
			{want: "refused:answer_required"},
			{request: Request{Answer: " "}, want: "refused:answer_required"},
			{request: Request{Answer: strings.Repeat("é", maxNote+1)}, want: "refused:answer_required"},
			{request: Request{Answer: strings.Repeat("é", maxNote)}, want: "architect " + deliver},
		},
		"low confidence may proceed": {{
			before: func(w *world) { w.s.Settings.Gates.LowConfidence = "proceed" },
			twists: twists{Architect: {unsure, unsure}}, want: "architect architect " + deliver,
		}},
		"a blocked developer hears the answer": {
			{twists: twists{Verify: {red}, Developer: {nil, blocked}}, want: "architect developer verify developer waits:answer"},
			{request: Request{Answer: "so", Checks: []string{"other"}}, want: deliver},
		},

		"a gate holds until it is approved": {
			atPlan, {want: "waits:approval"}, {request: approve, want: refused}, {request: Request{Approve: []string{PlanGate}}, want: deliver},
		},
		"an approval is void once the tree changes": {
			atArchive, {before: (*world).edit, request: approve, want: "verify reviewer waits:approval"}, {request: approve, want: "archive done", tree: "tree2"},
		},
		"a rejected plan is made again": {
			atPlan, {request: Request{Reject: PlanGate}, want: refused}, {request: Request{Reject: PlanGate, Note: "no"}, want: "architect waits:approval"},
		},
		"a rejected tree goes back": {atArchive, {request: Request{Reject: Archive, Note: "no"}, want: round + "waits:approval"}},
		"a revision must change something": {
			clean, {request: Request{Revise: "more"}, twists: twists{Developer: {idle}}, want: "developer " + deliver},
		},
		"only a finished run is revised": {atArchive, {request: Request{Revise: "more"}, want: refused}},
		"guidance reaches a waiting run": {atArchive, {before: steer, request: approve, want: round + "waits:approval"}},
		"guidance in the review":         {{twists: twists{Reviewer: {steered}}, want: "architect " + round + deliver}},
		"guidance in the archive":        {{twists: twists{Archive: {steered}}, want: "architect " + round + "archive " + deliver}},
		"guidance after a revision need change nothing": {
			clean, {request: Request{Revise: "more"}, twists: twists{Archive: {steered}, Developer: {nil, idle}}, want: round + "archive developer archive done"},
		},

		"a resume with nothing changed repeats nothing": {atArchive, {want: "waits:approval"}, {request: approve, want: "archive done"}, {want: "done"}},
		"nor does one that follows a failed resume": {
			atArchive, {twists: twists{Prepare: {fails(record.GitFailed)}}, want: "fails:GIT_FAILED"}, {want: "waits:approval"},
		},
		"a resume grants fresh attempts": {
			exhausted, {twists: twists{Verify: {red, red, red}}, want: "verify developer verify developer verify " + deliver},
		},
		"a mend by hand is looked at first": {exhausted, {before: (*world).edit, want: "verify reviewer archive done"}},
		"a new toolchain voids evidence":    {atArchive, {before: newTools, want: "verify reviewer waits:approval"}},
		"new checks void evidence":          {atArchive, {request: Request{Checks: []string{"other"}}, want: "verify reviewer waits:approval"}},
		"the same checks do not":            {atArchive, {request: Request{Checks: []string{"test"}}, want: "waits:approval"}},
		"new set-up voids evidence":         {clean, {request: Request{Setup: []string{"other"}}, want: "verify reviewer archive done"}},
		"invalidate redoes the later steps": {
			clean,
			{request: Request{Invalidate: []string{Reviewer}}, want: "reviewer archive done"},
			{request: Request{Invalidate: []string{Verify}}, want: "verify reviewer archive done"},
			{request: Request{Invalidate: []string{Architect}}, dieIn: Developer, want: "architect dies", tree: "base"},
			{request: Request{Invalidate: []string{Developer}}, want: deliver},
			{request: Request{Invalidate: []string{Baseline}}, want: refused},
		},

		"an interrupted reader runs again": {{dieIn: Reviewer, want: "architect developer verify dies"}, {want: "reviewer archive done"}},
		"an interrupted writer waits, with its edits": {
			died, {want: "waits:recovery"}, {request: Request{Discard: true}, want: refused},
			{request: Request{Recover: []string{Developer}}, twists: twists{Developer: {idle}}, want: deliver, tree: "tree1"},
		},
		"discard rolls the edits back": {
			died, {want: "waits:recovery"}, {request: Request{Recover: []string{"all"}, Discard: true}, dieIn: Developer, want: "dies", tree: "base"},
		},
		"a writer that had replied needs no recovery": {{dieIn: Verify, want: "architect developer dies"}, {before: replied, want: deliver}},

		"in place, a reader runs again": {{before: inPlace(agent.ReadOnly), dieIn: Agent, want: "dies"}, {want: "agent done"}, {want: "done"}},
		"in place, a writer waits": {
			{before: inPlace(agent.WorkspaceWrite), dieIn: Agent, want: "dies"}, {want: "waits:recovery"},
			{request: Request{Recover: []string{"all"}, Discard: true}, want: refused}, {request: Request{Recover: []string{"all"}}, want: "agent done"},
		},
		"in place, guidance and revisions earn a turn": {
			{before: inPlace(agent.ReadOnly), twists: twists{Agent: {steered}}, want: "agent agent done"}, {request: Request{Revise: "more"}, want: "agent done"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			for i, leg := range legs {
				if got := leg.play(w, i); got != leg.want {
					t.Fatalf("process %d:\n got %s\nwant %s", i+1, got, leg.want)
				}
				if leg.tree != "" && w.s.Tree != leg.tree {
					t.Fatalf("process %d left %s, want %s", i+1, w.s.Tree, leg.tree)
				}
			}
		})
	}
}

func (l leg) play(w *world, number int) string {
	if l.before != nil {
		l.before(w)
	}
	if number > 0 {
		if refusal := agent.AsError(w.resume(l.request), ""); refusal != nil {
			return "refused:" + string(refusal.Code)
		}
	}
	return w.drive(l.twists, l.dieIn)
}

func TestAnApprovalKeepsItsIdentity(t *testing.T) {
	w := newWorld(t)
	leg{before: gate(Archive)}.play(w, 0)
	first := *w.s.Waiting
	leg{}.play(w, 1)
	if *w.s.Waiting != first || first.Subject != w.s.Tree {
		t.Errorf("after a restart the run waits for %+v, before it for %+v", w.s.Waiting, first)
	}
	leg{before: (*world).edit}.play(w, 2)
	if w.s.Waiting.ID == first.ID {
		t.Error("the approval of another tree has the same id")
	}
}

func TestAnotherVersionIsRefused(t *testing.T) {
	s := newWorld(t).s
	s.Version++
	if _, err := For(s); !errors.Is(err, record.Incompatible) {
		t.Errorf("For(version %d) = %v, want %s", s.Version, err, record.Incompatible)
	}
}
