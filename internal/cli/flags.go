package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/millrun/millrun"
)

// addLimits adds the flags for the limits that every run has.
func addLimits(flags *pflag.FlagSet, limits *millrun.Limits) {
	flags.DurationVar(&limits.Timeout, "timeout", 0, "most time that the run may spend working, such as 30m (default 4h)")
	flags.DurationVar(&limits.Idle, "idle", 0, "longest that an agent may be silent (default 10m)")
	flags.IntVar(&limits.Turns, "max-turns", 0, "most model turns in the whole run")
	flags.Int64Var(&limits.Tokens, "max-tokens", 0, "most tokens in the whole run")
	flags.Float64Var(&limits.CostUSD, "max-cost", 0, "most dollars in the whole run")
}

// addStartFlags adds the flags that implement and goal share.
func addStartFlags(flags *pflag.FlagSet, id, base *string, scope, copied, gates *[]string) {
	flags.StringSliceVar(scope, "scope", nil, "the only `FOLDERS` that may change, from the repository's root")
	flags.StringVar(id, "id", "", "`NAME` of the run")
	flags.StringVar(base, "base", "", "`REF` to build on (default HEAD)")
	flags.StringArrayVar(copied, "copy", nil, "an ignored `PATH`, such as .env, to bring along; repeatable")
	flags.StringSliceVar(gates, "approve-before", nil, "wait for your approval at these `GATES`: plan, archive")
}

func addCastFlags(flags *pflag.FlagSet, agent, model, effort *string) {
	flags.StringVar(agent, "agent", "", "`AGENT` for every role (default: the first that is installed)")
	flags.StringVar(model, "model", "", "`MODEL` for every role")
	flags.StringVar(effort, "effort", "", "reasoning `EFFORT` for every role")
}

// addWorkflowFlags adds the flags that implement, goal and resume share.
func addWorkflowFlags(flags *pflag.FlagSet, checks, setup *[]string, limits *millrun.Limits) {
	flags.StringArrayVar(checks, "check", nil, "a `COMMAND` that must pass; repeatable; '' for none")
	flags.StringArrayVar(setup, "setup", nil, "a `COMMAND` that readies a worktree; repeatable; '' for none")
	flags.IntVar(&limits.Attempts, "attempts", 0, "how often the developer may try (default 3)")
	flags.DurationVar(&limits.CheckTimeout, "check-timeout", 0, "longest that one check may run (default 30m)")
}

// commandList reads a repeatable flag whose single empty value means "none".
func commandList(values []string) []string {
	if slices.Equal(values, []string{""}) {
		return []string{}
	}
	return values
}

// refuseZeroLimits catches a limit of 0, which the library would read as unset.
func refuseZeroLimits(command *cobra.Command, _ []string) error {
	for _, name := range []string{"attempts", "timeout", "idle", "check-timeout", "max-turns", "max-tokens", "max-cost", "concurrency", "max-attempts", "task-timeout"} {
		if flag := command.Flag(name); flag != nil && flag.Changed && flag.Value.String() == flag.DefValue {
			return usagef("--%s must be above 0", name)
		}
	}
	return nil
}

func addQueueFlag(flags *pflag.FlagSet, queue *bool) {
	flags.BoolVar(queue, "queue", false, "leave the run for a server or worker, and return at once")
}

func addLabelFlag(flags *pflag.FlagSet, labels *[]string) {
	flags.StringSliceVar(labels, "label", nil, "with --queue on a cluster, `LABELS` that the worker must have")
}

func parseRole(flag string) millrun.Role {
	agent, model, _ := strings.Cut(flag, ":")
	return millrun.Role{Agent: agent, Model: model}
}
