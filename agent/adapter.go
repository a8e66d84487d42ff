// Package agent drives coding agents through one contract.
//
// [Run] is the entry point. It gives every agent the same events, limits, write
// boundary, secret masking and error codes. An [Adapter] holds only what is
// particular to one agent, and reaches the outside through a [Host].
package agent

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/shape"
)

// Adapter speaks to one kind of agent. Its methods may be called concurrently.
type Adapter interface {
	Capabilities() Capabilities
	// Locate reports whether the agent is installed, without starting a
	// process. If it is not, the error is [Unavailable], with an install hint.
	Locate(env []string) error
	// Invoke performs an admitted request, whose Permission and Env are set.
	// It returns soon after ctx ends, and a nil error only for a completed
	// answer. It puts the answer in [Result.Text], as JSON if there is a
	// schema. [Run] fills in whatever the events have already said.
	Invoke(ctx context.Context, req *Request, host *Host) (Result, error)
}

// Validator is an [Adapter] that refuses some requests which its
// [Capabilities] allow, such as an effort that it does not know.
type Validator interface {
	Validate(req *Request) error
}

// Program describes how an agent's executable is found.
type Program struct {
	// Name is looked for on PATH.
	Name string
	// Alias is another name to look for, if Name is not there.
	Alias string
	// Variable names the environment variable that overrides Name.
	Variable string
	// Install says how to get the program.
	Install string
}

// Find returns the absolute path of bin or, if bin is empty, of the program. A
// relative path starts at this process's directory, never at a workspace.
func (p Program) Find(bin string, env []string) (string, error) {
	name := cmp.Or(bin, proc.Getenv(env, p.Variable), p.Name)
	path, err := proc.LookPath(name, ".", env)
	if errors.Is(err, proc.ErrNotFound) && name == p.Name && p.Alias != "" {
		path, err = proc.LookPath(p.Alias, ".", env)
	}
	switch {
	case errors.Is(err, proc.ErrNotExecutable):
		return "", Errorf(Unavailable, "%s is not an executable program", name).WithHint("%s", p.Install)
	case err != nil:
		return "", Errorf(Unavailable, "%s is not installed", name).WithHint("%s", p.Install)
	}
	return path, nil
}

// Admit refuses, with an [*Error], whatever can be refused before launch. It
// starts no process, and looks at neither req.Prompt nor req.Dir.
func Admit(adapter Adapter, req *Request) error {
	if _, failure := admit(adapter, req); failure != nil {
		return failure
	}
	return nil
}

// admit also returns the compiled schema, which is nil if req has none.
func admit(adapter Adapter, req *Request) (schema *shape.Schema, failure *Error) {
	if failure := cmp.Or(checkValues(req), checkCapabilities(adapter.Capabilities(), req)); failure != nil {
		return nil, failure
	}
	if len(req.Schema) > 0 {
		var err error
		if schema, err = shape.Compile(req.Schema); err != nil {
			return nil, Errorf(InvalidRequest, "the schema is not valid: %v", err).WithHint("Give a self-contained JSON Schema, draft 2020-12 or draft-07.")
		}
	}
	if validator, ok := adapter.(Validator); ok {
		if err := validator.Validate(req); err != nil {
			return nil, AsError(err, Unsupported)
		}
	}
	return schema, AsError(adapter.Locate(req.Env), Unavailable)
}

func checkValues(req *Request) *Error {
	switch req.Permission {
	case "", ReadOnly, WorkspaceWrite, Full:
	default:
		return Errorf(InvalidRequest, "unknown permission %q", req.Permission).WithHint("Use read-only, workspace-write or full.")
	}
	l := req.Limits
	if l.Timeout < 0 || l.Idle < 0 || l.ToolIdle < 0 || l.Turns < 0 || l.Tokens < 0 || !(l.CostUSD >= 0) {
		return Errorf(InvalidRequest, "a limit is negative").WithHint("Use zero for no limit.")
	}
	// These become arguments, where a leading dash would make them flags.
	for _, word := range []string{req.Model, req.Effort, req.Session.ID} {
		if len(word) > maxMessage {
			return Errorf(InvalidRequest, "%.40q… is over the limit of %d KiB for a model, an effort or a session", word, maxMessage>>10)
		}
		if strings.HasPrefix(word, "-") || strings.ContainsAny(word, "\x00\r\n") {
			return Errorf(InvalidRequest, "%q cannot name a model, an effort or a session", word)
		}
	}
	for _, server := range req.MCP {
		if server.Name == "" || strings.TrimFunc(server.Name, isNameRune) != "" || len(server.Command) == 0 {
			return Errorf(InvalidRequest, "MCP server %q needs a command, and a name of letters, digits, - and _", server.Name)
		}
	}
	return nil
}

func isNameRune(r rune) bool {
	return r == '-' || r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}

func checkCapabilities(can Capabilities, req *Request) *Error {
	priced := can.Cost || can.Usage && req.Price != nil
	readOnly := cmp.Or(req.Permission, ReadOnly) == ReadOnly
	for _, need := range []struct {
		missing    bool
		what, hint string
	}{
		{req.Session.ID != "" && !can.Resume, "resume a conversation", "Start a new one."},
		{req.Model != "" && !can.Model, "be told which model to use", "Leave the model unset."},
		{req.Effort != "" && !can.Effort, "be given an effort", "Leave the effort unset."},
		{len(req.MCP) > 0 && !can.MCP, "use MCP servers", "Remove them, or choose another agent."},
		{req.Limits.Tokens > 0 && !can.Usage, "be held to a token limit, since it reports no usage", "Remove the limit, or choose another agent."},
		{req.Limits.CostUSD > 0 && !priced, "be held to a cost limit, since its cost is unknown", "Remove the limit or, if the agent reports tokens, give its model a price."},
		{readOnly && !can.ReadOnly && !canConfine(), "be held to reading, since this system has no write boundary", "Choose an agent that has a read-only mode, or allow it to write."},
	} {
		if need.missing {
			return Errorf(Unsupported, "this agent cannot %s", need.what).WithHint("%s", need.hint)
		}
	}
	return nil
}
