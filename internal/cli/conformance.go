package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/internal/text"
)

func (a *app) conformanceCommand() *cobra.Command {
	var opts millrun.ConformanceOptions
	command := &cobra.Command{
		Use:   "conformance",
		Short: "Find flag and stream drift in the agents, without spending",
		Long: `--mode fixtures replays recordings through each parser.
--mode fake launches and supervises a shell script in each CLI's place.
--mode real runs the installed CLIs against a scripted model on loopback, with a
temporary home and a made-up key. It takes up to a minute for each.

The exit status is 1 if an agent has drifted, or if none could be checked.`,
		Example: "  millrun conformance --mode real --agent codex",
		Args:    cobra.NoArgs,
		RunE: a.withRuntime(func(ctx context.Context, rt *millrun.Runtime, _ []string) error {
			found, err := rt.Conformance(ctx, &opts)
			if err != nil {
				return err
			}
			if !found.OK {
				a.status = exitFailed
			}
			return writeExamination(a, found, conformanceReport)
		}),
	}
	flags := command.Flags()
	flags.StringVar((*string)(&opts.Mode), "mode", string(millrun.ConformanceFixtures), "`MODE` is fixtures, fake or real")
	flags.StringArrayVar(&opts.Agents, "agent", nil, "`AGENT` to check; repeatable (default: all)")
	return command
}

func conformanceReport(found *millrun.ConformanceReport) string {
	var r report
	agents := map[millrun.ConformanceStatus]int{}
	for _, result := range found.Agents {
		agents[result.Status]++
		var notes []string
		passed := 0
		for _, check := range result.Checks {
			if check.Status == millrun.ConformancePassed {
				passed++
			}
			for _, detail := range check.Details {
				notes = append(notes, check.Name+": "+text.Line(detail, 400))
			}
		}
		verdict := words(result.Status)
		if len(result.Checks) > 0 {
			verdict += fmt.Sprintf(" (%d of %d checks passed)", passed, len(result.Checks))
		}
		r.linef("%s: %s", strings.TrimSpace(result.Name+" "+result.Version), verdict)
		if result.Reason != "" {
			notes = append(notes, result.Reason)
		}
		for _, note := range notes {
			r.linef("  %s", note)
		}
	}
	passed, drifted := agents[millrun.ConformancePassed], agents[millrun.ConformanceDrift]
	r.linef("\n%s: %d passed, %d drifted, %d not checked", found.Mode, passed, drifted, len(found.Agents)-passed-drifted)
	return r.String()
}
