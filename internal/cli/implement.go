package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrun/millrun"
)

func (a *app) implementCommand() *cobra.Command {
	var (
		opts                           millrun.ImplementOptions
		how                            attendance
		file                           string
		architect, developer, reviewer string
		candidates, repositories       []string
	)
	command := &cobra.Command{
		Use:   "implement TICKET",
		Short: "Take a ticket to a reviewed, verified branch",
		Long: `An architect plans the ticket, a developer edits, your checks run on a clean
copy, and a reviewer judges the diff. Failures go back to the developer. The
tree that passes is committed to the branch millrun/<name>.

The work happens in a worktree of its own: your checkout stays as it is.`,
		Example: `  millrun implement "add rate limiting"
  millrun implement -f ticket.md --check "make test" --approve-before plan
  millrun implement "fix the race in the cache" --developer codex --reviewer claude:opus`,
		PreRunE: refuseZeroLimits,
		RunE: a.withRuntime(func(ctx context.Context, rt *millrun.Runtime, args []string) error {
			ticket, err := a.request("ticket", args, file, millrun.MaxTicket)
			if err != nil && (opts.Change == "" || len(args) > 0 || file != "") {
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
			return a.attend(ctx, rt, how, func(watch millrun.Watch) (*millrun.Run, error) {
				opts.Watch = watch
				return rt.Implement(ctx, ticket, &opts)
			})
		}),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVarP(&file, "file", "f", "", "read the ticket from `FILE`, or - for standard input")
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
	how.addFlags(flags)
	return command
}

func parseRole(flag string) millrun.Role {
	agent, model, _ := strings.Cut(flag, ":")
	return millrun.Role{Agent: agent, Model: model}
}
