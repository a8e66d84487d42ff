package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/figure"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

func (a *app) listCommand() *cobra.Command {
	var opts millrun.ListOptions
	command := &cobra.Command{
		Use:   "list",
		Short: "List runs, newest first",
		Args:  cobra.NoArgs,
		RunE: a.withRuntime(func(ctx context.Context, rt *millrun.Runtime, _ []string) error {
			page, err := rt.List(ctx, &opts)
			switch {
			case err != nil:
				return err
			case a.json:
				return writeJSON(a, page)
			case len(page.Runs) == 0:
				fmt.Fprintln(a.stderr, "no runs")
				return nil
			case page.Next != "":
				defer fmt.Fprintf(a.stderr, "there are older runs: add --before %s, or a higher --limit\n", page.Next)
			}
			out := bufio.NewWriter(a.stdout)
			table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "RUN\tKIND\tSTATUS\tSTARTED\tCOST\tBRANCH\tTITLE")
			for _, run := range page.Runs {
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", run.ID, run.Kind, listedStatus(&run),
					run.CreatedAt.Local().Format("2006-01-02 15:04"), figure.Cost(run.Usage), cmp.Or(run.Branch, "-"), text.Line(run.Title, 60))
			}
			return errors.Join(table.Flush(), out.Flush())
		}),
	}
	flags := command.Flags()
	flags.StringVar((*string)(&opts.Status), "status", "", "only this `STATUS`: queued, running, waiting, succeeded, failed or cancelled")
	flags.StringVar((*string)(&opts.Kind), "kind", "", "only this `KIND`: implement, goal or run")
	flags.IntVar(&opts.Limit, "limit", 50, "most runs to show")
	flags.StringVar(&opts.Before, "before", "", "only runs older than `RUN`")
	return command
}

func listedStatus(run *millrun.Summary) string {
	switch {
	case run.Error != nil && run.Error.Code == record.RecordCorrupt:
		return "damaged"
	case run.Waiting != nil:
		return fmt.Sprintf("%s (%s)", run.Status, run.Waiting.For)
	case run.Status == millrun.Succeeded && run.Branch != "" && !run.Verified:
		return "succeeded (unverified)"
	}
	return string(run.Status)
}

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status RUN",
		Short: "Show where a run stands, its evidence and what it has spent",
		Args:  oneRun,
		RunE: a.withRuntime(func(ctx context.Context, rt *millrun.Runtime, args []string) error {
			run, err := rt.Get(ctx, args[0])
			if err != nil {
				return err
			}
			if a.json {
				return writeJSON(a, run)
			}
			_, err = fmt.Fprint(a.stdout, statusReport(run))
			return err
		}),
	}
}

func (a *app) replayCommand() *cobra.Command {
	var opts millrun.EventsOptions
	command := &cobra.Command{
		Use:   "replay RUN",
		Short: "Show a run's events",
		Long:  "Prints a transcript; with --stream jsonl, the events as JSON lines; with --json, one document that holds them.",
		Args:  oneRun,
		RunE: a.withRuntime(func(ctx context.Context, rt *millrun.Runtime, args []string) error {
			switch {
			case a.stream != "":
				return rt.Replay(ctx, a.stdout, args[0], &opts)
			case a.json:
				return a.replayDocument(ctx, rt, args[0], &opts)
			}
			return a.transcript(ctx, rt, args[0], &opts)
		}),
	}
	command.Flags().Int64Var(&opts.After, "after", 0, "only events after number `N`")
	command.Flags().BoolVar(&opts.Follow, "follow", false, "wait for more until the run stops")
	return command
}

// replayDocument prints {"events":[...]} without holding the log in memory. If
// the log fails part way, the same document carries the error.
func (a *app) replayDocument(ctx context.Context, rt *millrun.Runtime, id string, opts *millrun.EventsOptions) error {
	if _, err := rt.Get(ctx, id); err != nil {
		return err
	}
	array := &jsonArray{out: bufio.NewWriterSize(a.stdout, 64<<10)}
	array.out.WriteString(`{"events":[`)
	failure := agent.AsError(rt.Replay(ctx, array, id, opts), record.IOFailed)
	if failure != nil {
		a.status = exitFailed
	}
	array.out.WriteString("\n],\"error\":")
	return errors.Join(array.out.Flush(), writeJSON(a, failure), write(a.stdout, "}\n"))
}

// jsonArray turns whole JSON lines into the elements of an array.
type jsonArray struct {
	out       *bufio.Writer
	separator string
}

func (j *jsonArray) Write(lines []byte) (n int, err error) {
	for line := range strings.Lines(string(lines)) {
		_, err = j.out.WriteString(j.separator + "\n" + line[:len(line)-1])
		j.separator = ","
	}
	return len(lines), err
}

func (a *app) transcript(ctx context.Context, rt *millrun.Runtime, id string, opts *millrun.EventsOptions) error {
	out := bufio.NewWriter(a.stdout)
	defer out.Flush()
	midLine := false
	for event, err := range rt.Events(ctx, id, opts) {
		if err != nil {
			return err
		}
		inner := cmp.Or(event.Event.Agent, &event.Event.Event)
		line := plainLine(&event)
		switch {
		case inner.Type == agent.TextDelta || inner.Type == record.EventCheckOutput:
			out.WriteString(text.Inert(inner.Text))
			midLine = !strings.HasSuffix(inner.Text, "\n")
		case event.Terminal != nil:
			line = "run " + id + " ended: " + event.Terminal.Reason
		case inner.Type == agent.ErrorEvent:
			line = "error: " + text.Line(inner.Message, 400)
		case inner.Type == agent.ToolResult && inner.IsError:
			line = "  failed: " + text.Line(inner.Output, 160)
		}
		if line != "" {
			if midLine {
				out.WriteByte('\n')
			}
			midLine = false
			fmt.Fprintln(out, time.UnixMilli(event.Timestamp).Format(time.TimeOnly), line)
		}
		if opts.Follow {
			if err := out.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}
