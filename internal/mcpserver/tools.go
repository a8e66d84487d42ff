package mcpserver

import (
	"context"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

func (s *server) addTools() {
	looks := mcp.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true, OpenWorldHint: new(false)}
	// Agents call models and may use the network, but write only to a run's own worktree.
	works := mcp.ToolAnnotations{DestructiveHint: new(false), OpenWorldHint: new(true)}
	stops := mcp.ToolAnnotations{DestructiveHint: new(false), IdempotentHint: true, OpenWorldHint: new(false)}
	decides := mcp.ToolAnnotations{DestructiveHint: new(true), OpenWorldHint: new(true)}

	add(s, "watch", looks, s.watch, "Wait until a millrun run ends or needs something, and return where it stands and what to do next. "+
		"If the time is up first, the run goes on: call watch again.")
	add(s, "list", looks, s.list, "List this repository's millrun runs, newest first, those of earlier sessions included.")
	add(s, "read", looks, s.read, "Read one part of a millrun run as text, a page at a time. It does not disturb the run.")
	if s.ReadOnly {
		return
	}
	add(s, "implement", works, s.implement, "Start a millrun run for one change: other agents plan, write and review it, the project's checks must pass, "+
		"and the result is a new git branch. It builds on HEAD, without uncommitted edits. Returns at once; then call watch.")
	add(s, "goal", works, s.goal, "Start a millrun run for a larger objective: a planner divides it into tasks, agents do them in parallel, and the merged result "+
		"is checked, but not reviewed, and becomes a new git branch. It builds on HEAD. Returns at once; then call watch.")
	add(s, "answer", works, s.answer, "Answer the question that a millrun run waits on, and let it go on. If you do not know the answer, ask the user.")
	add(s, "steer", works, s.steer, "Add guidance that every later agent turn of an unfinished millrun run sees. It does not restart a run that has stopped.")
	add(s, "cancel", stops, s.cancel, "Stop a millrun run. Its edits are kept, and resume continues it.")
	add(s, "resume", works, s.resume, "Continue a millrun run that has stopped, or send its work back with feedback. It approves nothing and raises no limit.")
	if s.granted(GrantApprove) {
		add(s, "approve", decides, s.approve, "On the user's behalf, approve the plan or change that a millrun run waits with, "+
			"or let findings against its tests stand. Read them first.")
	}
	if s.granted(GrantMerge) {
		add(s, "merge", decides, s.merge, "Merge a verified millrun run into the user's local branch that it was based on. Returns at once; then call watch.")
	}
	if s.granted(GrantPullRequest) {
		add(s, "open_pull_request", decides, s.openPullRequest, "Push a verified millrun run and open its pull request on GitHub. Returns at once; then call watch.")
	}
}

// handler is the body of a tool.
type handler[In, Out any] func(context.Context, *mcp.CallToolRequest, In) (*Out, error)

func add[In, Out any](s *server, name string, annotations mcp.ToolAnnotations, handle handler[In, Out], description string) {
	tool := &mcp.Tool{Name: name, Description: description, Annotations: &annotations, InputSchema: inputSchema[In]()}
	mcp.AddTool(s.mcp, tool, func(ctx context.Context, request *mcp.CallToolRequest, in In) (*mcp.CallToolResult, *Out, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.serving, cancel)()
		out, err := handle(ctx, request, in)
		if err != nil {
			return nil, nil, agent.AsError(err, record.IOFailed)
		}
		return nil, out, nil
	})
}

// inputSchema refuses arguments that In does not name. Like the SDK, it panics
// on a type that has no schema.
func inputSchema[In any]() *jsonschema.Schema {
	schema, err := jsonschema.For[In](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[part]():          enum(partRun, partPlan, partDiff, partChecks, partReview, partLog),
		reflect.TypeFor[recovery]():      enum(keepEdits, discardEdits),
		reflect.TypeFor[record.Status](): enum(record.Queued, record.Running, record.Waiting, record.Succeeded, record.Failed, record.Cancelled),
		reflect.TypeFor[seconds]():       {Type: "integer", Minimum: new(1.0), Maximum: new(float64(longestWatch))},
		reflect.TypeFor[offset]():        {Type: "integer", Minimum: new(0.0)},
		// By default a list may be null too, and not every model's service takes a choice of types.
		reflect.TypeFor[[]string](): {Type: "array", Items: &jsonschema.Schema{Type: "string"}},
	}})
	if err != nil {
		panic(err)
	}
	return schema
}

func enum[T ~string](values ...T) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "string"}
	for _, value := range values {
		schema.Enum = append(schema.Enum, string(value))
	}
	return schema
}
