package workspace

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/crashpoint"
	"github.com/millrun/millrun/record"
)

const (
	// workDeadline leaves room for the checkout of a very large tree.
	workDeadline = 15 * time.Minute
	// personDeadline is for a call that may wait on a person, as signing does.
	personDeadline = time.Minute
	// termGrace lets git remove its lock files before it is killed.
	termGrace = 2 * time.Second
	maxStderr = 4 << 10
)

// A call is one run of the git program.
type call struct {
	args   []string
	config []string
	env    []string
	// dir defaults to the user's checkout.
	dir   string
	stdin string
	// input, in place of stdin, is for a conversation.
	input io.Reader
	// stdout, if set, receives the output, which is then not returned.
	stdout   io.Writer
	stderr   io.Writer
	deadline time.Duration
}

func (r *Repo) git(ctx context.Context, args ...string) (string, error) {
	return r.run(ctx, call{args: args})
}

// run is the only place that starts git.
func (r *Repo) run(ctx context.Context, c call) (string, error) {
	defer crashpoint.Around("git " + c.args[0])()
	deadline := cmp.Or(c.deadline, workDeadline)
	limited, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()

	var args []string
	for _, setting := range append([]string{
		"core.hooksPath=" + os.DevNull, "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false",
		"core.fsync=objects,reference,index", "core.filesRefLockTimeout=2000", "core.packedRefsTimeout=10000", "reftable.lockTimeout=10000",
		"submodule.recurse=false", "core.longpaths=true", "i18n.commitEncoding=UTF-8",
	}, c.config...) {
		args = append(args, "-c", setting)
	}
	cmd := exec.CommandContext(limited, r.program, append(args, c.args...)...)
	cmd.Dir = cmp.Or(c.dir, r.Root)
	cmd.Env = slices.Concat(r.env, c.env)
	cmd.WaitDelay = termGrace
	if cmd.Stdin = c.input; c.stdin != "" {
		cmd.Stdin = strings.NewReader(c.stdin)
	}
	var stdout strings.Builder
	var stderr tail
	cmd.Stdout, cmd.Stderr = cmp.Or[io.Writer](c.stdout, &stdout), cmp.Or[io.Writer](c.stderr, &stderr)

	err := runApart(cmd)
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return stdout.String(), nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	case limited.Err() != nil:
		return "", agent.Errorf(record.GitFailed, "git %s did not finish within %v", c.args[0], deadline).
			WithHint("a signing key or a filter may be waiting for input: unlock it, then resume")
	}
	return "", agent.Errorf(record.GitFailed, "git %s: %s", c.args[0], cmp.Or(string(bytes.TrimSpace(stderr)), err.Error()))
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-maxStderr):]
	return len(p), nil
}

// gitEnv is the environment of our own git calls: no prompts, no surprises.
func gitEnv(env []string) []string {
	return append(CleanEnv(env), "GIT_TERMINAL_PROMPT=0", "GCM_INTERACTIVE=never", "GIT_OPTIONAL_LOCKS=0", "GIT_NO_REPLACE_OBJECTS=1", "LANGUAGE=en")
}

// CleanEnv returns a copy of env without millrun's own credentials, and without
// what would point git elsewhere or change its output, as inside a git hook.
func CleanEnv(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		switch name {
		case "GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_INDEX_VERSION",
			"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_NAMESPACE", "GIT_PREFIX",
			"GIT_GRAFT_FILE", "GIT_SHALLOW_FILE", "GIT_CONFIG", "GIT_DIFF_OPTS", "GIT_EXTERNAL_DIFF", "GIT_ATTR_SOURCE",
			"GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS",
			"MILLRUN_TOKEN", "MILLRUN_DATABASE_URL":
			return true
		}
		return strings.HasPrefix(name, "GIT_TRACE")
	})
}

// splitZ splits the output of a -z option.
func splitZ(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}

func joinZ(items []string) string { return strings.Join(items, "\x00") + "\x00" }
