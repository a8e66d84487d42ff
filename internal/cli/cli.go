// Package cli is the millrun command: it parses, calls the library and prints.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

// Exit statuses.
const (
	exitOK      = 0
	exitFailed  = 1
	exitWaiting = 2
	exitUsage   = 64
)

// app is one execution of the command.
type app struct {
	stdin, stdout, stderr *os.File

	dir         string
	json        bool
	stream      string
	diagnostics bool

	// interrupted is closed by the first Ctrl-C.
	interrupted <-chan struct{}
	// status is the exit status of a command that returns no error.
	status int
}

// Main runs the command and returns its exit status.
func Main(args []string) int {
	concealCredentials()
	ctx, stop := interruptible()
	defer stop()
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, interrupted: ctx.Done()}
	root := a.rootCommand()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if err == nil || errors.Is(err, syscall.EPIPE) {
		return a.status
	}

	failure, coded := errors.AsType[*agent.Error](err)
	switch {
	case coded:
	case ctx.Err() != nil:
		failure = agent.Errorf(agent.Cancelled, "interrupted")
	default:
		// Only the parser's errors have no code. It may have stopped short of --json.
		failure = usagef("%v", err).WithHint("see: %s --help", command.CommandPath())
		if strings.Contains(err.Error(), "flag") && strings.Count(err.Error(), " ") > 6 {
			failure.Hint = "text that begins with a dash goes after --; " + failure.Hint
		}
		a.json = a.json || wantsJSON(args)
	}
	if a.wantsDocuments() {
		_ = writeJSON(a, struct {
			Error *agent.Error `json:"error"`
		}{failure})
	}
	fmt.Fprintln(a.stderr, "millrun:", text.Inert(failure.Error()))
	return refusalStatus(failure.Code)
}

// Command returns the tree of commands, to generate their manual from.
func Command() *cobra.Command {
	return (&app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}).rootCommand()
}

func wantsJSON(args []string) bool {
	for _, arg := range args {
		if arg == "--json" || arg == "--" {
			return arg == "--json"
		}
	}
	return false
}

// interruptible returns a context that the first Ctrl-C, SIGTERM or hang-up
// ends. A second one ends the process, as it would have anyway.
func interruptible() (context.Context, context.CancelFunc) {
	// A reader that goes away must not kill a run in the middle of a step.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // As under nohup.
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

func refusalStatus(code agent.Code) int {
	switch code {
	case record.InvalidInput, record.InvalidConfig, record.AnswerRequired, record.NotFound, record.TaskGraphInvalid, agent.Unavailable, agent.Unsupported:
		return exitUsage
	}
	return exitFailed
}

func usagef(format string, args ...any) *agent.Error {
	return agent.Errorf(record.InvalidInput, format, args...)
}

// Groups of commands in the help.
const (
	groupStart   = "start"
	groupControl = "control"
	groupInspect = "inspect"
	groupSetup   = "setup"
)

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "millrun",
		Short: "Turn a ticket into a reviewed, verified git branch",
		Long: `millrun directs the coding agents that you already have, and turns a ticket
into a branch whose tree is exactly the one that passed your checks and a review.

Exit status: 0 succeeded, 1 failed or cancelled, 2 waiting, 64 wrong usage or configuration.`,
		Example:       "  millrun demo\n  millrun implement \"add rate limiting\"",
		Version:       millrun.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(*cobra.Command, []string) error {
			if a.stream != "" && a.stream != "jsonl" {
				return usagef("--stream is %q; the only format is jsonl", a.stream)
			}
			return nil
		},
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	// Cobra shows the long text in place of the short one, from which ours read on.
	help := root.HelpFunc()
	root.SetHelpFunc(func(command *cobra.Command, args []string) {
		if command.HasParent() && command.Long != "" {
			command.Print(command.Short, "\n\n")
		}
		help(command, args)
	})
	flags := root.PersistentFlags()
	flags.StringVarP(&a.dir, "directory", "C", "", "act as if started in `DIR`")
	flags.BoolVar(&a.json, "json", false, "print one JSON document, for errors too")
	flags.StringVar(&a.stream, "stream", "", "print events as they happen; `FORMAT` is jsonl")
	flags.BoolVar(&a.diagnostics, "diagnostics", false, "end a stream with a summary line")

	for _, group := range []struct {
		id, title string
		commands  []*cobra.Command
	}{
		{groupStart, "Start work:", []*cobra.Command{a.implementCommand(), a.goalCommand(), a.runCommand()}},
		{groupControl, "Control a run:", []*cobra.Command{a.resumeCommand(), a.cancelCommand(), a.pauseCommand(), a.steerCommand(), a.deliverCommand(), a.cleanCommand()}},
		{groupInspect, "Look at runs:", []*cobra.Command{a.listCommand(), a.statusCommand(), a.replayCommand(), a.diffCommand(), a.verifyCommand(), a.diagnosticsCommand()}},
		{groupSetup, "Set up:", []*cobra.Command{a.initCommand(), a.specCommand(), a.demoCommand(), a.mcpCommand(), a.serveCommand(), a.workerCommand()}},
		{groupAgents, "Check the agents and this machine:", []*cobra.Command{a.agentsCommand(), a.doctorCommand(), a.conformanceCommand(), a.smokeCommand(), a.evalCommand(), a.storeCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.id, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.id
			root.AddCommand(command)
		}
	}
	return root
}

// action is the body of a command that needs the runtime.
type action func(ctx context.Context, rt *millrun.Runtime, args []string) error

func (a *app) withRuntime(do action) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		defer a.exportTraces(command.Context())()
		options, disconnect, err := runtimeOptions(command.Context())
		if err != nil {
			return err
		}
		defer disconnect()
		rt, err := millrun.Open(command.Context(), options)
		if err != nil {
			return err
		}
		defer rt.Close()
		err = do(command.Context(), rt, args)
		if _, coded := errors.AsType[*agent.Error](err); err == nil || coded || errors.Is(err, syscall.EPIPE) || command.Context().Err() != nil {
			return err
		}
		return agent.Errorf(record.IOFailed, "%v", err)
	}
}

// oneRun is the argument check of a command that takes a run's id.
func oneRun(command *cobra.Command, args []string) error {
	if len(args) != 1 {
		return usagef("%s takes the id of one run", command.Name()).WithHint("see the runs: millrun list")
	}
	return nil
}

// path resolves a path from the command line against -C.
func (a *app) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(a.dir, name)
}
