package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/millrun/millrun/internal/fstree"
)

const (
	// cancelGrace and leftoverGrace are the time between SIGTERM and SIGKILL,
	// for a cancelled tree and for what a finished process left running.
	cancelGrace   = time.Second
	leftoverGrace = 200 * time.Millisecond
	// killLimit bounds the wait for a process that is stuck in the kernel.
	killLimit = 10 * time.Second
)

// Spec describes a process to run.
type Spec struct {
	// Args[0] is found by [LookPath].
	Args []string
	Dir  string
	// Env is the whole environment. Nil means this process's. Either way PWD is
	// set, and millrun's credentials and agents' nesting markers are removed.
	Env []string
	// Stdin is closed for the process after its last byte. Nil is empty. Run
	// does not wait for a Read that blocks.
	Stdin io.Reader
	// Stdout and Stderr may be the same writer, or nil to discard. A writer that
	// blocks holds the process up and loses nothing; it is abandoned only when
	// the context has ended too.
	Stdout, Stderr io.Writer
	// Boundary limits writes. It is ignored where [Confinement] is "none".
	Boundary *Boundary
	// Tag lets [Reap] find the tree after a crash. Runs may share one.
	Tag string
}

// Exit is how a process ended.
type Exit struct {
	// Code is -1 if a signal ended the process.
	Code int
	// Signal is that signal's name, such as SIGKILL.
	Signal string
}

// Run runs a process, and returns when it has exited and every descendant is
// dead. A non-zero exit is not an error.
//
// When ctx ends, the tree gets SIGTERM and, a second later, SIGKILL; the error
// is then the context's cause. A program that cannot start gives an error that
// matches [ErrNotFound] or [ErrNotExecutable].
func Run(ctx context.Context, spec Spec) (Exit, error) {
	notRun := Exit{Code: -1}
	if ctx.Err() != nil {
		return notRun, context.Cause(ctx)
	}
	cmd, err := command(spec)
	if err != nil {
		return notRun, err
	}
	t, err := newTree(spec.Tag)
	if err != nil {
		return notRun, err
	}
	defer t.close()

	var writable []string
	if spec.Boundary != nil && Confinement() != unconfined {
		temp, err := t.makeTemp()
		if err != nil {
			return notRun, fmt.Errorf("make a temporary directory: %w", err)
		}
		defer func() { _ = fstree.Remove(temp) }()
		if writable, err = spec.Boundary.prepare(cmd, temp); err != nil {
			return notRun, err
		}
	}
	streams, err := connect(cmd, spec)
	if err != nil {
		return notRun, err
	}
	defer streams.close()
	if err := t.start(cmd, writable); err != nil {
		return notRun, startError(cmd.Path, err)
	}
	streams.flow()

	exit, err := supervise(ctx, t)
	if outputErr := streams.finish(ctx); err == nil {
		err = outputErr
	}
	return exit, err
}

// supervise waits for the first process or for ctx, and then ends the tree.
func supervise(ctx context.Context, t *tree) (Exit, error) {
	exited := make(chan struct{})
	go func() {
		t.awaitRoot()
		close(exited)
	}()
	var cause error
	grace := leftoverGrace
	select {
	case <-exited:
	case <-ctx.Done():
		cause, grace = context.Cause(ctx), cancelGrace
	}
	if err := t.end(grace); err != nil {
		return Exit{Code: -1}, errors.Join(cause, err)
	}
	<-exited
	exit, err := t.exit()
	if cause != nil {
		return exit, cause
	}
	return exit, err
}

func command(spec Spec) (*exec.Cmd, error) {
	if len(spec.Args) == 0 {
		return nil, fmt.Errorf("empty command: %w", ErrNotFound)
	}
	dir, err := filepath.Abs(spec.Dir)
	if err != nil {
		return nil, err
	}
	// Checked here because exec reports a bad directory as a missing program.
	if info, err := os.Stat(dir); err != nil {
		return nil, fmt.Errorf("working directory: %w", err)
	} else if !info.IsDir() {
		return nil, fmt.Errorf("working directory %s is not a directory", dir)
	}
	path, err := LookPath(spec.Args[0], dir, spec.Env)
	if err != nil {
		return nil, err
	}
	return &exec.Cmd{Path: path, Args: spec.Args, Dir: dir, Env: childEnv(spec.Env, dir)}, nil
}

func startError(path string, err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Op == "fork/exec" {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("%s: %w: its interpreter is missing", path, ErrNotExecutable)
		case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ENOEXEC):
			return fmt.Errorf("%s: %w: %w", path, ErrNotExecutable, failure.Err)
		}
	}
	return fmt.Errorf("start %s: %w", path, err)
}

// pollUntil calls done at growing intervals until it holds or ctx ends.
func pollUntil(ctx context.Context, done func() (bool, error)) error {
	for pause := 200 * time.Microsecond; ; pause = min(2*pause, 20*time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}
