package claude

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/millrun/millrun/agent"
)

// structuredOutput is the tool through which a structured answer is given. A
// call to it is the answer, not work.
const structuredOutput = "StructuredOutput"

type parser struct {
	host  *agent.Host
	line  line // Reused, since it is large.
	model string

	// messageID is the model's current message, and streamed the last one
	// whose text came as deltas.
	messageID, streamed string
	// subagents holds each subagent's current message.
	subagents map[string]string
	// text is that of the current message. carried is that of the messages
	// before it which were cut off, and which the model was asked to continue.
	text, carried string
	// working: the current message called a tool, so it is no answer.
	working bool
	// answerCalls and edits are open calls, by id; an edit holds its path.
	answerCalls map[string]bool
	edits       map[string]string
	// proposed is the input of the last StructuredOutput call.
	proposed string

	// spent is what result lines reported, and running what messages have
	// shown since; output is the current message's part of that.
	spent   agent.Usage
	running agent.Amount
	output  int64

	errorClass string
	resetAt    time.Time
	background int
	// result is the last result line, unless work has followed it.
	result *outcome
}

func newParser(host *agent.Host) *parser {
	return &parser{host: host, spent: agent.NoUsage(), answerCalls: map[string]bool{}, edits: map[string]string{}, subagents: map[string]string{}}
}

func (p *parser) Done() bool { return p.result != nil && p.background == 0 }

func (p *parser) Line(raw []byte) error {
	l := &p.line
	*l = line{}
	if err := agent.DecodeLine(raw, l); err != nil {
		return err
	}
	switch l.Type {
	case "system":
		return p.system(l)
	case "stream_event":
		p.stream(l)
	case "assistant":
		p.assistant(l)
	case "user":
		p.user(l)
	case "rate_limit_event":
		p.resetAt = time.Time{}
		if l.RateLimit.Status == "rejected" && l.RateLimit.ResetsAt > 0 {
			p.resetAt = time.Unix(l.RateLimit.ResetsAt, 0)
		}
	case "result":
		p.settle(l.outcome)
	case "tool_progress": // A heartbeat, which a stuck tool has too.
	default:
		return agent.ErrUnknownLine
	}
	return nil
}

func (p *parser) system(l *line) error {
	switch l.Subtype {
	case "init":
		p.model, p.result = l.Model, nil
		p.host.Session(l.SessionID)
		for _, server := range l.MCPServers {
			if server.Status == "failed" {
				p.host.Warnf("MCP server %s did not start", server.Name)
			}
		}
	case "api_retry":
		// One retry may follow a refreshed login; the other nine take minutes.
		if l.Error == "authentication_failed" && l.Attempt > 1 {
			return classify(l.Error, "the provider refused claude's credentials")
		}
		p.host.Warnf("retrying a model request (attempt %d): %s", l.Attempt, l.Error)
	case "permission_denied":
		p.host.Warnf("%s was denied: %s", l.ToolName, l.Message.notice)
	case "model_fallback":
		p.host.Warnf("claude fell back to another model")
	case "background_tasks_changed":
		p.background = len(l.Tasks)
	case "thinking_tokens", "compact_boundary", "task_started", "task_progress", "task_updated", "task_notification":
		p.host.Progress()
	case "status", "hook_started", "hook_progress", "hook_response", "ui_invalidate":
	default:
		return agent.ErrUnknownLine
	}
	return nil
}

func (p *parser) stream(l *line) {
	switch event := &l.Event; {
	case l.Parent != "":
		p.host.Progress()
	case event.Type == "message_start":
		p.begin(&event.Message)
		p.streamed = event.Message.ID
	case event.Type == "message_delta":
		p.running.OutputTokens += event.Usage.Output - p.output
		p.output = event.Usage.Output
		p.showUsage()
	case event.Delta.Text != "":
		p.host.Emit(agent.Event{Type: agent.TextDelta, Text: event.Delta.Text})
	case event.Delta.Thinking != "":
		p.host.Emit(agent.Event{Type: agent.ThinkingDelta, Text: event.Delta.Thinking})
	case event.Type == "content_block_delta":
		p.host.Progress()
	}
}

// begin notes a message of the main conversation. Each of its lines repeats it.
func (p *parser) begin(m *messageFields) {
	if m.ID == p.messageID {
		return
	}
	p.messageID, p.model = m.ID, cmp.Or(m.Model, p.model)
	p.text, p.working, p.result = "", false, nil
	p.host.Turn()
	p.output = m.Usage.Output
	p.count(m.Usage)
}

func (p *parser) count(used tokens) {
	p.running.InputTokens += used.Input + used.CacheRead + used.CacheWrite
	p.running.CachedTokens += used.CacheRead
	p.running.OutputTokens += used.Output
}

func (p *parser) assistant(l *line) {
	m := &l.Message.messageFields
	if m.Model == "<synthetic>" { // Claude Code's words, not the model's.
		p.errorClass = l.Error
		return
	}
	main := l.Parent == ""
	if main {
		p.begin(m)
	} else if p.subagents[l.Parent] != m.ID {
		p.subagents[l.Parent] = m.ID
		p.count(m.Usage)
		p.showUsage()
	}
	shown := !main || p.streamed != "" && m.ID == p.streamed
	for i := range m.Content {
		switch b := &m.Content[i]; {
		case b.Type == "tool_use":
			p.call(b)
		case shown:
			p.host.Progress()
		case b.Type == "text":
			p.host.Emit(agent.Event{Type: agent.TextDelta, Text: b.Text})
		case b.Type == "thinking":
			p.host.Emit(agent.Event{Type: agent.ThinkingDelta, Text: b.Thinking})
		}
		if main {
			p.text += m.Content[i].Text
		}
	}
}

func (p *parser) call(b *block) {
	if b.Name == structuredOutput {
		p.answerCalls[b.ID], p.proposed = true, string(b.Input)
		p.host.Progress()
		return
	}
	p.working, p.carried, p.proposed = true, "", ""
	var in toolInput
	_ = agent.DecodeLine(b.Input, &in) // Another tool may use these names otherwise.
	path := cmp.Or(in.FilePath, in.Notebook)
	if slices.Contains([]string{"Write", "Edit", "NotebookEdit"}, b.Name) {
		p.edits[b.ID] = path
	}
	p.host.Emit(agent.Event{
		Type: agent.ToolCall, ID: b.ID, Name: b.Name, Input: []byte(b.Input),
		Message: cmp.Or(in.Command, path, in.Pattern, in.URL, in.Description),
	})
}

func (p *parser) user(l *line) {
	for i := range l.Message.Content {
		switch b := &l.Message.Content[i]; {
		case b.Type == "tool_result":
			p.toolResult(b)
		case l.Synthetic && (strings.Contains(b.Text, "cut off mid-stream") || strings.Contains(b.Text, "Output token limit hit")):
			p.carried, p.text = p.carried+p.text, ""
		default:
			p.carried = ""
		}
	}
}

func (p *parser) toolResult(b *block) {
	output := b.Content.text()
	if p.answerCalls[b.ToolUseID] {
		delete(p.answerCalls, b.ToolUseID)
		if b.IsError {
			p.host.Warnf("%s", output)
		}
		return
	}
	p.host.Emit(agent.Event{Type: agent.ToolResult, ID: b.ToolUseID, Output: output, IsError: b.IsError})
	if path, ok := p.edits[b.ToolUseID]; ok && !b.IsError {
		change := "update"
		if strings.HasPrefix(output, "File created") {
			change = "add"
		}
		p.host.Emit(agent.Event{Type: agent.FileEvent, Path: path, Change: change})
	}
	delete(p.edits, b.ToolUseID)
}

func (p *parser) settle(result outcome) {
	p.result = &result
	if result.Spent == nil && p.running != (agent.Amount{}) {
		p.spent = p.usage()
	}
	for _, m := range result.Spent {
		p.spent = p.spent.Add(agent.TokenUsage(m.Input+m.CacheRead+m.CacheWrite, m.CacheRead, m.Output).WithCost(m.Cost, agent.CostReported))
	}
	p.running = agent.Amount{}
}

// usage is a lower bound, for when no result line has settled it.
func (p *parser) usage() agent.Usage { return p.spent.Add(agent.Usage{AtLeast: p.running}) }

func (p *parser) showUsage() { p.host.Emit(agent.Event{Type: agent.UsageEvent, Usage: new(p.usage())}) }
