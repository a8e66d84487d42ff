//go:build unix

package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/internal/redact"
	"github.com/millrun/millrun/record"
)

func TestRun(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		command string
		status  record.CheckStatus
		excerpt string
	}{
		{`A=1 sh -c 'echo fine; test "$A$CI" = 1true'`, record.CheckPassed, ""},
		{"false", record.CheckFailed, "exit status 1, with no output"},
		{`sh -c 'printf "\033[31m$PWD/a.c:1:2: error: $MY_TOKEN\033[0m\r\n" >&2; exit 3'`, record.CheckFailed, "a.c:1:2: error: [redacted]"},
		{`sh -c 'kill -9 $$'`, record.CheckFailed, "ended by signal SIGKILL"},
		{`sh -c 'echo "sh: 1: x: not found"; exit 1'`, record.CheckFailed, "sh: 1: x: not found"},
		{"sh -c ./deleted", record.CheckFailed, "./deleted"},
		{"sh -c no-such-tool", record.CheckUnavailable, "no-such-tool"},
		{"no-such-tool", record.CheckUnavailable, "no-such-tool: command not found"},
		{"a && b", record.CheckUnavailable, "sh -c"},
		{"pytest", record.CheckFailed, "from the venv"},
		{"jest", record.CheckFailed, "from node_modules"},
		{"true", record.CheckPassed, ""},
	} {
		t.Run(tt.command, func(t *testing.T) {
			t.Parallel()
			runner := Runner{Dir: t.TempDir(), Env: append(gittest.Env(t), "MY_TOKEN=made-up-value-1")}
			gittest.Write(t, runner.Dir, files{
				".venv/pyvenv.cfg": "", ".venv/bin/pytest": "#!/bin/sh\necho from the venv; exit 1",
				"node_modules/.bin/jest": "#!/bin/sh\necho from node_modules; exit 1", "node_modules/.bin/true": "#!/bin/sh\nexit 1",
			})
			got, err := runner.Run(t.Context(), tt.command)
			if err != nil || got.Status != tt.status || !strings.Contains(got.Excerpt, tt.excerpt) ||
				(got.Excerpt == "") != (tt.excerpt == "") || containsAny(got.Excerpt, runner.Dir, "\x1b", "\r") {
				t.Errorf("Run = %+v, %v, want %s with %q", got, err, tt.status, tt.excerpt)
			}
		})
	}
}

func TestRunEndsEarly(t *testing.T) {
	t.Parallel()
	runner := Runner{Dir: t.TempDir(), Env: gittest.Env(t), Timeout: 50 * time.Millisecond}
	if got, err := runner.Run(t.Context(), "sleep 60"); err != nil || got.Status != record.CheckTimedOut {
		t.Errorf("Run past its timeout = %+v, %v", got, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	runner.Timeout, runner.Output = 0, func(string, string) { cancel() }
	if _, err := runner.Run(ctx, "sh -c 'echo started; sleep 60'"); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled Run = %v", err)
	}
}

func TestOutputIsBounded(t *testing.T) {
	t.Parallel()
	var live strings.Builder
	out := newOutput(redact.New([]string{}), t.TempDir(), func(chunk string) { live.WriteString(chunk) })
	noise := func(mark string) {
		for i := range 20_000 {
			fmt.Fprintf(out, "server.go:%d: error %c%c%c, retrying %s\n", i, 'a'+i%26, 'a'+i/26%26, 'a'+i/676%26, mark)
		}
	}
	for piece := range slices.Chunk([]byte("héllo ✓\n"), 1) {
		_, _ = out.Write(piece)
	}
	noise("before")
	fmt.Fprint(out, "--- FAIL: TestSub (0.00s)\n    calc_test.go:9: got 3, want 1\n")
	noise("after")
	fmt.Fprint(out, strings.Repeat("é", 1<<20), "\nthe end")
	out.close()

	text := out.excerpt.text("")
	if len(text) > maxExcerpt || !utf8.ValidString(text) || !strings.Contains(text[:maxLine], "got 3, want 1") || !strings.HasSuffix(text, "\nthe end") {
		t.Errorf("excerpt of %d bytes:\n%s", len(text), text)
	}
	if got := live.String(); !strings.HasPrefix(got, "héllo ✓\n") || !strings.HasSuffix(got, liveCut) || len(got) > maxLive+len(liveCut) {
		t.Errorf("live output has %d bytes, and begins %.20q", len(got), got)
	}
}

func BenchmarkOutput(b *testing.B) {
	chunk := []byte(strings.Repeat("2026-01-02 12:00:00 INFO request served path=/api/items status=200\n", 500))
	out := newOutput(redact.New([]string{}), b.TempDir(), func(string) {})
	b.SetBytes(int64(len(chunk)))
	for b.Loop() {
		_, _ = out.Write(chunk)
	}
}
