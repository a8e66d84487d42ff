package flow

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// reporter is a test, or one case of a property.
type reporter interface {
	Helper()
	Fatalf(format string, args ...any)
}

// world plays the engine, the steps and the worktree for a flow.
type world struct {
	t reporter
	s *State
	// disk is the tree that the worktree holds.
	disk      string
	toolchain string
	edits     int
}

// twist changes the outcome of a step that would otherwise go well.
type twist func(*world, *Outcome)

func newWorld(t reporter) *world {
	s := &State{Version: Version}
	s.ID, s.Kind, s.Status, s.Base.Tree, s.Usage = "r", record.KindImplement, record.Running, "base", agent.UnknownUsage()
	s.Settings = &record.Settings{
		Checks: []string{"test"}, ChecksFrom: record.Configured, Limits: record.Limits{Attempts: 3},
		Floors: record.Floors{Score: 70, Security: 75, Aspect: 60}, Roles: map[string]record.Role{},
	}
	setCandidate(s, Candidate{MainRepository: "base"})
	return &world{t: t, s: s, disk: "base"}
}

func (w *world) flow() Flow {
	logic, err := For(w.s)
	if err != nil {
		w.t.Fatalf("For = %v", err)
	}
	return logic
}

func (w *world) json() string {
	encoded, err := json.Marshal(w.s)
	if err != nil {
		w.t.Fatalf("encoding the state: %v", err)
	}
	return string(encoded)
}

func (w *world) load(encoded string) {
	w.s = &State{}
	if err := json.Unmarshal([]byte(encoded), w.s); err != nil {
		w.t.Fatalf("decoding the state: %v", err)
	}
}

func (w *world) edit() {
	w.edits++
	w.disk = fmt.Sprint("tree", w.edits)
}

// perform makes one attempt at a step. meanwhile happens while it is under way.
func (w *world) perform(step string, change twist, meanwhile func()) *Outcome {
	s := w.s
	heard := len(s.Notes)
	s.Steps = []record.Step{{ID: step, Status: record.StepRunning}}
	meanwhile()
	s.Steps = nil
	outcome := &Outcome{Toolchain: w.toolchain}
	switch step {
	case Prepare:
		if target := s.Progress.Rollback.ID(); target != "" {
			w.disk = target
		}
	case Architect:
		outcome.Plan = &record.Plan{Confidence: "high", Name: fmt.Sprint("plan", heard), Tasks: []string{"a", "b"}, Criteria: []string{"x", "y"}}
	case Developer:
		w.edit()
		outcome.Report = &record.Report{Status: "done", Done: []int{1, 2}}
	case Verify:
		outcome.Receipt = &record.Receipt{Tree: s.Tree, Toolchain: w.toolchain}
		for _, command := range s.Checks() {
			outcome.Receipt.Checks = append(outcome.Receipt.Checks, record.CheckResult{Command: command, Status: record.CheckPassed})
		}
	case Reviewer:
		outcome.Review = &record.Review{
			Tree: s.Tree, Verdict: "approve", Score: 70, Criteria: []record.Criterion{{ID: 1, Met: true}, {ID: 2, Met: true}},
			Aspects: record.Aspects{Types: 60, Patterns: 60, Tests: 60, Security: 75, Architecture: 60},
		}
	case Archive:
		outcome.Delivery = &Delivery{Branch: "b", Commit: "commit-of-" + s.Tree, Tree: s.Tree}
	}
	if change != nil {
		change(w, outcome)
	}
	if step == Prepare || step == Developer {
		outcome.Candidate = Candidate{MainRepository: w.disk}
	}
	if outcome.Err == nil && slices.Contains([]string{Architect, Developer, Reviewer, Agent}, step) {
		seat := s.Progress.Seats[step]
		seat.Heard = heard
		s.SetSeat(step, seat)
	}
	w.flow().Apply(s, step, outcome)
	return outcome
}

// crash is the death of the process in a step.
func (w *world) crash(step string) {
	if step == Developer {
		w.edit()
	}
	w.load(w.json())
	w.flow().Orphaned(w.s, step)
}

// stop records a decision with nothing ready, and names it.
func (w *world) stop(decision Decision) string {
	w.s.Waiting = decision.Wait
	switch {
	case decision.Wait != nil:
		w.s.Status = record.Waiting
		return "waits:" + string(decision.Wait.For)
	case decision.Error != nil:
		w.s.Status = record.Failed
		return "fails:" + string(decision.Error.Code)
	}
	w.s.Status = record.Succeeded
	return "done"
}

func (w *world) resume(request Request) error {
	before := w.json()
	w.load(before)
	err := w.flow().Resume(w.s, &request)
	if err != nil {
		w.load(before)
	}
	return err
}

// twists maps a step to what befalls its attempts, in order.
type twists map[string][]twist

// drive goes on until the run stops, or comes to the step dieIn. It tells which
// steps ran, but for those that only make ready, and how the run stopped.
func (w *world) drive(script twists, dieIn string) string {
	var story []string
	taken := map[string]int{}
	for range 100 {
		decision := w.flow().Next(w.s)
		if len(decision.Ready) == 0 {
			return strings.Join(append(story, w.stop(decision)), " ")
		}
		w.s.Status, w.s.Waiting = record.Running, nil
		step := decision.Ready[0].Step
		if step == dieIn {
			w.crash(step)
			return strings.Join(append(story, "dies"), " ")
		}
		if cast := w.s.Cast(step); step != Prepare && step != Baseline {
			story = append(story, strings.TrimSuffix(step+"/"+cast.Agent+cast.Model, "/"))
		}
		var change twist
		if n := taken[step]; n < len(script[step]) {
			change = script[step][n]
		}
		taken[step]++
		w.perform(step, change, func() {})
	}
	return "never stops"
}

func red(_ *world, o *Outcome)        { o.Receipt.Checks[0].Status = record.CheckFailed }
func revise(_ *world, o *Outcome)     { o.Review.Verdict = "revise" }
func unmet(_ *world, o *Outcome)      { o.Review.Criteria[1].Met = false }
func unjudged(_ *world, o *Outcome)   { o.Review.Criteria = o.Review.Criteria[:1] }
func lowScore(_ *world, o *Outcome)   { o.Review.Score-- }
func insecure(_ *world, o *Outcome)   { o.Review.Aspects.Security-- }
func untested(_ *world, o *Outcome)   { o.Review.Aspects.Tests-- }
func unsure(_ *world, o *Outcome)     { o.Plan.Confidence, o.Plan.Question = "low", "which?" }
func blocked(_ *world, o *Outcome)    { o.Report.Status, o.Report.Question = "blocked", "how?" }
func unfinished(_ *world, o *Outcome) { o.Report.Done = []int{1} }
func idle(w *world, _ *Outcome)       { w.disk = w.s.Tree }
func needsSetup(_ *world, o *Outcome) { o.NeedsSetup = true }
func steered(w *world, _ *Outcome)    { w.s.Steer("more") }

func handsIn(tree string) twist { return func(w *world, _ *Outcome) { w.disk = tree } }

func fails(code agent.Code) twist {
	return func(_ *world, o *Outcome) { o.Err = agent.Errorf(code, "trouble") }
}
