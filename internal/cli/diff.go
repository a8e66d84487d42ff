package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/internal/text"
)

func (a *app) diffCommand() *cobra.Command {
	var stat bool
	command := &cobra.Command{
		Use:   "diff RUN [PATH...]",
		Short: "Show what a run has changed so far",
		Long:  "Compares the run's base with its delivered tree or, before that, with its worktree as it is now. Secrets are masked.\nRUN/TASK shows one task of a goal, with those that it depends on.",
		Args:  func(command *cobra.Command, args []string) error { return oneRun(command, args[:min(len(args), 1)]) },
		RunE: a.withRuntime(func(ctx context.Context, rt *millrun.Runtime, args []string) error {
			diff, err := rt.Diff(ctx, args[0])
			if err != nil {
				return err
			}
			diff.Files = slices.DeleteFunc(diff.Files, func(file millrun.FileChange) bool { return !selected(file.Path, args[1:]) })
			switch {
			case a.json:
				var patch strings.Builder
				if err := diff.WritePatch(ctx, &patch, args[1:]...); err != nil {
					return err
				}
				return writeJSON(a, struct {
					*millrun.Diff
					Patch string `json:"patch"`
				}{diff, patch.String()})
			case stat:
				return a.printStat(diff)
			case isTerminal(a.stdout):
				return diff.WritePatch(ctx, inertWriter{a.stdout}, args[1:]...)
			}
			return diff.WritePatch(ctx, a.stdout, args[1:]...)
		}),
	}
	command.Flags().BoolVar(&stat, "stat", false, "list the files only")
	return command
}

// selected reports whether a file is one of paths or inside one. No paths select all.
func selected(file string, paths []string) bool {
	return len(paths) == 0 || slices.ContainsFunc(paths, func(wanted string) bool {
		wanted = path.Clean(wanted)
		return wanted == "." || strings.HasPrefix(file+"/", wanted+"/")
	})
}

func (a *app) printStat(diff *millrun.Diff) error {
	out := bufio.NewWriter(a.stdout)
	var err error
	for _, file := range diff.Files {
		size := fmt.Sprintf("+%d -%d", file.Added, file.Deleted)
		if file.Binary {
			size = "binary"
		}
		_, err = fmt.Fprintf(out, "%-8s %s (%s)\n", file.Status, strings.Trim(strconv.Quote(file.Path), `"`), size)
	}
	return errors.Join(err, out.Flush())
}

// inertWriter keeps what an agent wrote into a file from acting on a terminal.
type inertWriter struct{ to io.Writer }

func (w inertWriter) Write(p []byte) (int, error) { return len(p), write(w.to, text.Inert(string(p))) }
