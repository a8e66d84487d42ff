package conformance

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// recorder is the [millruntest.T] of a check that runs outside go test.
type recorder struct {
	ctx      context.Context
	check    Check
	cleanups []func()
}

// record runs a test in a goroutine of its own, which Fatalf and Skipf end.
func record(ctx context.Context, test test) Check {
	ctx, cancel := context.WithCancel(ctx)
	r := &recorder{ctx: ctx, check: Check{Name: test.name, Status: Passed}}
	done := make(chan struct{})
	go func() {
		defer close(done)
		test.run(r)
	}()
	<-done
	cancel()
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
	return r.check
}

func (r *recorder) Context() context.Context { return r.ctx }
func (r *recorder) Cleanup(cleanup func())   { r.cleanups = append(r.cleanups, cleanup) }
func (r *recorder) Helper()                  {}

func (r *recorder) TempDir() string {
	dir, err := os.MkdirTemp("", "millrun-conformance-")
	if err != nil {
		r.Skipf("there is no scratch folder: %v", err)
	}
	r.Cleanup(func() { _ = os.RemoveAll(dir) })
	// Agents report paths without links, and macOS has one in this.
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		return resolved
	}
	return dir
}

func (r *recorder) Errorf(format string, args ...any) {
	r.check.Status = Drift
	r.note(format, args...)
}

func (r *recorder) Fatalf(format string, args ...any) {
	r.Errorf(format, args...)
	runtime.Goexit()
}

func (r *recorder) Skipf(format string, args ...any) {
	if r.check.Status == Passed {
		r.check.Status = NotChecked
	}
	r.note(format, args...)
	runtime.Goexit()
}

func (r *recorder) note(format string, args ...any) {
	if detail := strings.TrimSpace(fmt.Sprintf(format, args...)); !slices.Contains(r.check.Details, detail) {
		r.check.Details = append(r.check.Details, detail)
	}
}
