package millrun_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/agent/openai"
	"github.com/millrun/millrun/millruntest"
	"github.com/millrun/millrun/record"
)

// The examples use a scripted model, so that they run anywhere. With a real
// agent installed, millrun.Open(ctx, nil) is all the set-up there is.

func ExampleRuntime_Implement() {
	ctx := context.Background()
	rt, repo, cleanUp := scripted(
		millruntest.Say(greetPlan),
		millruntest.WriteFile("hello.txt", "hello\n"), millruntest.Say(greetDone),
		millruntest.Say(greetReview),
	)
	defer cleanUp()

	run, err := rt.Implement(ctx, "Greet the reader", &millrun.ImplementOptions{
		Dir:    repo,
		Agent:  "scripted",
		Checks: []string{"git grep hello"},
	})
	if err != nil {
		log.Print(err) // Refused: nothing was started.
		return
	}
	fmt.Println(run.Status, run.Branch, "verified:", run.Verified)
	// Output: succeeded millrun/greet verified: true
}

func ExampleRuntime_Resume() {
	ctx := context.Background()
	rt, repo, cleanUp := scripted(
		millruntest.Say(greetPlan),
		millruntest.WriteFile("hello.txt", "hello\n"), millruntest.Say(greetDone),
		millruntest.Say(greetReview),
	)
	defer cleanUp()

	run, err := rt.Implement(ctx, "Greet the reader", &millrun.ImplementOptions{Dir: repo, Agent: "scripted", ApproveBefore: []string{"plan"}})
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(run.Status, "for", run.Waiting.For, "of", run.Plan.Tasks)

	// Any process may do this, days later.
	run, err = rt.Resume(ctx, run.ID, &millrun.ResumeOptions{Approve: []string{"plan"}, WaitID: run.Waiting.ID})
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(run.Status)
	// Output:
	// waiting for approval of [Write hello.txt]
	// succeeded
}

func ExampleRuntime_Run() {
	rt, repo, cleanUp := scripted(millruntest.Say(`I looked: {"risky": false}`))
	defer cleanUp()

	run, err := rt.Run(context.Background(), "Is the last commit risky?", &millrun.RunOptions{
		Dir:    repo,
		Agent:  "scripted",
		Schema: []byte(`{"type":"object","required":["risky"],"properties":{"risky":{"type":"boolean"}}}`),
	})
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(run.Output, *run.Usage.InputTokens, "input tokens; cost", run.Usage.CostSource)
	// Output: {"risky":false} 1100 input tokens; cost unknown
}

func ExampleRuntime_Events() {
	ctx := context.Background()
	rt, repo, cleanUp := scripted(
		millruntest.Say(greetPlan),
		millruntest.WriteFile("hello.txt", "hello\n"), millruntest.Say(greetDone),
		millruntest.Say(greetReview),
	)
	defer cleanUp()
	if _, err := rt.Implement(ctx, "Greet the reader", &millrun.ImplementOptions{ID: "r1", Dir: repo, Agent: "scripted"}); err != nil {
		log.Print(err)
		return
	}

	for event, err := range rt.Events(ctx, "r1", &millrun.EventsOptions{Follow: true}) {
		if err != nil {
			log.Print(err)
			return
		}
		if event.Event.Type == record.EventAgent && event.Event.Agent.Type == agent.ToolCall {
			fmt.Println(event.Event.Step, "called", event.Event.Agent.Name)
		}
	}
	// Output: developer called write
}

// scripted returns a runtime whose agent "scripted" gives these replies, and a
// new repository.
func scripted(replies ...millruntest.Reply) (rt *millrun.Runtime, repo string, cleanUp func()) {
	must := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	home, err := os.MkdirTemp("", "example")
	must(err)
	repo = filepath.Join(home, "repo")
	env := []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	for _, args := range [][]string{
		{"init", repo},
		{"-C", repo, "-c", "user.name=Example", "-c", "user.email=example@example.com", "commit", "--allow-empty", "-m", "Start"},
	} {
		git := exec.Command("git", args...)
		git.Env = env
		must(git.Run())
	}

	model, err := millruntest.NewModel(millruntest.Script(replies...))
	must(err)
	rt, err = millrun.Open(context.Background(), &millrun.Options{
		Env:    env,
		Agents: map[string]agent.Adapter{"scripted": openai.Adapter{BaseURL: model.URL() + "/v1", Model: "scripted"}},
	})
	must(err)
	return rt, repo, func() {
		rt.Close()
		model.Close()
		os.RemoveAll(home)
	}
}
