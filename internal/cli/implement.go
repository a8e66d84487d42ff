package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrun/millrun"
)

func (a *app) implementCommand() *cobra.Command {
	var (
		opts                           millrun.ImplementOptions
		how                            attendance
		publish                        publishing
		files                          []string
		concurrency                    int
		architect, developer, reviewer string
		candidates, repositories       []string
	)
	command := &cobra.Command{
		Use:   "implement TICKET...",
		Short: "Take a ticket to a reviewed, verified branch",
		Long: `An architect plans the ticket, a developer edits, your checks run on a clean
copy, and a reviewer judges the diff. Failures go back to the developer. The
tree that passes is committed to the branch millrun/<name>.

The work happens in a worktree of its own: your checkout stays as it is.

A ticket may be the URL of a GitHub issue. Several tickets are separate runs.`,
		Example: `  millrun implement "add rate limiting"
  millrun implement https://github.com/acme/app/issues/12 --pr
  millrun implement -f ticket.md --check "make test" --approve-before plan
  millrun implement "fix the race in the cache" --developer codex --reviewer claude:opus`,
		PreRunE: refuseZeroLimits,
		RunE: a.withRuntime(func(ctx context.Context, rt *millrun.Runtime, args []string) (err error) {
			if opts.Queue && !publish.wanted {
				opts.Remote, publish.Remote = publish.Remote, ""
			}
			if opts.PullRequest, err = publish.asked(); err != nil {
				return err
			}
			opts.Dir, opts.Checks, opts.Setup = a.dir, commandList(opts.Checks), commandList(opts.Setup)
			opts.Architect, opts.Developer, opts.Reviewer = parseRole(architect), parseRole(developer), parseRole(reviewer)
			for _, candidate := range candidates {
				opts.Candidates = append(opts.Candidates, parseRole(candidate))
			}
			for _, repository := range repositories {
				id, dir, ok := strings.Cut(repository, "=")
				if !ok {
					return usagef("--repo %s must be ID=PATH", repository)
				}
				opts.Repositories = append(opts.Repositories, millrun.Repository{ID: id, Dir: a.path(dir)})
			}
			if len(args) > 1 || len(files) > 1 {
				return (&batch{app: a, rt: rt, opts: opts, how: how}).implement(ctx, args, files, cmp.Or(concurrency, 3))
			}
			file := cmp.Or(files...)
			ticket, err := a.request("ticket", args, file, millrun.MaxTicket)
			if err != nil && (opts.Change == "" || len(args) > 0 || file != "") {
				return err
			}
			return a.attend(ctx, rt, how, func(watch millrun.Watch) (*millrun.Run, error) {
				opts.Watch = watch
				return rt.Implement(ctx, ticket, &opts)
			})
		}),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringArrayVarP(&files, "file", "f", nil, "read a ticket from `FILE`, or - for standard input; repeatable")
	flags.IntVar(&concurrency, "concurrency", 0, "most tickets at once (default 3)")
	addStartFlags(flags, &opts.ID, &opts.Base, &opts.Scope, &opts.Copy, &opts.ApproveBefore)
	flags.StringVar(&opts.Change, "change", "", "start from the OpenSpec change `NAME`, in place of an architect")
	addCastFlags(flags, &opts.Agent, &opts.Model, &opts.Effort)
	flags.StringVar(&architect, "architect", "", "`AGENT[:MODEL]` that plans")
	flags.StringVar(&developer, "developer", "", "`AGENT[:MODEL]` that edits")
	flags.StringVar(&reviewer, "reviewer", "", "`AGENT[:MODEL]` that reviews")
	flags.StringSliceVar(&candidates, "candidates", nil, "`AGENTS` that each develop the plan; the best-reviewed result is delivered")
	flags.StringArrayVar(&repositories, "repo", nil, "`ID=PATH` of a repository to change; repeat it for several")
	addWorkflowFlags(flags, &opts.Checks, &opts.Setup, &opts.Limits)
	flags.StringVar(&opts.LowConfidence, "low-confidence", "", "`WHAT` an unsure architect does: ask (default) or proceed")
	addLimits(flags, &opts.Limits)
	publish.addFlags(flags)
	addQueueFlag(flags, &opts.Queue)
	addLabelFlag(flags, &opts.Labels)
	how.addFlags(flags)
	return command
}
