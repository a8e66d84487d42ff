// Command implement takes a ticket to a branch in the repository that it is
// started in. Its model is scripted, so it needs no agent or key: with a real
// agent installed, millrun.Open(ctx, nil) is all the set-up there is.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/agent/openai"
	"github.com/millrun/millrun/millruntest"
)

func main() {
	if err := implement(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func implement(ctx context.Context) error {
	model, err := millruntest.NewModel(millruntest.Script(
		millruntest.Say(`{"confidence":"high","name":"greet","proposal":"Say hello.","design":"One file.","tasks":["Write hello.txt"],"criteria":["It says hello"]}`),
		millruntest.WriteFile("hello.txt", "hello\n"),
		millruntest.Say(`{"status":"done","summary":"Wrote hello.txt.","done":[1]}`),
		millruntest.Say(`{"verdict":"approve","score":95,"criteria":[{"id":1,"met":true,"evidence":"hello.txt:1"}],
			"aspects":{"types":90,"patterns":90,"tests":90,"security":90,"architecture":90}}`),
	))
	if err != nil {
		return err
	}
	defer model.Close()

	options := &millrun.Options{Agents: map[string]agent.Adapter{"scripted": openai.Adapter{BaseURL: model.URL() + "/v1", Model: "small"}}}

	rt, err := millrun.Open(ctx, options) // Nil options use the installed agents.
	if err != nil {
		return err
	}
	defer rt.Close() // Cancels what is running, and waits for it.

	run, err := rt.Implement(ctx, "Greet the reader", &millrun.ImplementOptions{Agent: "scripted", Checks: []string{"git grep hello"}})
	if err != nil {
		return err // Refused: no model was called.
	}
	fmt.Println(run.Status, run.Branch, run.Verified)
	return nil
}
