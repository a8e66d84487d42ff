package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/millrun/millrun"
)

func (a *app) runCommand() *cobra.Command {
	var (
		opts         millrun.RunOptions
		how          attendance
		file, schema string
	)
	command := &cobra.Command{
		Use:   "run PROMPT",
		Short: "Give an agent one turn, in place",
		Long: `One agent turn in the current directory, read-only unless you say otherwise.
The answer goes to standard output, and progress to standard error.`,
		Example: `  millrun run "explain the retry logic"
  millrun run --permission workspace-write "fix the typos in README.md"
  millrun run --schema verdict.json -f question.md`,
		PreRunE: refuseZeroLimits,
		RunE: a.withRuntime(func(ctx context.Context, rt *millrun.Runtime, args []string) error {
			prompt, err := a.request("prompt", args, file, millrun.MaxPrompt)
			if err != nil {
				return err
			}
			if schema != "" {
				content, err := a.readFile(schema, millrun.MaxSchema)
				if err != nil {
					return err
				}
				if opts.Schema = []byte(content); content == "" {
					return usagef("the schema %s is empty", schema)
				}
			}
			opts.Dir = a.dir
			for i, dir := range opts.AddDirs {
				opts.AddDirs[i] = a.path(dir)
			}
			return a.attend(ctx, rt, how, func(watch millrun.Watch) (*millrun.Run, error) {
				opts.Watch = watch
				return rt.Run(ctx, prompt, &opts)
			})
		}),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVarP(&file, "file", "f", "", "read the prompt from `FILE`, or - for standard input")
	flags.StringVar(&opts.ID, "id", "", "`NAME` of the run")
	flags.StringVar(&opts.Agent, "agent", "", "`AGENT` to use (default: the first that is installed)")
	flags.StringVar(&opts.Model, "model", "", "`MODEL` to use")
	flags.StringVar(&opts.Effort, "effort", "", "reasoning `EFFORT`")
	flags.StringSliceVar(&opts.Fallback, "fallback", nil, "`AGENTS` that take over, in order, when a quota runs out")
	flags.StringVar((*string)(&opts.Permission), "permission", "", "`LEVEL`: read-only (default), workspace-write or full")
	flags.StringArrayVar(&opts.AddDirs, "add-dir", nil, "a further `DIR` with the same permission; repeatable")
	flags.StringVar(&schema, "schema", "", "JSON Schema `FILE` that the answer must match")
	flags.StringVar(&opts.Session, "session", "", "`ID` of a conversation to continue")
	addLimits(flags, &opts.Limits)
	addQueueFlag(flags, &opts.Queue)
	how.addFlags(flags)
	return command
}
