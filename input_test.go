package millrun_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/storetest"
	mt "github.com/millrun/millrun/millruntest"
	"github.com/millrun/millrun/record"
)

func TestATicketFromAnyEditor(t *testing.T) {
	b := newBench(t, scripts{"main": nil})
	storetest.OnlySQLite(t, "a cluster queues only what is on a remote")
	for _, ticket := range []string{"# Café\nb", "\ufeff# Café\r\nb", "# Café\rb", "#\u00a0Cafe\u0301\nb", "\xff\xfe#\x00 \x00C\x00a\x00f\x00\xe9\x00\r\x00\n\x00b\x00"} {
		run, err := b.Implement(t.Context(), ticket, &millrun.ImplementOptions{Dir: b.repo, Agent: "main", Queue: true})
		if run = b.expect(millrun.Queued, run, err); run.Title != "Café" || !strings.HasSuffix(run.Settings.Prompt, "\nb") || run.Settings.Prompt[0] != '#' {
			t.Errorf("%q gave the title %q and the ticket %q", ticket, run.Title, run.Settings.Prompt)
		}
	}
}

func TestLimitsOnInput(t *testing.T) {
	b := newBench(t, scripts{"main": nil})
	many, long := slices.Repeat([]string{"a"}, 1001), strings.Repeat("a", millrun.MaxGraph+1)
	implement := func(ticket string, opts millrun.ImplementOptions) error {
		opts.Dir, opts.Agent = b.repo, "main"
		_, err := b.Implement(t.Context(), ticket, &opts)
		return err
	}
	run := func(opts millrun.RunOptions) error {
		opts.Dir, opts.Agent = b.repo, "main"
		_, err := b.Run(t.Context(), "Hello", &opts)
		return err
	}
	_, parsed := millrun.ParseGraph(long)
	_, given := b.Goal(t.Context(), "Greet", &millrun.GoalOptions{Dir: b.repo, Agent: "main", Graph: &record.Graph{Name: long}})
	for name, err := range map[string]error{
		"ticket":       implement(long, millrun.ImplementOptions{}),
		"checks":       implement("Greet", millrun.ImplementOptions{Checks: many}),
		"command":      implement("Greet", millrun.ImplementOptions{Setup: []string{long}}),
		"copy":         implement("Greet", millrun.ImplementOptions{Copy: many}),
		"scope":        implement("Greet", millrun.ImplementOptions{Scope: many}),
		"labels":       implement("Greet", millrun.ImplementOptions{Labels: many}),
		"repositories": implement("Greet", millrun.ImplementOptions{Repositories: make([]millrun.Repository, len(many))}),
		"fallback":     implement("Greet", millrun.ImplementOptions{Developer: millrun.Role{Fallback: many}}),
		"directories":  run(millrun.RunOptions{AddDirs: many}),
		"model":        run(millrun.RunOptions{Model: long[:5000]}),
		"schema":       run(millrun.RunOptions{Schema: []byte(`{"title":"` + long + `"}`)}),
		"parsed graph": parsed,
		"given graph":  given,
	} {
		if err == nil || !strings.Contains(err.Error(), "limit") || len(err.Error()) > 500 {
			t.Errorf("%s: error = %.600v, want a short one that names the limit", name, err)
		}
	}
}

func TestResumeChangesAModelAlone(t *testing.T) {
	b := newBench(t, scripts{"main": {mt.Say(greetPlan)}})
	run := b.implement(millrun.Waiting, millrun.ImplementOptions{ApproveBefore: []string{"plan"}, Effort: "low"})
	run = b.resume(millrun.Waiting, run.ID, millrun.ResumeOptions{Developer: millrun.Role{Model: "large"}})
	if got := run.Settings.Roles["developer"]; got.Agent != "main" || got.Model != "large" || got.Effort != "low" || !noticed(run, "main large") {
		t.Errorf("the developer is %+v, with the notices %q", got, run.Notices)
	}
}

func TestResumeRefusesARoleThatTheRunLacks(t *testing.T) {
	b := newBench(t, scripts{"main": {mt.Say("")}})
	run, err := b.Run(t.Context(), "Hello", &millrun.RunOptions{Dir: b.repo, Agent: "main"})
	_, err = b.Resume(t.Context(), b.expect(millrun.Failed, run, err).ID, &millrun.ResumeOptions{Reviewer: millrun.Role{Agent: "main"}})
	if err == nil || !strings.Contains(err.Error(), "has no reviewer") {
		t.Errorf("Resume = %v, want a refusal", err)
	}
}

func TestARunOfAnotherFlowVersionSaysSo(t *testing.T) {
	b := newBench(t, scripts{"main": {mt.Say(greetPlan)}})
	storetest.OnlySQLite(t, "the statement is SQLite's")
	id := b.implement(millrun.Waiting, millrun.ImplementOptions{ApproveBefore: []string{"plan"}}).ID
	if run, err := b.Get(t.Context(), id); err != nil || run.Unresumable != nil {
		t.Fatalf("Get = %+v, %v; want a run that can be resumed", run, err)
	}
	b.sql(`UPDATE runs SET state = json_set(CAST(state AS TEXT), '$.flowVersion', 0)`)
	run, err := b.Get(t.Context(), id)
	_, refusal := b.Resume(t.Context(), id, nil)
	if err != nil || run.Unresumable == nil || run.Unresumable.Message != agent.AsError(refusal, record.IOFailed).Message {
		t.Errorf("Get = %+v, %v; want it to say %v", run, err, refusal)
	}
}
