package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrun/millrun"
)

func (a *app) specCommand() *cobra.Command {
	return parent("spec", "Validate or archive OpenSpec changes", a.specValidateCommand(), a.specArchiveCommand())
}

func (a *app) specValidateCommand() *cobra.Command {
	var opts millrun.ValidateSpecsOptions
	command := &cobra.Command{
		Use:   "validate [NAME]",
		Short: "Check one change or spec, or all of them",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 1 {
				opts.Name = args[0]
			}
			result, err := millrun.ValidateSpecs(a.dir, &opts)
			if err != nil {
				return err
			}
			if !result.Valid {
				a.status = exitFailed
			}
			if a.json {
				return writeJSON(a, result)
			}
			var r report
			valid := 0
			for _, item := range result.Items {
				if !item.Valid {
					r.linef("%s %s is not valid", item.Kind, item.Name)
				} else if valid++; len(item.Problems) > 0 {
					r.linef("%s %s is valid", item.Kind, item.Name)
				}
				r.specProblems(item.Problems)
			}
			r.linef("%d valid, %d not valid", valid, len(result.Items)-valid)
			return write(a.stdout, r.String())
		},
	}
	command.Flags().BoolVar(&opts.Strict, "strict", false, "fail on warnings too")
	return command
}

func (a *app) specArchiveCommand() *cobra.Command {
	var opts millrun.ArchiveChangeOptions
	command := &cobra.Command{
		Use:   "archive NAME",
		Short: "Merge a change into the specs, and move it to the archive",
		Long:  "Merges a change into the specs and moves it to the archive: all of that, or nothing.",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usagef("archive takes the name of one change").WithHint("it is a folder in openspec/changes")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			result, err := millrun.ArchiveChange(command.Context(), a.dir, args[0], &opts)
			if err != nil {
				return err
			}
			if a.json {
				return writeJSON(a, result)
			}
			var r report
			r.linef("archived %s as %s", args[0], result.Path)
			r.field("updated", strings.Join(result.Updated, "\n"))
			r.field("retired", strings.Join(result.Retired, "\n"))
			if result.OpenTasks > 0 {
				r.linef("  tasks left open: %d", result.OpenTasks)
			}
			r.specProblems(result.Warnings)
			return write(a.stdout, r.String())
		},
	}
	command.Flags().BoolVarP(&opts.AllowOpenTasks, "yes", "y", false, "archive even if tasks are open")
	return command
}

func (r *report) specProblems(problems []millrun.SpecProblem) {
	for _, problem := range problems {
		r.field(string(problem.Level), problem.String())
	}
}
