package acp

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"strings"

	"github.com/millrun/millrun/agent"
)

// maxOpenCalls bounds the tool calls that are remembered.
const maxOpenCalls = 1024

// update is the union of the session updates that we read.
type update struct {
	Type      string `json:"sessionUpdate"`
	MessageID string `json:"messageId"`
	// Content is one block in a chunk, and a list in a tool call.
	Content   jsontext.Value `json:"content"`
	CallID    string         `json:"toolCallId"`
	Title     string         `json:"title"`
	Kind      string         `json:"kind"`
	Status    string         `json:"status"`
	Input     jsontext.Value `json:"rawInput"`
	Output    jsontext.Value `json:"rawOutput"`
	Locations []struct {
		Path string `json:"path"`
	} `json:"locations"`
	Meta struct {
		Retry bool `json:"retry"`
		Reset bool `json:"reset"`
	} `json:"_meta"`
}

type textBlock struct {
	Text string `json:"text"`
}

// call is a tool call as its updates have described it so far.
type call struct {
	id, name, title, kind string
	input                 jsontext.Value
	// writes is what the call changes if it succeeds.
	writes    []agent.Event
	announced bool
}

// turn follows the agent's work on the prompt.
type turn struct {
	req   *agent.Request
	host  *agent.Host
	meter meter

	answer    agent.Answer
	messageID string
	retried   bool
	calls     map[string]*call
}

func newTurn(req *agent.Request, host *agent.Host, meter meter) *turn {
	return &turn{req: req, host: host, meter: meter, calls: map[string]*call{}}
}

func (t *turn) update(params jsontext.Value) error {
	var notification struct {
		Update update `json:"update"`
	}
	if err := agent.DecodeLine(params, &notification); err != nil {
		return err
	}
	switch u := &notification.Update; u.Type {
	case "agent_message_chunk", "agent_thought_chunk":
		return t.chunk(u)
	case "tool_call", "tool_call_update":
		t.tool(u)
	case "plan":
		t.host.Progress()
	case "user_message_chunk", "usage_update", "session_info_update", "available_commands_update", "current_mode_update", "config_option_update":
	default:
		return agent.ErrUnknownLine
	}
	return nil
}

func (t *turn) chunk(u *update) error {
	var block textBlock
	if err := agent.DecodeLine(u.Content, &block); err != nil {
		return err
	}
	t.retried = t.retried || u.Meta.Retry
	switch {
	case u.Type == "agent_thought_chunk":
		t.host.Emit(agent.Event{Type: agent.ThinkingDelta, Text: block.Text})
	case u.MessageID == "" && (t.messageID != "" || strings.HasPrefix(block.Text, "\n\nModel request failed")):
		// Kimi Code's own notices are chunks without an id.
		t.host.Warnf("%s", strings.TrimSpace(block.Text))
	default:
		if u.MessageID != t.messageID || u.Meta.Reset {
			t.answer.Reset()
		}
		t.messageID = u.MessageID
		t.answer.Add(block.Text)
		t.host.Emit(agent.Event{Type: agent.TextDelta, Text: block.Text})
	}
	return nil
}

// tool announces a call once it starts, since its input comes only then.
func (t *turn) tool(u *update) {
	if u.Type == "tool_call_update" && t.calls[u.CallID] == nil {
		return // It has ended, or was never begun.
	}
	c := t.describe(u)
	t.host.Progress()
	if u.Status == "pending" || u.Status == "" {
		return
	}
	t.announce(c)
	if u.Status == "in_progress" {
		return
	}
	var details struct {
		Metadata struct {
			Exit int `json:"exit"`
		} `json:"metadata"`
	}
	_ = agent.DecodeLine(u.Output, &details) // Only OpenCode has this.
	failed := u.Status != "completed" || details.Metadata.Exit != 0
	t.host.Emit(agent.Event{Type: agent.ToolResult, ID: c.id, Output: cmp.Or(u.text(), string(u.Output)), IsError: failed})
	if !failed {
		for _, write := range c.writes {
			t.host.Emit(write)
		}
	}
	if delete(t.calls, c.id); len(t.calls) == 0 {
		t.host.EndHiddenWork()
	}
}

// describe adds what an update says to its call.
func (t *turn) describe(u *update) *call {
	c := t.calls[u.CallID]
	if c == nil {
		c = &call{id: u.CallID, name: u.Title}
		if c.name == "" || strings.Contains(c.name, " ") { // A sentence, not the tool's name.
			c.name = cmp.Or(u.Kind, "other")
		}
		if len(t.calls) < maxOpenCalls {
			t.calls[c.id] = c
		}
		t.answer.Reset()
		t.host.BeginHiddenWork() // Not every agent says when a pending call starts.
	}
	c.title, c.kind = cmp.Or(u.Title, c.title), cmp.Or(u.Kind, c.kind)
	switch {
	case c.announced:
	case u.Input != nil:
		c.input = bytes.Clone(u.Input)
	case u.Status == "pending": // Kimi Code shows the input as content until it has asked.
		if text := jsontext.Value(u.text()); text.Kind() == '{' && text.IsValid() {
			c.input = text
		}
	}
	if c.writes == nil && (c.kind == "edit" || c.kind == "delete") {
		for _, location := range u.Locations {
			write := t.req.ExpectedWrite(location.Path)
			if c.kind == "delete" {
				write.Change = "delete"
			}
			c.writes = append(c.writes, write)
		}
	}
	return c
}

func (t *turn) announce(c *call) {
	if c.announced {
		return
	}
	if t.meter != nil {
		t.host.Emit(agent.Event{Type: agent.UsageEvent, Usage: new(t.meter.used().Partial())})
	}
	subject := agent.CallSubject(c.input)
	if subject == "" && c.title != c.name {
		subject = c.title
	}
	t.host.Emit(agent.Event{Type: agent.ToolCall, ID: c.id, Name: c.name, Message: subject, Input: []byte(c.input)})
	c.announced, c.input = true, nil
}

// text joins the text in a tool call's content.
func (u *update) text() string {
	var items []struct {
		Content textBlock `json:"content"`
	}
	_ = agent.DecodeLine(u.Content, &items) // There may be none.
	var text strings.Builder
	for _, item := range items {
		text.WriteString(item.Content.Text)
	}
	return text.String()
}
