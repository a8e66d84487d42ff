package cli

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/text"
)

// request returns a ticket or a prompt from the arguments, a file or stdin.
func (a *app) request(what string, args []string, file string, maxBytes int) (string, error) {
	switch {
	case len(args) > 1:
		return "", usagef("the %s must be one argument, but there are %d", what, len(args)).WithHint("put it in quotes, or in a file and pass -f FILE")
	case len(args) == 1 && file != "":
		return "", usagef("give the %s either as an argument or with -f, not both", what)
	case len(args) == 0 && file == "":
		return "", usagef("there is no %s", what).WithHint(`give it in quotes, or pass -f FILE, or "-" to read standard input`)
	case file == "" && args[0] != "-":
		if info, err := os.Stat(a.path(args[0])); err == nil && info.Mode().IsRegular() && filepath.Ext(args[0]) != "" {
			return "", usagef("the %s is just the name of a file", what).WithHint("to read it from there: -f %s", shellWord(args[0]))
		}
		return args[0], nil
	case file == "":
		file = "-"
	}
	return a.readFile(file, maxBytes)
}

// readFile gives way to an interrupt, since a terminal or a pipe may stay silent for ever.
func (a *app) readFile(name string, maxBytes int) (string, error) {
	var content string
	done := make(chan error, 1)
	go func() {
		var err error
		content, err = a.readToEnd(name, maxBytes)
		done <- err
	}()
	select {
	case err := <-done:
		return content, err
	case <-a.interrupted:
		return "", agent.Errorf(agent.Cancelled, "interrupted")
	}
}

func (a *app) readToEnd(name string, maxBytes int) (string, error) {
	file := a.stdin
	if name == "-" {
		name = "standard input"
	} else {
		var err error
		if file, err = os.Open(a.path(name)); err != nil {
			return "", usagef("%v", err)
		}
		defer file.Close()
	}
	content, err := text.Read(file, maxBytes)
	if err != nil {
		return "", usagef("%s %v", name, err)
	}
	return content, nil
}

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
