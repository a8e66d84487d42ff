package openai

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/proc"
)

// shell runs the model's commands.
type shell struct {
	host        *agent.Host
	env         []string
	keyVariable string
	timeout     time.Duration
}

type shellArgs struct {
	Command string `json:"command"`
}

func (s shell) tool() tool {
	description := fmt.Sprintf("Run a command in the workspace with %s, for at most %v. Background processes end with it.",
		s.interpreter()[0], s.timeout)
	return newTool("shell", description, `{"type":"object","properties":{"command":{"type":"string"}},"required":["command"]}`, s.run)
}

func (s shell) interpreter() []string {
	if runtime.GOOS == "windows" {
		return []string{"powershell", "-NoProfile", "-NonInteractive", "-Command"}
	}
	if _, err := proc.LookPath("bash", "", s.env); err == nil {
		return []string{"bash", "-c", "--"}
	}
	return []string{"/bin/sh", "-c", "--"}
}

func (s shell) run(ctx context.Context, args shellArgs) (output, error) {
	if strings.TrimSpace(args.Command) == "" {
		return output{}, errors.New("command is required")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, s.timeout, fmt.Errorf("the command was stopped after %v", s.timeout))
	defer cancel()
	printed := &ends{progress: s.host.Progress}
	process := agent.Process{Args: append(s.interpreter(), args.Command), Stdout: printed, Stderr: printed}
	if s.keyVariable != "" {
		process.Env = []string{s.keyVariable + "="}
	}
	exit, err := s.host.Exec(ctx, process)
	if err == nil && !exit.OK() {
		err = errors.New(exit.String())
	}
	return printed.output(), err
}

const (
	keptHead = maxOutput / 4
	keptTail = maxOutput - keptHead
)

// ends keeps the start and the end of a stream, which is where errors are.
type ends struct {
	head, tail []byte
	total      int
	progress   func()
}

func (e *ends) Write(p []byte) (int, error) {
	e.progress()
	e.total += len(p)
	n := min(len(p), keptHead-len(e.head))
	e.head, e.tail = append(e.head, p[:n]...), append(e.tail, p[n:]...)
	if len(e.tail) > 2*keptTail {
		e.tail = append(e.tail[:0], e.tail[len(e.tail)-keptTail:]...)
	}
	return len(p), nil
}

func (e *ends) output() output {
	if e.total <= maxOutput {
		return output{text: string(e.head) + string(e.tail)}
	}
	head, tail := withoutLastWord(string(e.head)), string(e.tail[len(e.tail)-keptTail:])
	tail = tail[strings.IndexAny(tail[:keptTail/2], blanks)+1:]
	return output{text: fmt.Sprintf("%s\n[cut: %d bytes]\n%s", head, e.total-len(head)-len(tail), tail), cut: true}
}
