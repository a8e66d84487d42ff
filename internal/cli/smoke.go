package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/internal/figure"
)

func (a *app) smokeCommand() *cobra.Command {
	var opts millrun.SmokeOptions
	command := &cobra.Command{
		Use:   "smoke",
		Short: "Prove that an agent works, with one small real call",
		Long: `One read-only call in a scratch folder. It passes if the agent gives the expected text and no
file changed. Without --allow-real-run it only says what it would do, and spends nothing.`,
		Args: cobra.NoArgs,
		RunE: a.withRuntime(func(ctx context.Context, rt *millrun.Runtime, _ []string) error {
			smoke, err := rt.Smoke(ctx, &opts)
			if err != nil {
				return err
			}
			if smoke.Error != nil {
				a.status = exitFailed
			}
			return writeExamination(a, smoke, smokeReport)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&opts.Agent, "agent", "", "`AGENT` to try (default: the first that is installed)")
	flags.StringVar(&opts.Model, "model", "", "`MODEL` to use")
	flags.BoolVar(&opts.AllowRealRun, "allow-real-run", false, "make the call, which may cost money")
	flags.DurationVar(&opts.Timeout, "timeout", 0, "longest `TIME` to wait (default 3m)")
	return command
}

func smokeReport(smoke *millrun.SmokeReport) string {
	var r report
	switch {
	case !smoke.Ran:
		r.linef("would make one read-only call to %s in a scratch folder; nothing was run or spent", smoke.Agent)
		r.field("prompt", smoke.Prompt)
	case smoke.Passed:
		r.linef("%s passed in %s: it gave the expected text, and no file changed", smoke.Agent, figure.Elapsed(smoke.DurationMS))
	default:
		r.linef("%s failed after %s (%s)", smoke.Agent, figure.Elapsed(smoke.DurationMS), smoke.Error.Code)
		r.field("why", smoke.Error.Message)
		r.field("next", smoke.Error.Hint)
	}
	r.field("model", smoke.Model)
	r.field("billing", billing(smoke.Billing))
	r.field("notice", smoke.Notice)
	if smoke.Ran {
		r.field("boundary", smoke.Boundary)
		r.field("spent", spending(smoke.Usage))
	} else {
		r.linef("\nto make the call, add --allow-real-run")
	}
	return r.String()
}
