package agent

import (
	"encoding/json"
	"time"
)

// Permission is how much an agent may change.
type Permission string

const (
	// ReadOnly may not write to the workspace.
	ReadOnly Permission = "read-only"
	// WorkspaceWrite may write to the workspace and run commands, inside the
	// write boundary.
	WorkspaceWrite Permission = "workspace-write"
	// Full has no boundary.
	Full Permission = "full"
)

// Request is one invocation of an agent: a prompt and all the work that
// follows from it, up to the final answer.
type Request struct {
	Prompt string
	// Dir is the workspace, as an absolute path.
	Dir string
	// AddDirs are further directories, with the same permission as Dir.
	AddDirs []string
	// Permission defaults to [ReadOnly].
	Permission Permission
	// Model and Effort default to the agent's own settings.
	Model  string
	Effort string
	// Schema is a JSON Schema that the answer must match.
	Schema json.RawMessage
	// Session is the conversation to continue. The zero value starts one.
	Session Session
	MCP     []MCPServer
	Limits  Limits
	// Price lets a cost be estimated where the agent reports only tokens.
	Price   *Price
	Sandbox Sandbox
	// Env is the whole environment, as KEY=value. Nil means this process's.
	Env []string
	// Withheld are variables that the agent does not get, as KEY=value. Their
	// secrets are masked like those of Env.
	Withheld []string
	// StateDir is where an adapter that keeps conversations itself stores them.
	StateDir string
	// Tag marks every process of the invocation, so that another process can
	// find and end what a crash left behind.
	Tag string
}

// Session identifies a conversation with an agent.
type Session struct {
	ID string `json:"id"`
	// Total is what the whole conversation has used, kept for agents that
	// report only that. Pass it back unchanged: without it such an agent's
	// usage on resuming is unknown. Whatever a failed invocation could not
	// report is counted with the next one.
	Total *Usage `json:"total,omitempty"`
}

// MCPServer is a Model Context Protocol server that the agent starts and may
// use without asking.
type MCPServer struct {
	Name    string
	Command []string
	// Env names the variables of [Request.Env] that the server needs.
	Env []string
}

// Limits bound one invocation. Zero means no limit, except where it says
// otherwise.
type Limits struct {
	Timeout time.Duration
	// Idle is the longest silence while no tool call is open; 10 minutes if zero.
	Idle time.Duration
	// ToolIdle is the longest silence while a tool call is open; three times
	// Idle if zero.
	ToolIdle time.Duration
	// Turns caps [Result.Turns].
	Turns int
	// Tokens caps input plus output tokens.
	Tokens  int64
	CostUSD float64
}

// Sandbox adjusts the write boundary. It does not apply under [Full].
type Sandbox struct {
	// Writable are extra paths that may be written, whatever the permission.
	Writable []string
	// Protected are paths that no default grant, such as the system's
	// temporary directory, may open up: the user's checkout, a store.
	Protected []string
	// RepositoryConfig lets the workspace's own agent hooks, settings and MCP
	// servers run.
	RepositoryConfig bool
}

// Result is what an invocation produced. A failed invocation has one too, with
// whatever is known: its session, its usage, an answer that was not valid.
type Result struct {
	// Text is the final answer, without the commentary before it.
	Text string
	// Truncated says that Text was cut to [MaxAnswer].
	Truncated bool
	// Structured is the answer as JSON that matches [Request.Schema].
	Structured json.RawMessage
	Session    Session
	// Usage is this invocation's alone.
	Usage Usage
	// Turns counts model requests or, where the agent hides them, tool calls
	// plus one.
	Turns int
	// Model is the model that answered, if the agent says.
	Model string
	// Boundary names what confined writes: landlock, seatbelt, agent (only the
	// agent's own restrictions) or none.
	Boundary string
}

// Capabilities declares what an adapter can do. A request that needs a missing
// one is refused before launch.
type Capabilities struct {
	Resume bool `json:"resume"`
	// StructuredOutput: the agent takes a schema itself. Without it the schema
	// goes into the prompt. The answer is validated either way.
	StructuredOutput bool `json:"structuredOutput"`
	// Usage and Cost: the agent reports tokens, and dollars.
	Usage bool `json:"usage"`
	Cost  bool `json:"cost"`
	// NativeCaps: the agent stops itself at a limit.
	NativeCaps bool `json:"nativeCaps"`
	// ReadOnly: the agent can be held to reading without our write boundary.
	ReadOnly bool `json:"readOnly"`
	Model    bool `json:"model"`
	Effort   bool `json:"effort"`
	MCP      bool `json:"mcp"`
	// AnswerOptional: the agent can succeed without saying anything.
	AnswerOptional bool `json:"answerOptional"`
}
