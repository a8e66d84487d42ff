package flow

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// TestMain makes the properties repeatable. Flags still override it.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// model keeps its own account of a run, from what the steps and the person did
// and never from what the flow has noted.
type model struct {
	*world

	rapid  *rapid.T
	checks []string
	gates  []string
	// green, passed and approved name the evidence that holds.
	green, passed, approved map[string]bool
	plan                    string
	// verified and reviewed are the subjects of the latest good results, which must not be bought again.
	verified, reviewed string
	planned, developed bool
	unrecovered        bool
	unheard            bool
}

func (m *model) chance(what string, in int) bool {
	return rapid.IntRange(1, in).Draw(m.rapid, what) == in
}

func pick[T any](m *model, what string, from ...T) T {
	return from[rapid.IntRange(0, len(from)-1).Draw(m.rapid, what)]
}

func (m *model) require(holds bool, promise string) {
	if !holds {
		m.rapid.Fatalf("broken: %s\n%s", promise, m.json())
	}
}

// subject is all that a receipt is about.
func (m *model) subject() string { return fmt.Sprint(m.disk, m.checks, m.toolchain) }

func TestPromises(t *testing.T) {
	var delivered, cases int
	rapid.Check(t, func(t *rapid.T) {
		m := &model{world: newWorld(t), rapid: t, green: map[string]bool{}, passed: map[string]bool{}, approved: map[string]bool{}}
		m.checks = pick(m, "checks", []string{"test"}, []string{"test", "lint"}, nil)
		m.gates = pick(m, "gates", nil, []string{Archive}, []string{PlanGate}, []string{PlanGate, Archive})
		settings := m.s.Settings
		settings.Checks, settings.Gates.ApproveBefore, settings.Limits.Attempts = m.checks, m.gates, pick(m, "attempts", 3, 1, 2)
		settings.Roles[Developer] = pick(m, "developer", record.Role{}, record.Role{StrongerModel: "big", Fallback: []string{"b"}})
		for range 12 {
			m.driveAtRandom()
			m.resumeAtRandom()
		}
		if cases++; m.s.Branch != "" {
			delivered++
		}
	})
	if delivered*2 < cases {
		t.Errorf("only %d of %d cases came to a delivery, too few to test its rules", delivered, cases)
	}
}

func (m *model) next() Decision {
	before := m.json()
	decision := m.flow().Next(m.s)
	m.require(m.json() == before, "Next changes nothing")
	m.require(m.s.Usage.CostUSD == nil && m.s.Usage.InputTokens == nil, "unknown usage stays unknown")
	return decision
}

func (m *model) driveAtRandom() {
	// Besides its attempts, a drive may make ready, plan twice, meet a quota and
	// judge a tree that it found. A round has at most five steps.
	const round = 5
	steps := 2*round + round*m.s.Settings.Limits.Attempts
	for ; ; steps-- {
		m.require(steps > 0, "a drive ends within its attempts")
		decision := m.next()
		if len(decision.Ready) == 0 {
			if wasDone := m.s.Status == record.Succeeded; m.stop(decision) == "done" && !wasDone {
				m.require(m.s.Commit == "commit-of-"+m.disk, "the commit has the current tree")
				m.require(m.s.Verified == (len(m.checks) > 0), "verified means that checks passed")
				m.require(!m.unheard, "what a person says reaches an agent")
			}
			return
		}
		m.s.Status, m.s.Waiting = record.Running, nil
		for _, task := range decision.Ready {
			m.mayStart(task.Step)
		}
		step := pick(m, "finishes first", decision.Ready...).Step
		if m.chance("crash", 25) {
			m.crash(step)
			m.unrecovered = m.unrecovered || step == Developer
			m.developed = m.developed && step != Developer
			return
		}
		steer := m.chance("steer", 25)
		change := m.twistFor(step)
		outcome := m.perform(step, change, func() {
			if steer {
				steps += round
				m.s.Steer("more")
				m.require(step == Baseline || slices.Equal(m.next().Ready, decision.Ready), "guidance starts nothing beside a step but the baseline")
			}
		})
		m.note(step, outcome, change)
		m.unheard = m.unheard || steer
		if outcome.Err != nil && outcome.Err.Code == agent.Cancelled {
			m.s.Status = record.Cancelled
			return
		}
	}
}

func (m *model) mayStart(step string) {
	checked := len(m.checks) == 0 || m.green[m.subject()]
	switch step {
	case Architect:
		m.require(!m.planned, "a finished plan is not made again")
	case Developer:
		m.require(!m.unrecovered, "a writer that died waits for recovery")
		m.require(!m.developed || m.unheard, "finished work is not done again")
		m.require(!slices.Contains(m.gates, PlanGate) || m.approved[m.plan], "work follows an approved plan")
	case Verify:
		m.require(m.verified != m.subject(), "a green tree is not checked again")
	case Reviewer:
		m.require(checked, "only a green tree is reviewed")
		m.require(m.reviewed != m.subject(), "an approved tree is not reviewed again")
	case Archive:
		m.require(m.s.Tree == m.disk && m.disk != "base" && !m.unrecovered, "the candidate is the finished worktree")
		m.require(checked, "a delivery has a green receipt")
		m.require(m.passed[m.disk], "a delivery has a passing review")
		m.require(!slices.Contains(m.gates, Archive) || m.approved[m.disk], "a delivery has its approval")
	}
}

// twistFor returns nil for a step that goes well.
func (m *model) twistFor(step string) twist {
	if m.chance("trouble", 15) {
		return fails(pick(m, "code", agent.Cancelled, agent.QuotaExhausted, agent.LimitReached, agent.Timeout, record.SetupFailed, record.GitFailed))
	}
	options := twists{
		Prepare: {needsSetup}, Architect: {unsure}, Verify: {red},
		Developer: {idle, unfinished, blocked, needsSetup, handsIn("tree1"), handsIn("base")},
		Reviewer:  {revise, unmet, unjudged, lowScore, insecure, untested},
	}[step]
	if len(options) == 0 || !m.chance("twist", 3) {
		return nil
	}
	return pick(m, "which", options...)
}

func (m *model) note(step string, outcome *Outcome, change twist) {
	well := change == nil
	if outcome.Err != nil {
		m.developed = m.developed && step != Developer
		return
	}
	switch step {
	case Architect:
		m.plan, m.planned, m.unheard = outcome.Plan.Name, well, false
	case Developer:
		m.developed, m.unheard = well, false
	case Verify:
		m.green[m.subject()], m.verified, m.developed = well, "", m.developed && well
		if well {
			m.verified = m.subject()
		}
	case Reviewer:
		m.passed[m.disk], m.reviewed, m.developed, m.unheard = well, "", m.developed && well, false
		if well {
			m.reviewed = m.subject()
		}
	}
}

func (m *model) resumeAtRandom() {
	wait, request := m.s.Waiting, Request{}
	if m.s.Status == record.Succeeded {
		// The worktree of a delivered run counts again only once it is reopened.
		request = pick(m, "reopen", Request{Revise: "more"}, Request{Invalidate: []string{Archive}})
	} else if wait != nil && !m.chance("ignore the wait", 5) {
		request = map[record.Need]Request{
			record.NeedApproval: {Approve: []string{wait.Step}}, record.NeedAnswer: {Answer: "so"},
			record.NeedRecovery: {Recover: []string{"all"}, Discard: m.chance("discard", 2)},
		}[wait.For]
	}
	switch pick(m, "meanwhile", "", "", "", "", "edit", "toolchain", "checks", "invalidate", "reject") {
	case "edit":
		m.edit()
	case "toolchain":
		m.toolchain += "+"
	case "checks":
		request.Checks = pick(m, "new checks", []string{"test"}, []string{"other"}, []string{})
	case "invalidate":
		request.Invalidate = []string{pick(m, "step", Archive, Reviewer, Verify, Developer, Architect)}
	case "reject":
		if len(request.Approve) > 0 {
			request = Request{Reject: wait.Step, Note: "no"}
		}
	}
	tree := m.s.Tree
	if err := m.resume(request); err != nil {
		m.require(m.s.Progress.Question != nil || request.Answer != "", "a fitting request is accepted: "+err.Error())
		m.resumeAtRandom()
		return
	}
	m.s.Status = record.Running
	m.accept(request, tree)
}

func (m *model) accept(request Request, tree string) {
	if len(request.Approve) > 0 {
		m.approved[map[string]string{PlanGate: m.plan, Archive: tree}[request.Approve[0]]] = true
	}
	if request.Checks != nil && !slices.Equal(request.Checks, m.checks) {
		m.checks, m.verified, m.reviewed = request.Checks, "", ""
		clear(m.passed)
	}
	m.planned = m.planned && request.Reject != PlanGate
	m.unrecovered = m.unrecovered && len(request.Recover) == 0
	if request.Reject != "" || request.Revise != "" || request.Answer != "" {
		m.developed, m.unheard = false, true
	}
	for _, step := range request.Invalidate {
		from := slices.Index([]string{Architect, Developer, Verify, Reviewer, Archive}, step)
		for _, forget := range []func(){
			func() { m.planned = false; delete(m.approved, m.plan) },
			func() { m.developed, m.unrecovered = false, false },
			func() { m.verified = ""; clear(m.green) },
			func() { m.reviewed = ""; clear(m.passed) },
			func() { delete(m.approved, tree) },
		}[from:] {
			forget()
		}
	}
}
