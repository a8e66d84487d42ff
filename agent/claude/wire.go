package claude

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"strings"
)

// line is the union of the records that Claude Code prints.
type line struct {
	Type      string  `json:"type"`
	Subtype   string  `json:"subtype"`
	SessionID string  `json:"session_id"`
	Message   message `json:"message"`
	// Parent is set on a subagent's lines.
	Parent string `json:"parent_tool_use_id"`
	// Synthetic marks a user message that Claude Code wrote.
	Synthetic bool `json:"isSynthetic"`
	// Error is the class of an API failure.
	Error string      `json:"error"`
	Event streamEvent `json:"event"`

	Model      string `json:"model"`
	MCPServers []struct {
		Name   string `json:"name"`
		Status string `json:"status"`
	} `json:"mcp_servers"`
	Attempt   int        `json:"attempt"`
	ToolName  string     `json:"tool_name"`
	Tasks     []struct{} `json:"tasks"`
	RateLimit struct {
		Status   string `json:"status"`
		ResetsAt int64  `json:"resetsAt"`
	} `json:"rate_limit_info"`

	outcome
}

// outcome is what a result line says.
type outcome struct {
	IsError    bool           `json:"is_error"`
	Reason     string         `json:"terminal_reason"`
	Status     int            `json:"api_error_status"`
	Text       string         `json:"result"`
	Structured jsontext.Value `json:"structured_output"`
	Errors     []string       `json:"errors"`
	// Spent, unlike the other totals, covers subagents and no earlier process.
	Spent map[string]struct {
		Input      int64   `json:"inputTokens"`
		CacheRead  int64   `json:"cacheReadInputTokens"`
		CacheWrite int64   `json:"cacheCreationInputTokens"`
		Output     int64   `json:"outputTokens"`
		Cost       float64 `json:"costUSD"`
	} `json:"model_usage_since_last_result"`
}

type message struct {
	messageFields
	// notice is the whole message of a system line.
	notice string
}

type messageFields struct {
	ID      string `json:"id"`
	Model   string `json:"model"`
	Content blocks `json:"content"`
	Usage   tokens `json:"usage"`
}

func (m *message) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if in.PeekKind() == '"' {
		return json.UnmarshalDecode(in, &m.notice)
	}
	return json.UnmarshalDecode(in, &m.messageFields)
}

type tokens struct {
	// Input leaves out the cache.
	Input      int64 `json:"input_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	Output     int64 `json:"output_tokens"`
}

type streamEvent struct {
	Type    string        `json:"type"`
	Message messageFields `json:"message"`
	Usage   tokens        `json:"usage"`
	Delta   struct {
		Text     string `json:"text"`
		Thinking string `json:"thinking"`
	} `json:"delta"`
}

// UnmarshalJSONFrom passes over the plain name that some system lines give as
// their event.
func (e *streamEvent) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if in.PeekKind() != '{' {
		return in.SkipValue()
	}
	return errors.ErrUnsupported // Decode as usual.
}

type block struct {
	Type      string         `json:"type"`
	Text      string         `json:"text"`
	Thinking  string         `json:"thinking"`
	ID        string         `json:"id"`
	Name      string         `json:"name"`
	Input     jsontext.Value `json:"input"`
	ToolUseID string         `json:"tool_use_id"`
	Content   blocks         `json:"content"`
	IsError   bool           `json:"is_error"`
}

// blocks is a list of content blocks, for which a plain string may stand.
type blocks []block

func (b *blocks) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if in.PeekKind() != '"' {
		return json.UnmarshalDecode(in, (*[]block)(b))
	}
	*b = blocks{{Type: "text"}}
	return json.UnmarshalDecode(in, &(*b)[0].Text)
}

func (b blocks) text() string {
	texts := make([]string, len(b))
	for i := range b {
		texts[i] = b[i].Text
	}
	return strings.Join(texts, "\n")
}

// toolInput holds the arguments that sum up a call.
type toolInput struct {
	Command     string `json:"command"`
	FilePath    string `json:"file_path"`
	Notebook    string `json:"notebook_path"`
	Pattern     string `json:"pattern"`
	URL         string `json:"url"`
	Description string `json:"description"`
}
