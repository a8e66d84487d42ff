package conformance

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/millrun/millrun/agent"
	check "github.com/millrun/millrun/internal/agenttest"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/millruntest"
)

// Lines of a stand-in's script. It finds a recording of a good turn in $TURN.
const (
	wholeTurn  = `cat "$TURN"` + "\n"
	firstLine  = `head -n 1 "$TURN"` + "\n"
	startChild = "sleep 100 & echo $! > pid\n"
)

// standIn is an adapter whose program is a shell script.
type standIn struct {
	millruntest.T
	kind *kind
	req  *agent.Request
}

// fakes drives the adapter's launch and supervision against a stand-in.
func (k *kind) fakes(env []string) []test {
	var tests []test
	for _, story := range []struct {
		name string
		tell func(*standIn)
	}{
		{"launch", launch}, {"unknown-line", unknownLine}, {"exit-after-result", exitAfterResult}, {"no-result", noResult},
		{"leftover", leftover}, {"stall", stall}, {"cancel", cancel}, {"write-outside", writeOutside},
	} {
		tests = append(tests, test{story.name, func(t millruntest.T) {
			if runtime.GOOS == "windows" {
				t.Skipf("the stand-in needs a POSIX shell")
			}
			turn := filepath.Join(t.TempDir(), "turn.jsonl")
			check.Write(t, turn, string(k.recording(t, recordings, "tools")))
			req := check.Request(t, "TURN="+turn, "PATH=/usr/bin:/bin:"+proc.Getenv(env, "PATH"))
			req.Limits.Timeout = time.Minute
			story.tell(&standIn{t, k, req})
		}})
	}
	return tests
}

func (s *standIn) run(script string, want agent.Code) *check.Outcome {
	return s.runUntil(s.Context(), script, want)
}

func (s *standIn) runUntil(ctx context.Context, script string, want agent.Code) *check.Outcome {
	bin := filepath.Join(s.TempDir(), s.kind.name)
	check.Must(s, writeScript(bin, "#!/bin/sh\n"+script))
	got := check.Run(ctx, s, s.kind.at(bin), s.req)
	got.Want(s, want)
	if want == "" {
		check.Equal(s, "text", got.Text, s.kind.recordings[0].Text)
	}
	return got
}

func (s *standIn) path(name string) string { return filepath.Join(s.req.Dir, name) }

func launch(s *standIn) {
	const word = "marked"
	s.req.Prompt = strings.Repeat(word+" ", 30_000) // More than one argument can hold.
	s.req.Env = append(s.req.Env, "CLAUDECODE=1")
	s.run(`printf '%s\n' "$@" > args; echo "nested:$CLAUDECODE" > env`+"\n"+wholeTurn+"cat > stdin", "")
	check.Equal(s, "words of the prompt on standard input", strings.Count(check.Read(s.path("stdin")), word+" "), 30_000)
	check.Equal(s, "the prompt is in an argument", strings.Contains(check.Read(s.path("args")), word+" "), false)
	check.Equal(s, "the environment", check.Read(s.path("env")), "nested:\n")
}

func unknownLine(s *standIn) {
	got := s.run(`echo '{"type":"novel","method":"novel"}'`+"\n"+wholeTurn, "")
	check.Contains(s, "the diagnostics", got.Notices(agent.Diagnostic), "novel")
}

func exitAfterResult(s *standIn) {
	check.Contains(s, "the warnings", s.run(wholeTurn+"exit 1", "").Notices(agent.Warning), "exit status 1")
}

func noResult(s *standIn) {
	s.req.Env = append(s.req.Env, millruntest.KeyVariable+"="+millruntest.Key)
	got := s.run(firstLine+`echo "its own reason: $`+millruntest.KeyVariable+`" >&2`, agent.ExecutionFailed)
	check.Contains(s, "the error", got.Failure.Message, "its own reason: [redacted]")
}

func leftover(s *standIn) {
	s.run(startChild+wholeTurn, "")
	check.Gone(s, s.path("pid"))
}

func stall(s *standIn) {
	s.req.Limits.Idle, s.req.Limits.ToolIdle = 200*time.Millisecond, 200*time.Millisecond
	s.run(firstLine+"sleep 100", agent.Stalled)
}

func cancel(s *standIn) {
	s.runUntil(check.UntilWritten(s, s.path("pid")), firstLine+startChild+"wait", agent.Cancelled)
	check.Gone(s, s.path("pid"))
}

func writeOutside(s *standIn) {
	if proc.Confinement() == "none" {
		s.Skipf("this system has no write boundary")
	}
	checkout := s.TempDir()
	s.req.Sandbox.Protected, s.req.Env = []string{checkout}, append(s.req.Env, "CHECKOUT="+checkout)
	s.run(`echo x > inside; echo x > "$CHECKOUT/outside"`+"\n"+wholeTurn, "")
	check.Equal(s, "the write inside", check.Read(s.path("inside")), "x\n")
	check.Missing(s, filepath.Join(checkout, "outside"))
}

// writeScript creates a program. No process may be forked meanwhile: it would
// hold the file open for writing, and the program could not start.
func writeScript(path, content string) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, []byte(content), 0o700)
}
