//go:build linux || darwin

package proc

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

func sh(script string, args ...string) []string {
	return append([]string{"sh", "-c", script, "sh"}, args...)
}

// capture runs spec and returns all that it printed.
func capture(t *testing.T, spec Spec) (string, Exit) {
	t.Helper()
	var out bytes.Buffer
	spec.Stdout, spec.Stderr = &out, &out
	exit, err := Run(t.Context(), spec)
	if err != nil {
		t.Fatalf("Run(%q): %v", spec.Args, err)
	}
	return out.String(), exit
}

func write(t *testing.T, path, text string, mode os.FileMode) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), mode)); err != nil {
		t.Fatal(err)
	}
	return path
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	if pollUntil(ctx, func() (bool, error) { return holds(), nil }) != nil {
		t.Fatalf("never happened: %s", what)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestRun(t *testing.T) {
	t.Parallel()
	endless, _ := io.Pipe()
	t.Cleanup(func() { _ = endless.Close() })
	env := []string{"PATH=" + os.Getenv("PATH"), "MILLRUN_TOKEN=a", "MILLRUN_DATABASE_URL=b", "CLAUDECODE=1", "PWD=/usr", "A=1", "A=2"}
	for _, tt := range []struct {
		name string
		spec Spec
		out  string
		exit Exit
	}{
		{"exit code", Spec{Args: sh("exit 7")}, "", Exit{Code: 7}},
		{"signal", Spec{Args: sh("kill -KILL $$")}, "", Exit{Code: -1, Signal: "SIGKILL"}},
		{"one writer keeps the order", Spec{Args: sh("echo 1; echo 2 >&2; echo 3")}, "1\n2\n3\n", Exit{}},
		{"stdin is closed", Spec{Args: []string{"cat"}, Stdin: strings.NewReader("hi")}, "hi", Exit{}},
		{"no stdin", Spec{Args: []string{"cat"}}, "", Exit{}},
		{"unread stdin", Spec{Args: []string{"true"}, Stdin: bytes.NewReader(make([]byte, 4<<20))}, "", Exit{}},
		{"stdin that never ends", Spec{Args: []string{"true"}, Stdin: endless}, "", Exit{}},
		{"a child holds stdout", Spec{Args: sh("sleep 600 & echo done")}, "done\n", Exit{}},
		{"scrubbed", Spec{Args: sh("echo $MILLRUN_TOKEN$MILLRUN_DATABASE_URL$CLAUDECODE$A"), Env: env}, "2\n", Exit{}},
		{"PWD", Spec{Args: []string{"printenv", "PWD"}, Dir: "/", Env: env}, "/\n", Exit{}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			if out, exit := capture(t, tt.spec); out != tt.out || exit != tt.exit {
				t.Errorf("Run(%q) = %q, %+v; want %q, %+v", tt.spec.Args, out, exit, tt.out, tt.exit)
			}
		})
	}
}

// Not parallel: a fork while a script is being written makes it busy.
func TestLaunchFailures(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/bin/tool", "#!/bin/sh\n", 0o755)
	write(t, dir+"/bin/plain", "", 0o644)
	write(t, dir+"/bin/garbage", "\x00\x01", 0o755)
	write(t, dir+"/bin/orphan", "#!/no/such/interpreter\n", 0o755)
	for _, tt := range []struct {
		program, path string
		want          error
	}{
		{"tool", dir + "/bin", nil},
		{"bin/tool", "", nil},
		{"tool", "bin", ErrNotFound},
		{"sh", dir + "/bin", ErrNotFound},
		{"", dir + "/bin", ErrNotFound},
		{"plain", dir + "/bin", ErrNotExecutable},
		{"./bin", "", ErrNotExecutable},
		{"garbage", dir + "/bin", ErrNotExecutable},
		{"orphan", dir + "/bin", ErrNotExecutable},
	} {
		_, err := Run(t.Context(), Spec{Args: []string{tt.program}, Dir: dir, Env: []string{"PATH=" + tt.path}})
		if !errors.Is(err, tt.want) {
			t.Errorf("Run(%q) with PATH=%s: %v, want %v", tt.program, tt.path, err, tt.want)
		}
	}
	if _, err := Run(t.Context(), Spec{Args: []string{"true"}, Dir: dir + "/gone"}); err == nil || !strings.Contains(err.Error(), "working directory") {
		t.Errorf("Run in a missing directory: %v", err)
	}
}

func TestBlockedWriterLosesNothing(t *testing.T) {
	t.Parallel()
	done := filepath.Join(t.TempDir(), "done")
	total := 0
	slow := writerFunc(func(p []byte) (int, error) {
		eventually(t, "the process finishes", func() bool { return exists(done) })
		time.Sleep(10 * time.Millisecond)
		total += len(p)
		return len(p), nil
	})
	_, err := Run(t.Context(), Spec{Args: sh(`head -c 16000 /dev/zero; touch "$1"`, done), Stdout: slow, Stderr: slow})
	if err != nil || total != 16000 {
		t.Errorf("got %d bytes, %v; want 16000", total, err)
	}
}

func TestCancelAbandonsStuckWriter(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	stuck := writerFunc(func([]byte) (int, error) {
		cancel()
		<-t.Context().Done()
		return 0, io.ErrClosedPipe
	})
	if _, err := Run(ctx, Spec{Args: []string{"yes"}, Stdout: stuck}); !errors.Is(err, context.Canceled) {
		t.Errorf("Run = %v, want it cancelled", err)
	}
}

func TestFailingWriter(t *testing.T) {
	t.Parallel()
	broken := writerFunc(func([]byte) (int, error) { return 0, io.ErrShortWrite })
	if _, err := Run(t.Context(), Spec{Args: []string{"yes"}, Stdout: broken}); !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("Run = %v, want the writer's error", err)
	}
}

func TestCancel(t *testing.T) {
	t.Parallel()
	for trap, want := range map[string]Exit{
		"-":        {Code: -1, Signal: "SIGTERM"},
		"'exit 3'": {Code: 3},
		"''":       {Code: -1, Signal: "SIGKILL"},
	} {
		t.Run(trap, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithCancelCause(t.Context())
			cause := errors.New("enough")
			ready := writerFunc(func(p []byte) (int, error) { cancel(cause); return len(p), nil })
			exit, err := Run(ctx, Spec{Args: sh("trap " + trap + " TERM; sleep 600 & echo; wait"), Stdout: ready})
			if exit != want || !errors.Is(err, cause) {
				t.Errorf("Run = %+v, %v; want %+v, %v", exit, err, want, cause)
			}
		})
	}
}

func BenchmarkRun(b *testing.B) {
	dir := b.TempDir()
	env := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.TempDir()}
	for name, boundary := range map[string]*Boundary{"free": nil, "confined": {Writable: []string{dir}}} {
		spec := Spec{Args: []string{"true"}, Dir: dir, Env: env, Stdout: io.Discard, Stderr: new(bytes.Buffer), Boundary: boundary}
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Run(b.Context(), spec); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(name+"/200 at once", func(b *testing.B) {
			spec := spec
			spec.Args = []string{"sleep", "0.5"}
			before := cpuTime()
			for b.Loop() {
				var runs sync.WaitGroup
				for range 200 {
					runs.Go(func() {
						if _, err := Run(b.Context(), spec); err != nil {
							b.Error(err)
						}
					})
				}
				runs.Wait()
			}
			b.ReportMetric((cpuTime()-before).Seconds()*1e3/float64(b.N), "host-cpu-ms/op")
		})
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
