package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/demo"
	"github.com/millrun/millrun/record"
)

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch a ticket go through, with a scripted model",
		Long: `Makes a small Go project in a temporary folder and implements a ticket in it.
The engine, the tool loop, the checks and git are real. Only the model is
scripted, so the demo needs no agent, key or network. It does need git and Go.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			stage, err := demo.Start(ctx, os.Environ())
			if err != nil {
				return agent.AsError(err, record.IOFailed)
			}
			defer stage.Close()
			fmt.Fprintf(a.stderr, "The model in this demo is scripted, on loopback. Everything else is real.\nproject: %s\nticket:  %s\n\n", stage.Project, demo.Ticket)

			run, err := a.watching(func(watch millrun.Watch) (*millrun.Run, error) {
				return stage.Runtime.Implement(ctx, demo.Ticket, &millrun.ImplementOptions{Watch: watch, ID: "demo", Dir: stage.Project, Agent: demo.Agent})
			})
			if err != nil {
				return err
			}
			if a.json || a.stream != "" || run.Status != millrun.Succeeded {
				return a.conclude(run)
			}
			var r report
			r.linef("")
			r.headline(run)
			r.evidence(run)
			r.linef("\nlook at it:\n  %s show %s\n  MILLRUN_HOME=%s millrun replay demo", gitIn(run.Dir), run.Branch, shellWord(stage.Home))
			r.linef("\nthen, in your own repository:\n  millrun implement \"what you want done\"")
			return write(a.stdout, r.String())
		},
	}
}
