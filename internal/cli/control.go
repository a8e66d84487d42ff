package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/internal/text"
)

func (a *app) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel RUN",
		Short: "Stop a run and all its processes",
		Long:  "Returns once nothing of the run is left running. Its edits are kept, and it can be resumed.",
		Args:  oneRun,
		RunE: a.withRuntime(func(ctx context.Context, rt *millrun.Runtime, args []string) error {
			run, err := rt.Cancel(ctx, args[0])
			if err != nil {
				return err
			}
			return a.acknowledge(run, string(run.Status))
		}),
	}
}

func (a *app) pauseCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "pause RUN",
		Short: "Make a run wait once its current step has ended",
		Args:  oneRun,
		RunE: a.withRuntime(func(ctx context.Context, rt *millrun.Runtime, args []string) error {
			run, err := rt.Pause(ctx, args[0])
			if err != nil {
				return err
			}
			if run.Status == millrun.Running {
				return a.acknowledge(run, "will pause when its current step ends")
			}
			return a.acknowledge(run, string(run.Status))
		}),
	}
}

func (a *app) steerCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "steer RUN TEXT",
		Short:   "Give guidance to a run's next agent turn",
		Example: `  millrun steer r1 "keep the public API as it is"`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return usagef("steer takes a run's id and the guidance, in quotes")
			}
			return nil
		},
		RunE: a.withRuntime(func(ctx context.Context, rt *millrun.Runtime, args []string) error {
			run, err := rt.Steer(ctx, args[0], args[1])
			if err != nil {
				return err
			}
			return a.acknowledge(run, "its next agent turn will see this")
		}),
	}
}

func (a *app) acknowledge(run *millrun.Run, message string) error {
	if a.json {
		return writeJSON(a, run)
	}
	_, err := fmt.Fprintf(a.stdout, "run %s: %s\n", run.ID, message)
	return err
}

func (a *app) cleanCommand() *cobra.Command {
	var opts millrun.CleanOptions
	command := &cobra.Command{
		Use:   "clean [RUN...]",
		Short: "Remove the worktrees of runs whose work is on a branch",
		Long:  "Records, logs and branches stay. Work that is on no branch is kept unless you name its run and pass --force.",
		RunE: a.withRuntime(func(ctx context.Context, rt *millrun.Runtime, args []string) error {
			opts.IDs, opts.Dir = args, a.dir
			report, err := rt.Clean(ctx, &opts)
			if err != nil {
				return err
			}
			for _, run := range report {
				if !run.Removed && len(args) > 0 {
					a.status = exitFailed
				}
			}
			return a.printCleaned(report, opts)
		}),
	}
	command.Flags().BoolVar(&opts.Force, "force", false, "remove undelivered work too")
	command.Flags().BoolVar(&opts.DryRun, "dry-run", false, "say what would be removed")
	return command
}

func (a *app) printCleaned(report []millrun.Cleaned, opts millrun.CleanOptions) error {
	if a.json {
		return writeJSON(a, struct {
			Runs   []millrun.Cleaned `json:"runs"`
			DryRun bool              `json:"dryRun"`
		}{report, opts.DryRun})
	}
	if len(report) == 0 {
		fmt.Fprintln(a.stdout, "nothing to clean")
	}
	for _, run := range report {
		switch {
		case !run.Removed:
			fmt.Fprintf(a.stdout, "kept %s: %s\n", run.ID, text.Inert(run.Reason))
		case opts.DryRun:
			fmt.Fprintln(a.stdout, "would remove", run.ID)
		default:
			fmt.Fprintln(a.stdout, "removed", run.ID)
		}
	}
	return nil
}
