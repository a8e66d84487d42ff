package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/server"
	"github.com/millrun/millrun/internal/web"
)

func (a *app) serveCommand() *cobra.Command {
	var options server.Options
	var work millrun.WorkOptions
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve the web page and the HTTP API, and work the queue",
		Long: `Shows every run in the store, and drives those that are queued. Whoever has the
token can run code as you. It is MILLRUN_TOKEN, or else made up at each start.

Ctrl-C puts the runs under way back in the queue.`,
		Example: "  millrun serve\n  millrun -C ~/src/app serve --listen 127.0.0.1:8080 --notify-command ./tell-me",
		Args:    cobra.NoArgs,
		RunE: a.withRuntime(func(ctx context.Context, rt *millrun.Runtime, _ []string) error {
			if work.Concurrency < 0 || work.Drain < 0 {
				return usagef("--concurrency and --drain cannot be negative")
			}
			dir, err := filepath.Abs(a.dir)
			if info, statErr := os.Stat(dir); err != nil || statErr != nil || !info.IsDir() {
				return usagef("%s is not a directory", a.dir)
			}
			options.Dir, options.Page = dir, web.New(rt, web.Options{Dir: dir})
			options.Token, options.StateDir = os.Getenv("MILLRUN_TOKEN"), filepath.Join(config.Home(nil), "serve")
			options.Log = a.logger()
			if work.Log = options.Log; work.Concurrency > 0 {
				options.Work = &work
			}
			served, err := server.Listen(ctx, rt, options)
			if err != nil {
				return err
			}
			if !served.Local() {
				options.Log.Warn("other machines can connect, and the token travels in the clear: put a TLS proxy in front")
			}
			if err := a.announce(served, options.Token); err != nil {
				return err
			}
			return served.Serve(ctx)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&options.Address, "listen", "127.0.0.1:7420", "listen on `ADDR`; port 0 picks a free one")
	flags.StringArrayVar(&options.Hosts, "allow-host", nil, "also answer to the host `NAME`; may be repeated")
	addWorkFlags(flags, &work, 5*time.Second)
	flags.Lookup("concurrency").Usage += "; 0 leaves them to another worker"
	flags.StringVar(&options.NotifyCommand, "notify-command", "", "run `CMD`, with JSON on stdin, when a run ends or waits")
	flags.StringVar(&options.NotifyWebhook, "notify-webhook", "", "post that JSON to `URL`")
	return command
}

// announce keeps a token that the user chose, and which outlasts this process, out of logs.
func (a *app) announce(served *server.Server, chosen string) error {
	where := struct {
		URL   string `json:"url"`
		Link  string `json:"link"`
		Token string `json:"token,omitempty"`
	}{served.URL(), served.Link(), served.Token()}
	if chosen != "" {
		if where.Token = ""; !isTerminal(a.stdout) {
			where.Link, _, _ = strings.Cut(where.Link, "?")
		}
	}
	if a.json {
		return writeJSON(a, where)
	}
	var r report
	r.field("open", where.Link)
	r.field("api", where.URL+"/api/v1")
	r.field("token", cmp.Or(where.Token, "as in MILLRUN_TOKEN"))
	return write(a.stdout, r.String())
}
