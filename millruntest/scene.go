package millruntest

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/agenttest"
	"github.com/millrun/millrun/internal/proc"
)

const (
	// Key is a made-up API key.
	Key = "made-up-key-for-the-scripted-model"
	// KeyVariable holds [Key] in the environment of a [Scene].
	KeyVariable = "SCRIPTED_API_KEY"

	invocationTimeout = 2 * time.Minute
)

// T is the part of testing.T that the suite uses. Fatalf and Skipf do not return.
type T interface {
	Context() context.Context
	TempDir() string
	Cleanup(func())
	Helper()
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

// Subject is an adapter under test.
type Subject struct {
	// Connect returns an adapter that talks to the [Model] at modelURL. It may
	// add to req.Env, which holds only PATH, [KeyVariable], and a new home and
	// temporary directory, and may write settings into that home.
	Connect func(modelURL string, req *agent.Request) (agent.Adapter, error)

	// Model and Effort, if set, are asked for in the story "text". Sent are the
	// parts by which the body of the model's request must then show them, and
	// SentModel is the model that it must name, if that is not Model.
	Model, Effort string
	SentModel     string
	Sent          []string

	// HidesExitStatus: the agent does not say that a command failed.
	HidesExitStatus bool
	// HidesNewFiles: the agent does not say whether a file that it wrote is new.
	HidesNewFiles bool
}

// Scene is one adapter in an empty workspace, with a scripted model of its own.
type Scene struct {
	T
	Adapter agent.Adapter
	// Request is what [Scene.Run] asks. It may write to its workspace.
	Request *agent.Request
	Model   *Model

	subject Subject
	script  atomic.Pointer[func(ModelRequest) Reply]
}

// Outcome is all that an invocation gave: its [agent.Result], its Events, and a
// Failure that is the zero value on success.
type Outcome = agenttest.Outcome

// NewScene sets a scene, which lasts until t ends.
func NewScene(t T, subject Subject) *Scene {
	t.Helper()
	s := &Scene{T: t, subject: subject}
	s.Script()
	var err error
	s.Model, err = NewModel(func(request ModelRequest) Reply { return (*s.script.Load())(request) })
	agenttest.Must(t, err)
	t.Cleanup(s.Model.Close)

	s.Request = agenttest.Request(t, "PATH="+proc.Getenv(nil, "PATH"), "TMPDIR="+t.TempDir(), KeyVariable+"="+Key)
	s.Request.StateDir, s.Request.Limits.Timeout = t.TempDir(), invocationTimeout
	// Or the home would be writable, for lying in the temporary directory.
	s.Request.Sandbox.Protected = []string{s.Request.Getenv("HOME")}
	s.Adapter, err = subject.Connect(s.Model.URL(), s.Request)
	agenttest.Must(t, err)
	return s
}

// Script has the model answer as [Script] does.
func (s *Scene) Script(replies ...Reply) { s.Serve(Script(replies...)) }

// Serve has the model answer each request with what script returns.
func (s *Scene) Serve(script func(ModelRequest) Reply) { s.script.Store(&script) }

// Run invokes the adapter. It ends the test unless that fails with code or, if
// code is empty, succeeds. A line that the adapter does not know fails the test.
func (s *Scene) Run(code agent.Code) *Outcome {
	s.Helper()
	return s.runUntil(s.Context(), code)
}

func (s *Scene) runUntil(ctx context.Context, code agent.Code) *Outcome {
	s.Helper()
	got := agenttest.Run(ctx, s, s.Adapter, s.Request)
	got.WantKnownLines(s)
	got.Want(s, code)
	return got
}

// Last returns the model's latest request, and ends the test if there was none.
func (s *Scene) Last() ModelRequest {
	s.Helper()
	return pick(s, "requests to the scripted model", s.Model.Requests(), -1)
}

// pick returns an item, counting from the end if index is negative, and ends the
// test if it is not there.
func pick[V any](t T, what string, items []V, index int) V {
	t.Helper()
	if index < 0 {
		index += len(items)
	}
	if index < 0 || index >= len(items) {
		t.Fatalf("too few %s: %d", what, len(items))
	}
	return items[index]
}
