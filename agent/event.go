package agent

import "encoding/json"

// EventType names what an [Event] reports.
type EventType string

// Every agent reports in this one vocabulary.
const (
	RunStarted    EventType = "run_started"
	Status        EventType = "status"
	TextDelta     EventType = "text_delta"
	ThinkingDelta EventType = "thinking_delta"
	ToolCall      EventType = "tool_call"
	ToolResult    EventType = "tool_result"
	FileEvent     EventType = "file_event"
	UsageEvent    EventType = "usage"
	ErrorEvent    EventType = "error"
	RunFinished   EventType = "run_finished"
)

// Level says how much a [Status] event matters to a person.
type Level string

const (
	// Info is routine progress.
	Info Level = ""
	// Warning is worth showing: a denied tool, a retry, a dead MCP server.
	Warning Level = "warning"
	// Diagnostic is output that the adapter did not understand.
	Diagnostic Level = "diagnostic"
)

// Event is one thing that an agent did. Which fields are set depends on Type.
type Event struct {
	Type EventType `json:"type"`

	// Text belongs to text_delta and thinking_delta.
	Text string `json:"text,omitempty"`
	// Message belongs to status and error. On tool_call it is a one-line
	// summary of the call, such as the command or the path.
	Message string `json:"message,omitempty"`
	Level   Level  `json:"level,omitempty"`
	// SessionID is on the first status event that knows the conversation's id.
	SessionID string `json:"sessionId,omitempty"`

	// ID joins a tool_result to its tool_call.
	ID      string          `json:"id,omitempty"`
	Name    string          `json:"name,omitempty"`
	Input   json.RawMessage `json:"input,omitempty"`
	Output  string          `json:"output,omitempty"`
	IsError bool            `json:"isError,omitempty"`

	// Path and Change (add, update or delete) belong to file_event.
	Path   string `json:"path,omitempty"`
	Change string `json:"change,omitempty"`

	// Usage is what this invocation has used so far, not an increment.
	Usage *Usage `json:"usage,omitempty"`
	// Code belongs to error.
	Code Code `json:"code,omitempty"`
	// Result belongs to run_finished: success, failed or cancelled.
	Result string `json:"result,omitempty"`

	// Truncated says that the event's content was cut to a size limit.
	Truncated bool `json:"truncated,omitempty"`
}
