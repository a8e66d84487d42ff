package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/record"
)

func (a *app) verifyCommand() *cobra.Command {
	var opts millrun.VerifyOptions
	command := &cobra.Command{
		Use:   "verify [REF]",
		Short: "Hold a commit to the receipt in its message",
		Long: `Works in any clone. Exits with 0 only if the receipt describes exactly this
commit's tree, says that it was verified and, with --rerun, the checks pass again.`,
		Example: `  millrun verify millrun/add-sub
  millrun verify HEAD --rerun --check "make test"`,
		Args: cobra.MaximumNArgs(1),
		RunE: a.withRuntime(func(ctx context.Context, rt *millrun.Runtime, args []string) error {
			opts.Dir = a.dir
			v, err := rt.Verify(ctx, append(args, "HEAD")[0], &opts)
			if err != nil {
				return err
			}
			if !v.OK {
				a.status = exitFailed
			}
			if a.json {
				return writeJSON(a, v)
			}
			return write(a.stdout, verificationReport(v))
		}),
	}
	command.Flags().BoolVar(&opts.Rerun, "rerun", false, "run the receipt's set-up and checks again, on a clean copy")
	command.Flags().StringArrayVar(&opts.Checks, "check", nil, "with --rerun, a `COMMAND` to run in place of the receipt's; repeatable")
	return command
}

func verificationReport(v *millrun.Verification) string {
	var r report
	if v.OK {
		r.linef("commit %.12s is the verified tree that its receipt describes", v.Commit)
	} else {
		r.linef("commit %.12s does NOT pass", v.Commit)
	}
	r.field("why", strings.Join(v.Problems, "\n"))
	if receipt := v.Receipt; v.Describes {
		r.field("tree", fmt.Sprintf("%.12s, on the base %.12s", receipt.Tree, receipt.Base))
		r.checks("checks", receipt.Checks, receipt.ChecksFrom)
		r.guard(receipt.NewTests, receipt.TestChanges, receipt.Findings)
		r.review(receipt.Review)
		for _, approval := range receipt.Approvals {
			r.field("approved", approval.Step+", "+clock(approval.At))
		}
		var agents []string
		for _, worker := range receipt.Agents {
			agents = append(agents, strings.TrimSpace(worker.Step+": "+worker.Agent+" "+worker.Model))
		}
		r.field("agents", strings.Join(agents, "\n"))
		r.field("spent", spending(receipt.Usage))
	}
	r.checks("rerun", v.Rerun, record.Configured)
	return r.String()
}
