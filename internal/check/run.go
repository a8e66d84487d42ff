package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/redact"
	"github.com/millrun/millrun/internal/results"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

const defaultTimeout = 30 * time.Minute

// Runner runs checks and set-up commands in a worktree.
type Runner struct {
	Dir string
	// Env goes through [Environ] before each command. Nil means this process's.
	Env      []string
	Boundary *proc.Boundary
	Tag      string
	// Timeout is for each command; 30 minutes if zero.
	Timeout time.Duration
	// Output, if set, gets each command's masked output as it comes, without colour,
	// one call at a time, up to 256 KiB. A last chunk marks the cut.
	Output func(command, chunk string)
}

// A Report is a check's result, with those of the tests under it.
type Report struct {
	record.CheckResult
	results.Set
	// Undefined says that the project does not define the check: it has no such
	// make target, npm script, manifest or script file.
	Undefined bool `json:"undefined,omitempty"`
	// Written are the first of the fixtures that the check wrote to.
	Written []string `json:"written,omitempty"`
}

// Check is [Runner.Run], and also listens to the test runners, however the
// command wraps them.
func (r *Runner) Check(ctx context.Context, command string) (Report, error) {
	started, c := time.Now(), r.prepare(command)
	listener, err := results.Listen(r.Dir, c.env, c.masker)
	if err != nil {
		excerpt := "cannot prepare to read the tests' results: " + err.Error()
		return Report{Command: command, Status: record.CheckUnavailable, ExitCode: -1, Excerpt: excerpt}, ctx.Err()
	}
	defer listener.Close()
	c.env, c.listen = setenv(c.env, listener.Env()...), listener.Line
	if r.Boundary != nil {
		c.boundary = &proc.Boundary{Writable: append(slices.Clone(r.Boundary.Writable), listener.Writable()), Protected: r.Boundary.Protected}
	}
	result, err := r.run(ctx, c)
	if err != nil {
		return Report{}, err
	}
	report := Report{CheckResult: result, Set: listener.Set(ctx), Written: fixturesWritten(r.Dir, started)}
	report.Unheard = listener.SawRunner() && len(report.Tests) == 0
	if result.Status != record.CheckPassed && result.Status != record.CheckTimedOut && len(report.Tests) == 0 && c.invalid == nil && undefined(r.Dir, c.args, result.Excerpt) {
		report.Status, report.Undefined, report.Set = record.CheckFailed, true, results.Set{}
	}
	return report, ctx.Err()
}

// A call is a command, ready to run.
type call struct {
	command   string
	args, env []string
	invalid   error
	masker    *redact.Masker
	boundary  *proc.Boundary
	// listen gets each line of output.
	listen func(line string)
}

func (r *Runner) prepare(command string) call {
	words, invalid := Split(command)
	assigned, args := cutAssignments(words)
	env := unsetenv(Environ(r.Dir, r.Env), "FORCE_COLOR", "CLICOLOR_FORCE")
	env = setenv(env, slices.Concat([]string{"CI=true", "NO_COLOR=1", "TERM=dumb", "CARGO_TERM_COLOR=never"}, assigned)...)
	return call{command: command, args: args, env: env, invalid: invalid, masker: redact.New(slices.Concat(r.Env, env)), boundary: r.Boundary}
}

// Run runs one command line, as [Split] reads it, with CI=true and no colour.
// It returns an error only if ctx ended. A command that cannot start, or whose
// wrapper cannot find a tool, is [record.CheckUnavailable], unless it is one of
// the project's own files. Unless it passed, the result has
// an excerpt of at most 6,000 characters.
func (r *Runner) Run(ctx context.Context, command string) (record.CheckResult, error) {
	return r.run(ctx, r.prepare(command))
}

func (r *Runner) run(ctx context.Context, c call) (record.CheckResult, error) {
	command, args, masker := c.command, c.args, c.masker
	result := record.CheckResult{Command: command, Status: record.CheckUnavailable, ExitCode: -1}
	if c.invalid != nil {
		result.Excerpt = text.Cut(masker.String(c.invalid.Error()), maxLine)
		return result, ctx.Err()
	}

	out := newOutput(masker, r.Dir, func(chunk string) {
		if r.Output != nil {
			r.Output(command, chunk)
		}
	})
	out.listen = c.listen
	timeout := cmp.Or(r.Timeout, defaultTimeout)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	started := time.Now()
	exit, err := proc.Run(limited, proc.Spec{Args: args, Dir: r.Dir, Env: c.env, Stdout: out, Stderr: out, Boundary: c.boundary, Tag: r.Tag})
	result.DurationMS = time.Since(started).Milliseconds()
	out.close()

	headline := ""
	switch {
	case ctx.Err() != nil:
		return record.CheckResult{}, ctx.Err()
	case err == nil && exit == proc.Exit{}:
		result.Status, result.ExitCode = record.CheckPassed, 0
		return result, nil
	case limited.Err() != nil:
		result.Status, headline = record.CheckTimedOut, fmt.Sprintf("timed out after %v", timeout)
	case errors.Is(err, proc.ErrNotFound) && isOwnProgram(args[0]):
		result.Status, headline = record.CheckFailed, args[0]+": no such file"
	case errors.Is(err, proc.ErrNotExecutable) && isOwnProgram(args[0]):
		result.Status, headline = record.CheckFailed, fmt.Sprintf("%s cannot start: %v", args[0], err)
	case errors.Is(err, proc.ErrNotFound):
		headline = args[0] + ": command not found"
	case err != nil:
		headline = fmt.Sprintf("%s cannot start: %v", args[0], err)
	case exit.Signal != "":
		result.Status, result.ExitCode, headline = record.CheckFailed, cmp.Or(exit.Code, -1), "ended by signal "+exit.Signal
	default:
		result.ExitCode = exit.Code
		if !toolMissing(exit.Code, out.excerpt.lastLines(missingToolLines)) {
			result.Status = record.CheckFailed
		}
	}
	// Masked again: a colour code may have hidden a secret the first time.
	excerpt := cmp.Or(out.excerpt.text(headline), fmt.Sprintf("exit status %d, with no output", exit.Code))
	result.Excerpt = text.Cut(masker.String(excerpt), maxExcerpt)
	return result, nil
}

// missingToolLines is how near the end a wrapper's complaint must be.
const missingToolLines = 12

// toolMissing reports whether a command failed because a wrapper could not find
// a tool. A test may print the same words, so a shell's complaint counts only
// with the shell's status for it, 127; and a missing file of the project's own
// is the code's fault.
func toolMissing(code int, lines []string) bool {
	gaveUp := code == 127 || slices.ContainsFunc(lines, func(line string) bool {
		return containsAny(line, "] Error 127", "exit code 127", "ELIFECYCLE", "spawn ENOENT")
	})
	return slices.ContainsFunc(lines, func(line string) bool {
		speaker, complaint, _ := strings.Cut(line, ": ")
		switch {
		case strings.HasPrefix(complaint, "No module named ") && strings.Contains(speaker, "python"),
			speaker == "error" && (strings.HasPrefix(complaint, "no such command") || strings.HasPrefix(complaint, "Failed to spawn") || strings.HasPrefix(complaint, "rustup could not choose")),
			speaker == "ERROR" && strings.HasPrefix(complaint, "JAVA_HOME is"),
			strings.HasPrefix(line, "The JAVA_HOME environment variable is not defined"),
			strings.HasPrefix(line, "'") && strings.Contains(line, "' is not recognized as an internal or external command"):
			return true
		}
		for _, ending := range []string{": not found", ": command not found", ": Command not found", ": No such file or directory"} {
			if before, found := strings.CutSuffix(line, ending); found {
				tool := before[strings.LastIndexByte(before, ' ')+1:]
				return gaveUp && (strings.HasPrefix(tool, "/") || !strings.Contains(tool, "/") && !strings.HasSuffix(tool, ".sh"))
			}
		}
		return gaveUp && strings.Contains(line, "command not found: ")
	})
}

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}
