// Package server is `millrun serve`: the HTTP API, the guard in front of it and of
// the web page, notifications and metrics. It only calls the library.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// Options configures a [Server].
type Options struct {
	// Address is the host and port to listen on. Port 0 picks a free one.
	Address string
	// Token is what clients must present. If empty one is made up, and kept only in memory.
	Token string
	// Hosts are the names that the server may be called by, besides localhost and IP addresses.
	Hosts []string
	// Dir is the absolute path of the repository for requests that name none.
	Dir string
	// StateDir holds how far notifications have got.
	StateDir string
	// Page serves what is not the API's.
	Page http.Handler
	// Work has the queue worked. Nil leaves that to other processes.
	Work *millrun.WorkOptions
	// NotifyCommand and NotifyWebhook hear of each run that ends or begins to wait.
	NotifyCommand, NotifyWebhook string
	Log                          *slog.Logger
}

// Server serves one runtime.
type Server struct {
	rt        *millrun.Runtime
	options   Options
	listeners []net.Listener
	guard     *guard
	notifiers []*notifier
	feeds     feeds
	metrics   metrics
}

// Listen checks the options and opens the port. Call [Server.Serve] next.
func Listen(ctx context.Context, rt *millrun.Runtime, options Options) (_ *Server, err error) {
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	s := &Server{rt: rt, options: options, feeds: feeds{rt: rt}}
	if s.guard, err = newGuard(options.Token, options.Hosts); err != nil {
		return nil, err
	}
	if err := s.addNotifiers(); err != nil {
		return nil, err
	}
	if s.listeners, err = listen(ctx, options.Address); err != nil {
		return nil, agent.Errorf(record.InvalidInput, "%v", err).WithHint("choose another address, such as --listen 127.0.0.1:0")
	}
	return s, nil
}

// Serve returns when ctx has ended and the server's runs are back in the queue.
func (s *Server) Serve(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	web := &http.Server{
		Handler: s.observe(ctx, s.routes()), ErrorLog: slog.NewLogLogger(s.options.Log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	for _, listener := range s.listeners {
		group.Go(func() error {
			if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		})
	}
	if s.options.Work != nil {
		group.Go(func() error { return s.rt.Work(ctx, s.options.Work) })
	}
	for _, notifier := range s.notifiers {
		group.Go(func() error { notifier.run(ctx); return nil })
	}

	<-ctx.Done()
	finishing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if web.Shutdown(finishing) != nil {
		web.Close()
	}
	return group.Wait()
}

func (s *Server) routes() http.Handler {
	api := http.NewServeMux()
	s.registerAPI(api)
	api.Handle("GET "+apiPrefix+"/openapi.json", s.serveDocument())
	api.HandleFunc("GET /metrics", s.serveMetrics)

	guarded := http.NewServeMux()
	guarded.Handle("/api/", onlyJSON(explainMisses(api)))
	guarded.Handle("/metrics", api)
	guarded.Handle("/", s.options.Page)

	all := http.NewServeMux()
	all.HandleFunc("GET /healthz", s.serveHealth)
	all.Handle("/", s.guard.protect(guarded))
	return all
}

// serveHealth needs no token, so it says nothing but whether the store answers.
func (s *Server) serveHealth(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 5*time.Second)
	defer cancel()
	status, health := http.StatusOK, "ok"
	if _, err := s.rt.List(ctx, &millrun.ListOptions{Limit: 1}); err != nil {
		status, health = http.StatusServiceUnavailable, "unavailable"
	}
	writeJSON(w, status, struct {
		Status string `json:"status"`
	}{health})
}
