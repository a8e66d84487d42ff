package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrun/millrun"
)

func (a *app) goalCommand() *cobra.Command {
	var (
		opts               millrun.GoalOptions
		how                attendance
		publish            publishing
		file, plan         string
		planner, developer string
		backoff            time.Duration
	)
	command := &cobra.Command{
		Use:   "goal OBJECTIVE",
		Short: "Split an objective into tasks, run them in parallel, merge and verify",
		Long: `A planner divides the objective into a graph of tasks, or --plan supplies one.
Each task works in a worktree that holds its dependencies' results. The results
are merged, and the merged tree is verified before it becomes a branch.`,
		Example: `  millrun goal "add pagination to every list endpoint" --approve-before plan
  millrun goal --plan tasks.json --concurrency 5 --max-attempts 2`,
		PreRunE: refuseZeroLimits,
		RunE: a.withRuntime(func(ctx context.Context, rt *millrun.Runtime, args []string) error {
			objective, err := a.request("objective", args, file, millrun.MaxTicket)
			if err != nil && (plan == "" || len(args) > 0 || file != "") {
				return err
			}
			if plan != "" {
				content, err := a.readFile(plan, millrun.MaxGraph)
				if err != nil {
					return err
				}
				if opts.Graph, err = millrun.ParseGraph(content); err != nil {
					return err
				}
			}
			if opts.Queue && !publish.wanted {
				opts.Remote, publish.Remote = publish.Remote, ""
			}
			if opts.PullRequest, err = publish.asked(); err != nil {
				return err
			}
			opts.Dir, opts.Checks, opts.Setup = a.dir, commandList(opts.Checks), commandList(opts.Setup)
			opts.Planner, opts.Developer, opts.Retry.BackoffMS = parseRole(planner), parseRole(developer), backoff.Milliseconds()
			return a.attend(ctx, rt, how, func(watch millrun.Watch) (*millrun.Run, error) {
				opts.Watch = watch
				return rt.Goal(ctx, objective, &opts)
			})
		}),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVarP(&file, "file", "f", "", "read the objective from `FILE`, or - for standard input")
	flags.StringVar(&plan, "plan", "", "read the task graph from `FILE`, in place of a planner")
	addStartFlags(flags, &opts.ID, &opts.Base, &opts.Scope, &opts.Copy, &opts.ApproveBefore)
	addCastFlags(flags, &opts.Agent, &opts.Model, &opts.Effort)
	flags.StringVar(&planner, "planner", "", "`AGENT[:MODEL]` that makes the graph")
	flags.StringVar(&developer, "developer", "", "`AGENT[:MODEL]` that does the tasks which name none")
	flags.StringVar((*string)(&opts.Permission), "permission", "", "the tasks' `LEVEL`: read-only, workspace-write (default) or full")
	flags.IntVar(&opts.Concurrency, "concurrency", 0, "most tasks at once (default 3)")
	flags.IntVar(&opts.Retry.MaxAttempts, "max-attempts", 0, "how often each task may be tried (default 1)")
	flags.StringSliceVar(&opts.Retry.RetryableErrorCodes, "retryable-error-codes", nil, "the only `CODES` that are worth another attempt")
	flags.DurationVar(&backoff, "backoff", 0, "wait before a task's next attempt")
	flags.DurationVar(&opts.TaskTimeout, "task-timeout", 0, "longest that a task's agent may work")
	addWorkflowFlags(flags, &opts.Checks, &opts.Setup, &opts.Limits)
	addLimits(flags, &opts.Limits)
	publish.addFlags(flags)
	addQueueFlag(flags, &opts.Queue)
	addLabelFlag(flags, &opts.Labels)
	how.addFlags(flags)
	return command
}
