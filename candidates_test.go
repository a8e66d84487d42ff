package millrun_test

import (
	"slices"
	"testing"
	"time"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/internal/evidence"
	"github.com/millrun/millrun/internal/gittest"
	mt "github.com/millrun/millrun/millruntest"
	"github.com/millrun/millrun/record"
)

func TestReceiptNamesTheWinnersAgents(t *testing.T) {
	spent := mt.Quota(time.Now().Add(time.Hour))
	b := newBench(t, scripts{
		"main":  {mt.Say(greetPlan), mt.Say(greetReview), mt.Say(greetReview)},
		"first": {spent, mt.Fail(401)},
		"spare": writing("hello"),
		"other": slices.Concat([]mt.Reply{mt.Fail(401)}, writing("hello there")),
	})
	wantAgents := func(run *millrun.Run, want ...string) {
		t.Helper()
		receipt, err := evidence.Read(gittest.Git(t, b.repo, "log", "-1", "--format=%B", run.Commit))
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, worker := range receipt.Agents {
			got = append(got, worker.Step+" "+worker.Agent)
		}
		if !slices.Equal(got, want) {
			t.Errorf("the receipt names %q, want %q", got, want)
		}
	}
	run := b.implement(millrun.Succeeded, millrun.ImplementOptions{Candidates: []millrun.Role{{Agent: "first", Fallback: []string{"spare"}}, {Agent: "other"}}})
	wantAgents(run, "architect main", "developer first", "developer spare", "reviewer main")

	// A contest that is held again has one winner, the new one.
	run = b.resume(millrun.Succeeded, run.ID, millrun.ResumeOptions{Invalidate: []string{"developer"}})
	wantAgents(run, "architect main", "developer other", "reviewer main")
	if chosen := slices.DeleteFunc(run.Rivals, func(r record.Rival) bool { return !r.Chosen }); len(chosen) != 1 {
		t.Errorf("the chosen candidates are %+v, want one", chosen)
	}
}
