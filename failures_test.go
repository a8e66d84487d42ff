package millrun_test

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/gittest"
	mt "github.com/millrun/millrun/millruntest"
	"github.com/millrun/millrun/record"
)

func planning() []mt.Reply  { return []mt.Reply{mt.Say(greetPlan)} }
func reviewing() []mt.Reply { return []mt.Reply{mt.Say(greetReview)} }

func writing(content string) []mt.Reply {
	return []mt.Reply{mt.WriteFile("hello.txt", content), mt.Say(greetDone)}
}

func TestTransientErrorsSpendNoAttempt(t *testing.T) {
	b := newBench(t, scripts{"main": slices.Concat(planning(), []mt.Reply{mt.Fail(500), mt.Fail(429)}, writing("hello"), reviewing())})
	run := b.implement(millrun.Succeeded, millrun.ImplementOptions{Limits: millrun.Limits{Attempts: 1}})
	if developer := stepOf(run, "developer"); len(developer.Attempts) != 1 || developer.Calls != 3 {
		t.Errorf("the developer made %d attempts and %d calls, want 1 and 3", len(developer.Attempts), developer.Calls)
	}
}

func TestRetriesAreBounded(t *testing.T) {
	for name, tt := range map[string]struct {
		status int
		code   agent.Code
		calls  int
	}{
		"authentication is never retried": {401, agent.AuthMissing, 1},
		"a provider is given up on":       {503, agent.ProviderError, 3},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, scripts{"main": {mt.Fail(tt.status)}})
			run := b.implement(millrun.Failed, millrun.ImplementOptions{})
			if got := len(b.models["main"].Requests()); !errors.Is(run.Error, tt.code) || got != tt.calls {
				t.Errorf("error %s after %d requests, want %s after %d", run.Error.Code, got, tt.code, tt.calls)
			}
		})
	}
}

func TestQuotaMovesToTheFallbackWithAHandover(t *testing.T) {
	b := newBench(t, scripts{
		"main":  slices.Concat(planning(), writing("goodbye"), []mt.Reply{mt.Quota(time.Now().Add(time.Hour))}, reviewing()),
		"spare": writing("hello"),
	})
	run := b.implement(millrun.Succeeded, millrun.ImplementOptions{Developer: millrun.Role{Fallback: []string{"spare"}}, Limits: millrun.Limits{Attempts: 2}})
	handover := b.models["spare"].Requests()[0].Text
	for _, want := range []string{"Write hello.txt", "+goodbye", "These checks failed"} {
		if !strings.Contains(handover, want) {
			t.Errorf("the handover lacks %q", want)
		}
	}
	if !noticed(run, "spare takes over") {
		t.Errorf("notices = %q, want the change of agent", run.Notices)
	}
}

func TestQuotaWaitsWithItsResetTime(t *testing.T) {
	reset := time.Now().Add(time.Hour)
	b := newBench(t, scripts{"main": slices.Concat(planning(), []mt.Reply{mt.Quota(reset)}, writing("hello"), reviewing())})
	run := b.implement(millrun.Waiting, millrun.ImplementOptions{})
	if run.Waiting.For != record.NeedQuota || run.Waiting.Until.Sub(reset).Abs() > time.Minute {
		t.Errorf("waiting = %+v, want a quota until %v", run.Waiting, reset)
	}
	b.resume(millrun.Succeeded, run.ID, millrun.ResumeOptions{})
}

func TestNoProgressMovesToTheStrongerModel(t *testing.T) {
	b := newBench(t, scripts{"main": slices.Concat(planning(), writing("goodbye"), []mt.Reply{mt.Say(greetDone)}, writing("hello"), reviewing())})
	run := b.implement(millrun.Succeeded, millrun.ImplementOptions{Developer: millrun.Role{StrongerModel: "large"}, Limits: millrun.Limits{Attempts: 9}})
	var models []string
	for _, request := range b.models["main"].Requests() {
		models = append(models, request.Model)
	}
	if want := []string{"small", "small", "small", "small", "large", "large", "small"}; !slices.Equal(models, want) {
		t.Errorf("models = %v, want %v", models, want)
	}
	if got := len(stepOf(run, "verify").Attempts); got != 2 {
		t.Errorf("the checks ran %d times, want 2: a tree that has failed is not checked again", got)
	}
}

func TestBudgetWaitsAndResumesWithAHigherOne(t *testing.T) {
	b := newBench(t, scripts{"main": slices.Concat(planning(), writing("hello"), reviewing())})
	opts := millrun.ImplementOptions{Dir: b.repo, Agent: "main", Limits: millrun.Limits{CostUSD: 0.001}}
	if _, err := b.Implement(t.Context(), "Greet", &opts); !errors.Is(err, millrun.ErrUnsupported) {
		t.Fatalf("a cost limit with no price gave %v, want a refusal", err)
	}

	// Each request is 100 fresh, 1000 cached and 20 output tokens: $0.0022.
	b.userFile("[prices.main]\ninput = 10\ncached = 1\noutput = 10\n")
	run := b.implement(millrun.Waiting, opts)
	if run.Waiting.For != record.NeedBudget || stepOf(run, "developer").Calls != 0 {
		t.Fatalf("waiting = %+v after %d developer calls, want a budget before any", run.Waiting, stepOf(run, "developer").Calls)
	}
	b.resume(millrun.Waiting, run.ID, millrun.ResumeOptions{})
	run = b.resume(millrun.Succeeded, run.ID, millrun.ResumeOptions{Limits: millrun.Limits{CostUSD: 1}})
	if got := run.Usage; got.CostSource != agent.CostEstimated || math.Abs(*got.CostUSD-4*0.0022) > 1e-9 || *got.InputTokens != 4400 {
		t.Errorf("usage = %+v from %s, want four requests, estimated", got.Known(), got.CostSource)
	}
	if got := *run.InvocationUsage.InputTokens; got != 3300 {
		t.Errorf("the resume itself used %d input tokens, want 3300", got)
	}
}

func TestALostConversationIsDroppedOnce(t *testing.T) {
	blocked := mt.Say(`{"status":"blocked","question":"In English?"}`)
	b := newBench(t, scripts{"main": slices.Concat(planning(), []mt.Reply{blocked}, writing("hello"), reviewing())})
	run := b.implement(millrun.Waiting, millrun.ImplementOptions{})
	if err := os.RemoveAll(filepath.Join(config.Home(b.env), "conversations")); err != nil {
		t.Fatal(err)
	}
	run = b.resume(millrun.Succeeded, run.ID, millrun.ResumeOptions{Answer: "Yes, English."})
	if fresh := b.models["main"].Requests()[2].Text; !strings.Contains(fresh, "Write hello.txt") || !strings.Contains(fresh, "Yes, English.") {
		t.Errorf("the new conversation lacks the plan or the answer:\n%s", fresh)
	}
	if !noticed(run, "new one was started") {
		t.Errorf("notices = %q, want the lost conversation", run.Notices)
	}
}

func TestAccessIsReadAgainOnResume(t *testing.T) {
	cache := t.TempDir()
	b := newBench(t, scripts{"main": slices.Concat(planning(), writing("hello"), reviewing())})
	b.userFile("[sandbox]\nwritable = ['" + cache + "']\n")
	run := b.implement(millrun.Waiting, millrun.ImplementOptions{ApproveBefore: []string{"plan"}, Setup: []string{"cp README '" + cache + "'"}})
	if stepOf(run, "architect").Attempts[0].Invocations[0].Boundary == "agent" {
		t.Skip("this system has no write boundary")
	}
	b.userFile("")
	if run = b.resume(millrun.Waiting, run.ID, millrun.ResumeOptions{Approve: []string{"plan"}}); run.Waiting.For != record.NeedEnvironment {
		t.Errorf("waiting = %+v, want set-up refused its revoked path", run.Waiting)
	}
}

func TestADecisionAboutAnEarlierWaitIsRefused(t *testing.T) {
	b := newBench(t, scripts{"main": slices.Concat(planning(), writing("hello"), reviewing())})
	first := b.implement(millrun.Waiting, millrun.ImplementOptions{ApproveBefore: []string{"archive"}})
	gittest.Write(t, first.Worktree, map[string]string{"more.txt": "unseen"})
	b.resume(millrun.Waiting, first.ID, millrun.ResumeOptions{})
	_, err := b.Resume(t.Context(), first.ID, &millrun.ResumeOptions{Approve: []string{"archive"}, WaitID: first.Waiting.ID})
	if !errors.Is(err, millrun.ErrInvalidInput) {
		t.Errorf("approving the earlier tree gave %v, want a refusal", err)
	}
}

func TestAnUnusableFallbackWaitsForTheFirstQuota(t *testing.T) {
	soon := time.Now().Add(time.Hour)
	b := newBench(t, scripts{
		"main":   slices.Concat(planning(), []mt.Reply{mt.Quota(soon)}, writing("hello"), reviewing()),
		"later":  {mt.Quota(soon.Add(48 * time.Hour))},
		"locked": {mt.Fail(401)},
	})
	run := b.implement(millrun.Waiting, millrun.ImplementOptions{Developer: millrun.Role{Fallback: []string{"later", "locked"}}})
	if run.Waiting.For != record.NeedQuota || run.Waiting.Until.Sub(soon).Abs() > time.Minute {
		t.Fatalf("waiting = %+v, want the quota that resets at %v", run.Waiting, soon)
	}
	if paused, err := b.Pause(t.Context(), run.ID); err != nil || paused.Waiting.ID == run.Waiting.ID {
		t.Errorf("Pause = %+v, %v; want another wait, which no sleeper will end", paused.Waiting, err)
	}
	b.resume(millrun.Succeeded, run.ID, millrun.ResumeOptions{})
}

func TestAnotherAgentTakesOverOnResume(t *testing.T) {
	b := newBench(t, scripts{"main": slices.Concat(planning(), []mt.Reply{mt.Fail(401)}), "spare": slices.Concat(writing("hello"), reviewing())})
	run := b.implement(millrun.Failed, millrun.ImplementOptions{})
	if _, err := b.Resume(t.Context(), run.ID, &millrun.ResumeOptions{Agent: "nobody"}); !errors.Is(err, millrun.ErrAgentUnavailable) {
		t.Fatalf("resuming with an unknown agent gave %v, want a refusal", err)
	}
	run = b.resume(millrun.Succeeded, run.ID, millrun.ResumeOptions{Agent: "spare"})

	// A branch that was deleted is made again, not merely reported.
	gittest.Git(t, b.repo, "branch", "-D", run.Branch)
	run = b.resume(millrun.Succeeded, run.ID, millrun.ResumeOptions{Invalidate: []string{"archive"}})
	if got := gittest.Git(t, b.repo, "rev-parse", run.Branch); got != run.Commit {
		t.Errorf("%s is at %s, want %s", run.Branch, got, run.Commit)
	}
}

// silentBiller reports tokens as it goes and its cost only at the end, which it never reaches.
type silentBiller struct{}

func (silentBiller) Capabilities() agent.Capabilities {
	return agent.Capabilities{Usage: true, Cost: true, ReadOnly: true}
}
func (silentBiller) Locate([]string) error { return nil }
func (silentBiller) Invoke(ctx context.Context, _ *agent.Request, host *agent.Host) (agent.Result, error) {
	host.Emit(agent.Event{Type: agent.UsageEvent, Usage: new(agent.TokenUsage(5000, 0, 100))})
	<-ctx.Done()
	return agent.Result{}, ctx.Err()
}

func TestSpendingSurvivesAnInterruption(t *testing.T) {
	t.Parallel()
	rt := openRuntime(t, millrun.Options{Env: gittest.Env(t), Agents: map[string]agent.Adapter{"main": silentBiller{}}})
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		// The store learns of the tokens while the agent is still at work.
		for ctx.Err() == nil {
			if run, err := rt.Get(ctx, "r1"); err == nil && run.Usage.Known().Tokens() == 5100 {
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
	}()
	if _, err := rt.Run(ctx, "work", &millrun.RunOptions{ID: "r1", Limits: millrun.Limits{CostUSD: 1}}); err != nil {
		t.Fatal(err)
	}
	run, err := rt.Resume(t.Context(), "r1", nil)
	if err != nil || run.Waiting == nil || run.Waiting.For != record.NeedBudget || run.Usage.CostUSD != nil {
		t.Errorf("Resume = %+v, %v; want a wait for the budget, with the cost still unknown", run, err)
	}
}
