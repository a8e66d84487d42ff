package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/record"
)

func (a *app) storeCommand() *cobra.Command {
	var apply bool
	repair := &cobra.Command{
		Use:   "repair",
		Short: "Show how the store's damage would be mended, or mend it",
		Args:  cobra.NoArgs,
		RunE: a.withRuntime(func(ctx context.Context, rt *millrun.Runtime, _ []string) error {
			if apply {
				return a.repairStore(ctx, rt)
			}
			_, err := a.showHealth(ctx, rt)
			return err
		}),
	}
	repair.Flags().BoolVar(&apply, "apply", false, "back the store up, then mend it")
	return parent("store", "Inspect or repair the store", repair, &cobra.Command{
		Use:   "health",
		Short: "Read the whole store and report any damage",
		Args:  cobra.NoArgs,
		RunE: a.withRuntime(func(ctx context.Context, rt *millrun.Runtime, _ []string) error {
			damage, err := a.showHealth(ctx, rt)
			if len(damage) > 0 {
				a.status = exitFailed
			}
			return err
		}),
	}, &cobra.Command{
		Use:   "lock",
		Short: "Show which process owns which run",
		Args:  cobra.NoArgs,
		RunE:  a.withRuntime(a.showOwners),
	})
}

// parent returns a command that only holds others, and refuses any other word.
func parent(name, short string, children ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(children...)
	return command
}

func (a *app) showHealth(ctx context.Context, rt *millrun.Runtime) ([]record.Damage, error) {
	health, err := rt.StoreHealth(ctx)
	if err != nil {
		return nil, err
	}
	if a.json {
		return health.Damage, writeJSON(a, health)
	}
	var r report
	r.linef("%s (format %d, %.1f MiB)", health.Path, health.Format, float64(health.Bytes)/(1<<20))
	var counts []string
	for _, status := range slices.Sorted(maps.Keys(health.Runs)) {
		counts = append(counts, fmt.Sprintf("%d %s", health.Runs[status], status))
	}
	r.field("runs", strings.Join(counts, ", "))
	r.damage(health.Damage)
	if len(health.Damage) > 0 {
		r.linef("\nnothing was changed; to back the store up and mend it:\n  millrun store repair --apply")
	}
	return health.Damage, write(a.stdout, r.String())
}

func (r *report) damage(found []record.Damage) {
	if len(found) == 0 {
		r.field("damage", "none")
	}
	for _, damage := range found {
		if damage.Run != "" {
			damage.Problem = "run " + damage.Run + ": " + damage.Problem
		}
		r.field("damage", damage.Problem)
		r.field("  repair", damage.Repair)
	}
}

func (a *app) repairStore(ctx context.Context, rt *millrun.Runtime) error {
	repair, err := rt.RepairStore(ctx)
	if err != nil {
		return err
	}
	if a.json {
		return writeJSON(a, repair)
	}
	var r report
	r.linef("the store is in order")
	r.damage(repair.Mended)
	r.field("backup", repair.Backup)
	return write(a.stdout, r.String())
}

func (a *app) showOwners(ctx context.Context, rt *millrun.Runtime, _ []string) error {
	owners, err := rt.Owners(ctx)
	if err != nil {
		return err
	}
	if a.json {
		return writeJSON(a, struct {
			Owners []record.Owner `json:"owners"`
		}{owners})
	}
	var r report
	if len(owners) == 0 {
		r.linef("no process owns a run")
	}
	for _, owner := range owners {
		if owner.Alive {
			r.linef("%s is driven by %s", owner.Run, owner.Process)
		} else {
			r.linef("%s was driven by %s, which has died; it is free to resume", owner.Run, owner.Process)
		}
	}
	return write(a.stdout, r.String())
}

func (a *app) diagnosticsCommand() *cobra.Command {
	var out string
	command := &cobra.Command{
		Use:   "diagnostics RUN",
		Short: "Describe a run for a public bug report",
		Long:  "Prints codes, counts and times as JSON. It holds no prompt, output, command, secret or path.",
		Args:  oneRun,
		RunE: a.withRuntime(func(ctx context.Context, rt *millrun.Runtime, args []string) error {
			diagnostics, err := rt.Diagnostics(ctx, args[0])
			if err != nil {
				return err
			}
			if out != "" {
				document, err := json.MarshalIndent(diagnostics, "", "  ")
				if err == nil {
					err = os.WriteFile(a.path(out), append(document, '\n'), 0o666)
				}
				if err != nil {
					return err
				}
				if fmt.Fprintln(a.stderr, "wrote", out); !a.json {
					return nil
				}
			}
			return writeJSON(a, diagnostics)
		}),
	}
	command.Flags().StringVar(&out, "out", "", "write to `FILE`")
	return command
}
