package cli

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/fspath"
	"github.com/millrun/millrun/internal/mcpserver"
)

func (a *app) mcpCommand() *cobra.Command {
	var opts mcpserver.Options
	var allowed []string
	command := &cobra.Command{
		Use:   "mcp",
		Short: "Let your own agent delegate to millrun, over MCP on stdio",
		Long: `Serve this repository's runs to an MCP client on stdin and stdout. The client can
start, watch, read, answer, steer, cancel and resume runs, under your configuration.
It can approve or deliver only what --allow names.

The server also drives this repository's queued runs. When it ends, they go back to
the queue with their edits.`,
		Example: "  claude mcp add millrun -- millrun mcp\n  millrun mcp --allow approve,pr",
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error {
			a.json, a.stream = false, "" // Stdout is the protocol's alone.
			if opts.Concurrency < 0 {
				return usagef("--concurrency cannot be negative")
			}
			for _, name := range allowed {
				switch grant := mcpserver.Grant(name); grant {
				case mcpserver.GrantApprove, mcpserver.GrantMerge, mcpserver.GrantPullRequest:
					opts.Grants = append(opts.Grants, grant)
				default:
					return usagef("--allow names %q", name).WithHint("choose from approve, merge and pr")
				}
			}
			return nil
		},
		RunE: a.withRuntime(func(ctx context.Context, rt *millrun.Runtime, _ []string) error {
			opts.Dir, opts.Log = a.dir, slog.New(slog.NewTextHandler(a.stderr, nil))
			if os.Getenv("MILLRUN_DATABASE_URL") != "" {
				opts.Concurrency = 0 // A cluster has workers of its own.
			}
			opts.ReadOnly = opts.ReadOnly || startedByRun()
			return mcpserver.Serve(ctx, rt, a.stdin, a.stdout, opts)
		}),
	}
	flags := command.Flags()
	flags.StringSliceVar(&allowed, "allow", nil, "also let the client do these `THINGS`: approve, merge, pr")
	flags.BoolVar(&opts.ReadOnly, "read-only", false, "let the client only list, watch and read runs")
	flags.IntVar(&opts.Concurrency, "concurrency", 3, "drive up to `N` runs at once; 0 leaves them to another worker")
	return command
}

// startedByRun reports whether one of millrun's own agents started this process.
// Such an agent must not start runs in turn, or decide about its own. A client may
// give its servers a bare environment, so standing in a run's worktree counts too.
func startedByRun() bool {
	here, _ := os.Getwd()
	here, _ = filepath.EvalSymlinks(here)
	home, err := filepath.EvalSymlinks(config.Home(os.Environ()))
	return os.Getenv("MILLRUN_RUN") != "" || err == nil && fspath.Holds(home, here)
}
