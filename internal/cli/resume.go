package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/millrun/millrun"
)

func (a *app) resumeCommand() *cobra.Command {
	var (
		opts                millrun.ResumeOptions
		how                 attendance
		developer, reviewer string
	)
	command := &cobra.Command{
		Use:   "resume RUN",
		Short: "Continue a run that waits, failed, was cancelled or crashed",
		Long: `Finished steps are not repeated. Edits by hand in the run's worktree, other
checks or another toolchain mean a fresh verification and review. The developer
gets fresh attempts; budgets count from the run's start.`,
		Example: `  millrun resume r1 --answer "per user, not per address"
  millrun resume r1 --approve archive
  millrun resume r1 --recover developer --discard
  millrun resume r1 --revise "also log the rejections"`,
		Args: oneRun,
		PreRunE: func(command *cobra.Command, args []string) error {
			if command.Flag("revise").Changed && opts.Revise == "" {
				return usagef("--revise is empty").WithHint("say what else you want done")
			}
			return refuseZeroLimits(command, args)
		},
		RunE: a.withRuntime(func(ctx context.Context, rt *millrun.Runtime, args []string) error {
			opts.Checks, opts.Setup = commandList(opts.Checks), commandList(opts.Setup)
			opts.Developer, opts.Reviewer = parseRole(developer), parseRole(reviewer)
			return a.attend(ctx, rt, how, func(watch millrun.Watch) (*millrun.Run, error) {
				opts.Watch = watch
				return rt.Resume(ctx, args[0], &opts)
			})
		}),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&opts.Answer, "answer", "", "`TEXT` that answers the open question")
	flags.StringSliceVar(&opts.Approve, "approve", nil, "open the `GATE` that the run waits at: plan or archive")
	flags.StringVar(&opts.Reject, "reject", "", "send the work back from the `GATE`, with --note")
	flags.StringVar(&opts.Note, "note", "", "`TEXT` that says why it was rejected")
	flags.StringSliceVar(&opts.Accept, "accept", nil, "let the guard's `FINDING` stand; --reject verify sends it back")
	flags.StringVar(&opts.Revise, "revise", "", "reopen a finished run for the work in `TEXT`")
	flags.StringSliceVar(&opts.Recover, "recover", nil, "let an interrupted `STEP`, or all, go on with its partial edits")
	flags.BoolVar(&opts.Discard, "discard", false, "with --recover, roll the partial edits back first")
	flags.StringSliceVar(&opts.Invalidate, "invalidate", nil, "redo `STEP` and all after it, files included")
	flags.StringVar(&opts.Agent, "agent", "", "`AGENT` that takes over every role")
	flags.StringVar(&developer, "developer", "", "`AGENT[:MODEL]` that takes over the editing")
	flags.StringVar(&reviewer, "reviewer", "", "`AGENT[:MODEL]` that takes over the review")
	addWorkflowFlags(flags, &opts.Checks, &opts.Setup, &opts.Limits)
	addLimits(flags, &opts.Limits)
	addQueueFlag(flags, &opts.Queue)
	how.addFlags(flags)
	return command
}
