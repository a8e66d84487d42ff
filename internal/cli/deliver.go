package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/record"
)

// publishing is the flags that ask for a pull request.
type publishing struct {
	wanted bool
	millrun.Publication
}

func (p *publishing) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&p.wanted, "pr", false, "push the branch and open a pull request")
	flags.BoolVar(&p.Draft, "draft", false, "with --pr, open it as a draft")
	flags.StringVar(&p.Remote, "remote", "", "with --pr, or --queue on a cluster, the `REMOTE` to push to (default origin)")
	flags.StringVar(&p.Into, "into", "", "`BRANCH` to deliver into (default: the one that the run is based on)")
}

// asked returns nil unless a pull request is wanted.
func (p publishing) asked() (*millrun.Publication, error) {
	if p.wanted {
		return &p.Publication, nil
	}
	if p.Publication != (millrun.Publication{}) {
		return nil, usagef("--draft, --remote and --into go with --pr")
	}
	return nil, nil
}

func (a *app) deliverCommand() *cobra.Command {
	var (
		merge   bool
		accept  []string
		publish publishing
		how     attendance
	)
	command := &cobra.Command{
		Use:   "deliver RUN",
		Short: "Merge a run's branch, or push it and open a pull request",
		Long: `--merge lands the run's commit on the branch that it was based on, and leaves
uncommitted work alone. If that branch has moved, the merged tree is verified first.

--pr pushes the commit and opens one pull request, with the run's report as its body.

Either can be repeated safely.`,
		Example: `  millrun deliver r1 --merge
  millrun deliver r1 --merge --into release
  millrun deliver r1 --pr --draft`,
		Args: oneRun,
		RunE: a.withRuntime(func(ctx context.Context, rt *millrun.Runtime, args []string) (err error) {
			opts := millrun.DeliverOptions{Dir: cmp.Or(a.dir, ".")}
			if merge {
				opts.Merge, publish.Into = &millrun.MergeOptions{Into: publish.Into, Accept: accept}, ""
			} else if len(accept) > 0 {
				return usagef("--accept goes with --merge")
			}
			if merge || publish.wanted {
				if opts.PullRequest, err = publish.asked(); err != nil {
					return err
				}
			}
			return a.attend(ctx, rt, how, func(watch millrun.Watch) (*millrun.Run, error) {
				opts.Watch = watch
				return rt.Deliver(ctx, args[0], &opts)
			})
		}),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.BoolVar(&merge, "merge", false, "merge into a local branch")
	publish.addFlags(flags)
	flags.StringSliceVar(&accept, "accept", nil, "with --merge, let the guard's `FINDING` about the merged tree stand")
	how.addFlags(flags)
	return command
}

// deliveries shows where a run's commits have gone.
func (r *report) deliveries(run *millrun.Run) {
	for _, merge := range run.Merges {
		line := fmt.Sprintf("into %s as %.12s", merge.Into, merge.Commit)
		if merge.Repository != "" {
			line += " in " + merge.Repository
		}
		if !merge.Verified {
			line += ", NOT verified"
		}
		r.field("merged", line)
	}
	for _, pull := range run.PullRequests {
		r.field("pull", fmt.Sprintf("%s (%s, commit %.12s)", pull.URL, pull.State, pull.Commit))
	}
}

// deliveryCommands suggests what to do with a succeeded run's commit.
func deliveryCommands(run *millrun.Run) []string {
	deliver := "millrun deliver " + run.ID
	switch {
	case slices.ContainsFunc(run.Merges, func(m record.Merge) bool { return m.Of == run.Commit || m.Of == run.Commits[m.Repository] }):
		return []string{"millrun clean " + run.ID}
	case slices.ContainsFunc(run.PullRequests, func(p record.PullRequest) bool {
		return p.Commit == run.Commit || p.Commit == run.Commits[p.Repository]
	}):
		return []string{"millrun resume " + run.ID + " --revise TEXT"}
	case run.Base.Branch == "":
		deliver += " --into BRANCH"
	}
	return []string{deliver + " --merge", deliver + " --pr"}
}
