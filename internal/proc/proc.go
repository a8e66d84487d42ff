// Package proc starts, confines, watches and ends process trees.
package proc

import (
	"context"
	"errors"
	"io"
	"os/exec"
	"path/filepath"
	"time"
)

// Spec describes a process to run.
type Spec struct {
	Args           []string
	Dir            string
	Env            []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Boundary       *Boundary
	Tag            string
}

// Boundary limits where a process tree may write.
type Boundary struct {
	Writable  []string
	Protected []string
}

// Exit is how a process ended.
type Exit struct {
	Code   int
	Signal string
}

// Run runs a process to its end.
func Run(ctx context.Context, spec Spec) (Exit, error) {
	dir, err := filepath.Abs(spec.Dir)
	if err != nil {
		return Exit{}, err
	}
	path, err := LookPath(spec.Args[0], dir, spec.Env)
	if err != nil {
		return Exit{}, err
	}
	cmd := exec.CommandContext(ctx, path, spec.Args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, childEnv(spec.Env, dir), spec.Stdout, spec.Stderr
	cmd.WaitDelay = time.Second
	if spec.Stdin != nil {
		stdin, err := cmd.StdinPipe()
		if err != nil {
			return Exit{}, err
		}
		go func() { _, _ = io.Copy(stdin, spec.Stdin); _ = stdin.Close() }()
	}
	if err := cmd.Run(); cmd.ProcessState == nil {
		return Exit{}, errors.Join(err, context.Cause(ctx))
	}
	return Exit{Code: cmd.ProcessState.ExitCode()}, context.Cause(ctx)
}

// Confinement names what enforces a Boundary here.
func Confinement() string { return "none" }

// Reap ends what a crashed process left with this tag.
func Reap(ctx context.Context, _ string) error { return ctx.Err() }
