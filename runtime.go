package millrun

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/internal/engine"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/redact"
	"github.com/millrun/millrun/internal/roster"
	"github.com/millrun/millrun/internal/store"
	"github.com/millrun/millrun/record"
)

// Options configures a [Runtime]. The zero value is what the millrun command uses.
type Options struct {
	// Home holds the store and the worktrees. It defaults to MILLRUN_HOME, or
	// else the user's state directory.
	Home string
	// Memory keeps runs only until [Runtime.Close], which also removes their
	// worktrees. Delivered branches stay. Home is not used.
	Memory bool
	// Database keeps the runs, in place of the store in Home. [Runtime.Close] leaves it open.
	Database Database
	// Env is the whole environment of agents, checks and git, and where
	// millrun's own variables are read. Nil means this process's.
	Env []string
	// Agents adds adapters by name, in front of the built-in and configured ones.
	Agents map[string]agent.Adapter
	// Backoff is the wait before each retry of a transient failure. Nil means
	// 1, 3 and 9 seconds; an empty list means no retries.
	Backoff []time.Duration
	// TracerProvider receives a trace for each run; OpenTelemetry's global one by default.
	TracerProvider trace.TracerProvider
}

// Runtime starts, drives and reads runs. It is safe for concurrent use, and any
// number of processes may have one on the same home.
type Runtime struct {
	options Options
	store   *store.Store
	engine  *engine.Engine
	mask    *redact.Masker

	// queued tells a worker in this process that it need not wait for its next look.
	queued chan struct{}

	// closing ends when Close is called, and with it every run being driven.
	closing context.Context
	close   context.CancelFunc
	mu      sync.Mutex
	calls   sync.WaitGroup
}

// Open returns a runtime, creating its home if need be. A nil opts means the defaults.
func Open(ctx context.Context, opts *Options) (*Runtime, error) {
	r := &Runtime{options: *cmp.Or(opts, &Options{}), queued: make(chan struct{}, 1)}
	if r.options.Env == nil {
		r.options.Env = os.Environ()
	}
	if r.options.Backoff == nil {
		r.options.Backoff = []time.Duration{time.Second, 3 * time.Second, 9 * time.Second}
	}
	if r.options.TracerProvider == nil {
		r.options.TracerProvider = otel.GetTracerProvider()
	}
	if err := r.makeHome(); err != nil {
		return nil, agent.AsError(err, record.StoreFailed).WithHint("set MILLRUN_HOME to a folder that you can write to")
	}
	open := store.Open
	if r.options.Memory {
		open = store.OpenMemory
	}
	var err error
	if r.options.Database != nil && !r.options.Memory {
		r.store = store.OnCluster(r.options.Database.Backend())
	} else if r.store, err = open(ctx, r.options.Home); err != nil {
		return nil, err
	}
	r.mask = redact.New(r.options.Env)
	r.engine = &engine.Engine{
		Store:  r.store,
		Mask:   r.mask.String,
		Tracer: r.options.TracerProvider.Tracer("github.com/millrun/millrun"),
		Reap:   func(ctx context.Context, state *flow.State) error { return proc.Reap(ctx, state.Key()) },
	}
	r.closing, r.close = context.WithCancel(context.Background())
	return r, nil
}

func (r *Runtime) makeHome() (err error) {
	home := cmp.Or(r.options.Home, config.Home(r.options.Env))
	switch {
	case r.options.Memory:
		home, err = os.MkdirTemp("", "millrun-")
	case home == "":
		err = errors.New("there is no home directory for millrun's state")
	default:
		err = makePrivate(home)
	}
	if err == nil {
		r.options.Home, err = realPath(home)
	}
	return err
}

// makePrivate creates a home that only its user can read, and that git passes
// over should it lie inside a repository.
func makePrivate(home string) error {
	if entries, err := os.ReadDir(home); err == nil && len(entries) > 0 {
		return nil
	}
	if err := os.MkdirAll(home, 0o700); err != nil {
		return err
	}
	return errors.Join(os.Chmod(home, 0o700), os.WriteFile(filepath.Join(home, ".gitignore"), []byte("*\n"), 0o600))
}

// Close cancels the runs that this runtime drives, waits until their processes
// have gone, and closes the store. The runs can be resumed. It may be called twice.
func (r *Runtime) Close() error {
	r.mu.Lock()
	closed := r.closing.Err() != nil
	r.close()
	r.mu.Unlock()
	r.calls.Wait()
	if closed {
		return nil
	}
	if !r.options.Memory {
		return r.store.Close()
	}
	return errors.Join(r.forgetAll(), r.store.Close(), os.RemoveAll(r.options.Home))
}

// enter begins a call that Close cancels and waits for. leave ends it.
func (r *Runtime) enter(ctx context.Context) (_ context.Context, leave func(), _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closing.Err() != nil {
		return nil, nil, agent.Errorf(record.InvalidInput, "the runtime is closed")
	}
	r.calls.Add(1)
	ctx, cancel := context.WithCancel(ctx)
	unhook := context.AfterFunc(r.closing, cancel)
	return ctx, func() { unhook(); cancel(); r.calls.Done() }, nil
}

// roster reads the user's file afresh, so that a change to it reaches the next run or resume.
func (r *Runtime) roster() (*roster.Roster, error) {
	user, err := config.LoadUser(r.options.Env)
	if err != nil {
		return nil, err
	}
	return &roster.Roster{User: user, Registered: r.options.Agents, Env: r.options.Env}, nil
}

// Database is a store that many machines share. Package postgres provides one.
type Database interface {
	// Backend is for [Open] alone.
	Backend() store.Cluster
}

func (r *Runtime) masked(err error) *agent.Error {
	failure := agent.AsError(err, record.GitFailed)
	failure.Message = r.mask.String(failure.Message)
	return failure
}
