package millrun_test

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/agent/openai"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/gittest"
	mt "github.com/millrun/millrun/millruntest"
)

func TestCloseCancelsAndWaits(t *testing.T) {
	b := newBench(t, scripts{"main": {mt.Hang()}})
	started, ended := make(chan struct{}), make(chan *millrun.Run, 1)
	go func() {
		run, _ := b.Run(t.Context(), "wait", &millrun.RunOptions{Dir: b.repo, OnEvent: func(event millrun.Event) {
			if event.Sequence == 1 {
				close(started)
			}
		}})
		ended <- run
	}()
	<-started
	if err := b.Close(); err != nil {
		t.Fatal(err)
	}
	if run := <-ended; run == nil || run.Status != millrun.Cancelled {
		t.Errorf("the run ended as %+v, want cancelled", run)
	}
	if _, err := b.Run(t.Context(), "again", nil); !errors.Is(err, millrun.ErrInvalidInput) {
		t.Errorf("a run after Close gave %v, want a refusal", err)
	}
}

func TestAStuckWatcherHoldsNothingUp(t *testing.T) {
	b := newBench(t, scripts{"main": slices.Concat(planning(), writing("hello"), reviewing())})
	var sequences []int64
	run := b.implement(millrun.Succeeded, millrun.ImplementOptions{ID: "r1", OnEvent: func(event millrun.Event) {
		if sequences = append(sequences, event.Sequence); event.Sequence > 1 {
			return
		}
		// The first call does not return until the run has ended.
		for _, err := range b.Events(t.Context(), "r1", &millrun.EventsOptions{Follow: true}) {
			if err != nil {
				t.Error(err)
			}
		}
	}})
	var stored int
	for _, err := range b.Events(t.Context(), run.ID, nil) {
		if err != nil {
			t.Fatal(err)
		}
		stored++
	}
	if len(sequences) != stored || sequences[stored-1] != int64(stored) {
		t.Errorf("the watcher saw %v, want 1 to %d", sequences, stored)
	}
}

func TestAConversationContinuesAcrossRuns(t *testing.T) {
	b := newBench(t, scripts{"main": {mt.Say("First."), mt.Say("Second.")}})
	first, err := b.Run(t.Context(), "one", &millrun.RunOptions{Dir: b.repo})
	b.expect(millrun.Succeeded, first, err)
	second, err := b.Run(t.Context(), "two", &millrun.RunOptions{Dir: b.repo, Session: first.SessionID})
	b.expect(millrun.Succeeded, second, err)
	if got := b.models["main"].Requests()[1].Prompts; second.Output != "Second." || !slices.Equal(got, []string{"one", "two"}) {
		t.Errorf("output %q after the prompts %q", second.Output, got)
	}
}

func TestAMemoryRuntimeLeavesOnlyTheBranch(t *testing.T) {
	t.Parallel()
	model, err := mt.NewModel(mt.Script(slices.Concat(planning(), writing("hello"), reviewing())...))
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	env, repo := gittest.Env(t), gittest.New(t, nil)
	rt, err := millrun.Open(t.Context(), &millrun.Options{Memory: true, Env: env, Agents: map[string]agent.Adapter{"main": openai.Adapter{BaseURL: model.URL() + "/v1", Model: "m"}}})
	if err != nil {
		t.Fatal(err)
	}
	run, err := rt.Implement(t.Context(), "Greet", &millrun.ImplementOptions{Dir: repo})
	if err := errors.Join(err, rt.Close()); err != nil {
		t.Fatal(err)
	}
	refs := gittest.Git(t, repo, "for-each-ref", "--format=%(refname)")
	if refs != "refs/heads/main\nrefs/heads/millrun/greet" || exists(run.Worktree) || exists(config.Home(env)) ||
		strings.Contains(gittest.Git(t, repo, "worktree", "list"), "\n") {
		t.Errorf("something besides the branch is left; refs:\n%s", refs)
	}
}

func TestAHostedRunWorksInTheHostsWorktree(t *testing.T) {
	meddling := mt.Together(mt.WriteFile("hello.txt", "hello"), mt.Shell("echo 'gitdir: /nowhere' >.git"))
	b := newBench(t, scripts{"main": slices.Concat(planning(), []mt.Reply{meddling, mt.Say(greetDone)}, reviewing())})
	if _, err := b.Implement(t.Context(), "Greet", &millrun.ImplementOptions{Dir: b.repo, Agent: "main", Hosted: true}); !errors.Is(err, millrun.ErrInvalidInput) {
		t.Fatalf("hosting in the main checkout gave %v, want a refusal", err)
	}
	linked := filepath.Join(t.TempDir(), "linked")
	gittest.Git(t, b.repo, "worktree", "add", "--quiet", "-b", "host", linked)
	gittest.Write(t, linked, map[string]string{"earlier.txt": "the host's edit"})
	b.repo = linked

	run := b.implement(millrun.Succeeded, millrun.ImplementOptions{Hosted: true})
	if verification, err := b.Verify(t.Context(), run.Commit, &millrun.VerifyOptions{Dir: linked}); err != nil || !verification.OK {
		t.Errorf("Verify = %+v, %v; want the commit to pass", verification, err)
	}
	if _, err := b.Clean(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	if got := gittest.Git(t, linked, "status", "--porcelain", "--branch") + gittest.Git(t, linked, "branch", "--list", "millrun/*"); got != "## host\n?? earlier.txt\n?? hello.txt" {
		t.Errorf("the host's worktree has the status %q", got)
	}
	if gittest.Git(t, linked, "add", "--all"); gittest.Git(t, linked, "write-tree") != run.Tree {
		t.Error("the host's files are not the tree that was verified")
	}
}
