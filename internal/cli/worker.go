package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/postgres"
	"github.com/millrun/millrun/record"
)

// runtimeOptions connects to MILLRUN_DATABASE_URL, if that is set.
func runtimeOptions(ctx context.Context) (_ *millrun.Options, disconnect func(), _ error) {
	address := os.Getenv("MILLRUN_DATABASE_URL")
	if address == "" {
		return nil, func() {}, nil
	}
	db, err := postgres.Open(ctx, address)
	if err != nil {
		return nil, nil, err
	}
	return &millrun.Options{Database: db}, db.Close, nil
}

func addWorkFlags(flags *pflag.FlagSet, work *millrun.WorkOptions, drain time.Duration) {
	flags.IntVar(&work.Concurrency, "concurrency", 3, "drive up to `N` runs at once")
	flags.StringSliceVar(&work.Labels, "label", nil, "also take the runs that ask for these `LABELS`")
	flags.DurationVar(&work.Drain, "drain", drain, "when stopped, give the steps under way this long to finish")
}

func (a *app) logger() *slog.Logger {
	if a.json {
		return slog.New(slog.NewJSONHandler(a.stderr, nil))
	}
	return slog.New(slog.NewTextHandler(a.stderr, nil))
}

func (a *app) workerCommand() *cobra.Command {
	var work millrun.WorkOptions
	command := &cobra.Command{
		Use:   "worker",
		Short: "Drive queued runs, with this machine's agents",
		Long: `With MILLRUN_DATABASE_URL set, workers on any number of machines share one queue.
Each takes the runs whose agents and labels it has. Without it, the queue is this
machine's.

SIGTERM or Ctrl-C drains: no new step starts, and the runs go back to the queue.`,
		Example: "  MILLRUN_DATABASE_URL=postgres://db/millrun millrun worker --concurrency 4 --label gpu\n  millrun worker list",
		Args:    cobra.NoArgs,
		RunE: a.withRuntime(func(ctx context.Context, rt *millrun.Runtime, _ []string) error {
			if work.Concurrency < 1 {
				return usagef("--concurrency must be at least 1")
			}
			work.Log = a.logger()
			return rt.Work(ctx, &work)
		}),
	}
	addWorkFlags(command.Flags(), &work, 5*time.Minute)
	command.AddCommand(&cobra.Command{Use: "list", Short: "List a cluster's workers", Args: cobra.NoArgs, RunE: a.withRuntime(a.listWorkers)})
	return command
}

func (a *app) listWorkers(ctx context.Context, rt *millrun.Runtime, _ []string) error {
	workers, err := rt.Workers(ctx)
	switch {
	case err != nil:
		return err
	case a.json:
		return writeJSON(a, struct {
			Workers []record.Worker `json:"workers"`
		}{workers})
	case len(workers) == 0 && os.Getenv("MILLRUN_DATABASE_URL") == "":
		return write(a.stdout, "no worker has joined; a cluster needs MILLRUN_DATABASE_URL\n")
	case len(workers) == 0:
		return write(a.stdout, "no worker has joined; start one with: millrun worker\n")
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "HOST\tPID\tSTATE\tVERSION\tAGENTS\tLABELS\tRUNS")
	list := func(names []string) string { return text.Line(strings.Join(names, ","), 200) }
	for _, w := range workers {
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\t%s\t%s\n", text.Line(w.Host, 80), w.PID, w.State, text.Line(w.Version, 80), list(w.Agents), list(w.Labels), list(w.Runs))
	}
	return table.Flush()
}
