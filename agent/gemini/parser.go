package gemini

import (
	"encoding/json/jsontext"
	"strings"
	"time"

	"github.com/millrun/millrun/agent"
)

// line is the union of the records that Gemini CLI prints.
type line struct {
	Type       string         `json:"type"`
	SessionID  string         `json:"session_id"`
	Model      string         `json:"model"`
	Role       string         `json:"role"`
	Content    string         `json:"content"`
	ToolID     string         `json:"tool_id"`
	ToolName   string         `json:"tool_name"`
	Parameters jsontext.Value `json:"parameters"`
	Status     string         `json:"status"`
	Output     string         `json:"output"`
	Severity   string         `json:"severity"`
	Message    string         `json:"message"`
	Error      struct {
		Type    string `json:"type"`
		Message string `json:"message"`
	} `json:"error"`
	Stats struct {
		tokens
		Models map[string]tokens `json:"models"`
	} `json:"stats"`
}

type parser struct {
	req  *agent.Request
	host *agent.Host
	chat chatLog

	model  string
	answer agent.Answer
	writes map[string]agent.Event // What each open call changes if it succeeds.
	// failure comes from a record before the result, which may still say success.
	failure *agent.Error
	result  *line
}

func newParser(req *agent.Request, state string, host *agent.Host) *parser {
	return &parser{req: req, host: host, chat: chatLog{state: state, since: time.Now()}, writes: map[string]agent.Event{}}
}

func (p *parser) Done() bool { return p.result != nil }

func (p *parser) Line(raw []byte) error {
	var l line
	if err := agent.DecodeLine(raw, &l); err != nil {
		return err
	}
	switch l.Type {
	case "init":
		// It takes "latest" or a number for whichever conversation that is now.
		if resumed := p.req.Session.ID; resumed != "" && resumed != l.SessionID {
			return agent.Explain(agent.SessionLost, "gemini has no conversation "+resumed)
		}
		p.model, p.chat.session = l.Model, l.SessionID
		p.host.Session(l.SessionID)
	case "message":
		if l.Role == "assistant" {
			p.answer.Add(l.Content)
			p.host.Emit(agent.Event{Type: agent.TextDelta, Text: l.Content})
		}
	case "tool_use":
		p.call(&l)
	case "tool_result":
		return p.callEnded(&l)
	case "error":
		p.notice(&l)
	case "result":
		p.result = new(l)
	default:
		return agent.ErrUnknownLine
	}
	return nil
}

func (p *parser) call(l *line) {
	p.answer.Reset()
	subject := agent.CallSubject(l.Parameters)
	switch l.ToolName {
	case "write_file":
		p.writes[l.ToolID] = p.req.ExpectedWrite(subject)
	case "replace":
		p.writes[l.ToolID] = agent.Event{Type: agent.FileEvent, Path: p.req.ExpectedWrite(subject).Path, Change: "update"}
	}
	p.host.Emit(agent.Event{Type: agent.UsageEvent, Usage: new(p.chat.used())})
	p.host.Emit(agent.Event{Type: agent.ToolCall, ID: l.ToolID, Name: l.ToolName, Message: subject, Input: []byte(l.Parameters)})
}

func (p *parser) callEnded(l *line) error {
	p.answer.Reset()
	write, writes := p.writes[l.ToolID]
	delete(p.writes, l.ToolID)
	if l.Status != "success" {
		p.host.Emit(agent.Event{Type: agent.ToolResult, ID: l.ToolID, Output: l.Error.Message, IsError: true})
		if l.Error.Type == "tool_not_registered" || l.Error.Type == "policy_violation" {
			p.host.Warnf("a tool was denied: %s", l.Error.Message)
		}
		return nil
	}
	p.host.Emit(agent.Event{Type: agent.ToolResult, ID: l.ToolID, Output: l.Output})
	if !writes {
		return nil
	}
	p.host.Emit(write)
	if p.req.Permission == agent.ReadOnly {
		return agent.Errorf(agent.ExecutionFailed, "gemini wrote %s although it was held to reading", write.Path).
			WithHint("System-wide policies replace the one that it is given. Remove them, or choose another agent.")
	}
	return nil
}

func (p *parser) notice(l *line) {
	switch {
	case strings.HasPrefix(l.Message, "Loop detected"):
		p.failure = agent.Errorf(agent.ExecutionFailed, "gemini stopped because the model kept repeating itself").WithHint("Try again, or choose another model.")
	case l.Severity == "error":
		p.failure = agent.ExplainResponse(0, l.Message)
	default:
		p.host.Warnf("%s", l.Message)
	}
}
