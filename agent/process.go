package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/millrun/millrun/internal/jsonline"
	"github.com/millrun/millrun/internal/proc"
)

const (
	noBoundary = "none"
	stderrTail = 2 << 10
)

// Process is a program to run in the request's directory and environment.
type Process struct {
	Args []string
	// Env adds to the request's environment, and overrides it.
	Env []string
	// Stdin is closed at its end. Nil is empty.
	Stdin io.Reader
	// Stdout and Stderr may be nil. If they are the same writer, it gets both
	// in order, and [Exit.Stderr] stays empty.
	Stdout, Stderr io.Writer
	// StateDirs are the program's own directories. They are writable under any
	// permission, and created if they are missing.
	StateDirs []string
}

// Exit is how a process ended.
type Exit struct {
	Code int
	// Signal names the signal that ended the process, if one did.
	Signal string
	// Stderr is the end of the process's standard error, masked.
	Stderr string

	// rejected is an argument that the process said it does not know.
	rejected string
}

// OK reports whether the process exited by itself with status 0.
func (e Exit) OK() bool { return e.Code == 0 && e.Signal == "" }

func (e Exit) String() string {
	if e.Signal != "" {
		return "signal " + e.Signal
	}
	return fmt.Sprintf("exit status %d", e.Code)
}

// Unfinished is the error for a program that ended without giving its result.
func (e Exit) Unfinished(program string) *Error {
	if e.rejected != "" {
		return Errorf(ExecutionFailed, "%s rejected the flag %s, and ended with %v", program, e.rejected, e).
			WithHint("This version does not suit millrun: upgrade the older of the two, and check with `millrun conformance --mode real`.")
	}
	failure := Errorf(ExecutionFailed, "%s ended with %v before it finished", program, e)
	if e.Stderr != "" {
		failure.Message += ": " + e.Stderr
	}
	return failure.WithHint("Run %s by hand in the workspace to check that it works.", program)
}

// Confined reports whether our write boundary holds the processes of this
// invocation. If not, and the permission is not [Full], an adapter must use its
// agent's own restrictions.
func (h *Host) Confined() bool { return h.req.Permission != Full && canConfine() }

func canConfine() bool { return proc.Confinement() != noBoundary }

func (h *Host) boundaryName(can Capabilities) string {
	switch {
	case h.Confined():
		return proc.Confinement()
	case h.req.Permission != Full && can.ReadOnly:
		return "agent"
	}
	return noBoundary
}

// Exec runs a process inside the write boundary, and returns once it and all
// its descendants are gone and its writers are no longer in use. A status other
// than 0 is no error: an error means that the process could not start, or that
// ctx ended it.
func (h *Host) Exec(ctx context.Context, process Process) (Exit, error) {
	if len(process.Args) == 0 {
		return Exit{}, Errorf(InvalidRequest, "the adapter gave no program to run")
	}
	if err := h.admitProcess(); err != nil {
		return Exit{}, err
	}
	defer h.running.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(h.over, cancel)()

	for _, dir := range process.StateDirs {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return Exit{}, Errorf(Unavailable, "the agent has no state directory: %v", err).WithHint("Check that the home directory exists and is writable.")
		}
	}
	stderr := &tail{next: process.Stderr}
	outGate, errGate := &gate{next: process.Stdout}, &gate{next: stderr}
	if process.Stderr != nil && process.Stderr == process.Stdout {
		errGate = outGate
	}
	spec := proc.Spec{
		Args: process.Args, Dir: h.req.Dir, Env: append(slices.Clip(h.req.Env), process.Env...), Tag: h.req.Tag,
		Stdin: process.Stdin, Stdout: outGate, Stderr: errGate, Boundary: h.boundary(process.StateDirs),
	}
	ended, err := h.launch(ctx, spec)
	outGate.close()
	errGate.close()
	text := h.out.mask.String(jsonline.ValidText(string(stderr.kept)))
	text = text[len(prefix(text, max(len(text)-stderrTail, 0))):]
	exit := Exit{Code: ended.Code, Signal: ended.Signal, Stderr: strings.TrimSpace(text)}
	if exit.Code > 0 {
		exit.rejected = rejectedFlag(h.out.mask.String(jsonline.ValidText(string(stderr.start))), process.Args)
	}
	if err != nil && ctx.Err() == nil {
		return exit, Errorf(Unavailable, "cannot run %s: %v", process.Args[0], err)
	}
	return exit, err
}

func (h *Host) admitProcess() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.over.Err(); err != nil {
		return err
	}
	h.running.Add(1)
	return nil
}

// endProcesses ends whatever the adapter has left running.
func (h *Host) endProcesses() {
	h.mu.Lock()
	h.endOver()
	h.mu.Unlock()
	h.running.Wait()
}

func (h *Host) boundary(stateDirs []string) *proc.Boundary {
	if !h.Confined() {
		return nil
	}
	sandbox := h.req.Sandbox
	if h.req.Permission == ReadOnly {
		return &proc.Boundary{Writable: slices.Concat(sandbox.Writable, stateDirs), Protected: slices.Concat(sandbox.Protected, h.req.workspace())}
	}
	return &proc.Boundary{Writable: slices.Concat(sandbox.Writable, stateDirs, h.req.workspace()), Protected: sandbox.Protected}
}

// TempFile writes content that is too long or too free for an argument to a
// file, which lasts until the invocation ends, and returns its path. The name
// follows pattern, as for [os.CreateTemp].
func (h *Host) TempFile(pattern string, content []byte) (string, error) {
	file, err := os.CreateTemp("", "millrun-"+pattern)
	if err != nil {
		return "", err
	}
	h.mu.Lock()
	h.tempFiles = append(h.tempFiles, file.Name())
	h.mu.Unlock()
	_, err = file.Write(content)
	return file.Name(), errors.Join(err, file.Close())
}

// HomeDir returns the directory that variable names in the request's
// environment or, without it, the folder of that name in the user's home.
func (r *Request) HomeDir(variable, folder string) (string, error) {
	if dir := proc.Getenv(r.Env, variable); dir != "" {
		return filepath.Abs(dir)
	}
	homeVariable := "HOME"
	if runtime.GOOS == "windows" {
		homeVariable = "USERPROFILE"
	}
	home := proc.Getenv(r.Env, homeVariable)
	if home == "" {
		return "", Errorf(Unavailable, "the agent has no home directory").WithHint("Set %s or %s.", homeVariable, variable)
	}
	return filepath.Join(home, folder), nil
}

// gate lets Exec take a writer back, which proc.Run may leave in mid-write.
type gate struct {
	mu   sync.Mutex
	next io.Writer
}

func (g *gate) Write(p []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.next == nil {
		return len(p), nil
	}
	return g.next.Write(p)
}

func (g *gate) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.next = nil
}

// tail keeps the end of a stream, with the masker's margin, and passes it on.
type tail struct {
	kept []byte
	// start holds a complaint that a long usage text would push out of kept.
	start []byte
	next  io.Writer
}

func (t *tail) Write(p []byte) (int, error) {
	const keep = stderrTail + maskMargin
	t.start = append(t.start, p[:min(len(p), keep-len(t.start))]...)
	t.kept = append(t.kept, p[max(len(p)-keep, 0):]...)
	if len(t.kept) > 2*keep {
		t.kept = append(t.kept[:0], t.kept[len(t.kept)-keep:]...)
	}
	if t.next == nil {
		return len(p), nil
	}
	return t.next.Write(p)
}
