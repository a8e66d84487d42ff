package cli

import (
	"github.com/spf13/cobra"

	"github.com/millrun/millrun"
)

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Say what would stop a run, and how to mend it",
		Long: `Looks at git, the write boundary, the home, the store, the configuration, the repository
and the agents. It runs no check and calls no model. Exits 1 only if something would stop a run.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			options, disconnect, err := runtimeOptions(command.Context())
			if err != nil {
				return err
			}
			defer disconnect()
			found, err := millrun.Doctor(command.Context(), options, &millrun.DoctorOptions{Dir: a.dir})
			if err != nil {
				return err
			}
			if !found.OK {
				a.status = exitFailed
			}
			return writeExamination(a, found, doctorReport)
		},
	}
}

func doctorReport(found *millrun.DoctorReport) string {
	var r report
	width := 0
	for _, d := range found.Diagnoses {
		width = max(width, len(d.Subject))
	}
	for _, d := range found.Diagnoses {
		r.linef("%-8s %-*s  %s", d.Health, width, d.Subject, d.Message)
		if d.Hint != "" {
			r.linef("%-8s %-*s  %s", "", width, "", d.Hint)
		}
	}
	if found.OK {
		r.linef("\nnothing here would stop a run; to try an agent for real: millrun smoke")
	} else {
		r.linef("\nwhat is marked failed would stop a run")
	}
	return r.String()
}
