package opencode

import (
	"cmp"
	"encoding/json/jsontext"
	"strings"

	"github.com/millrun/millrun/agent"
)

// maxCutReplies ends a loop that OpenCode would keep up for ever.
const maxCutReplies = 3

// line is the union of the records that OpenCode prints.
type line struct {
	Type      string  `json:"type"`
	SessionID string  `json:"sessionID"`
	Part      part    `json:"part"`
	Error     problem `json:"error"`
}

type part struct {
	Text   string `json:"text"`
	Tool   string `json:"tool"`
	CallID string `json:"callID"`
	State  struct {
		Status   string         `json:"status"`
		Input    jsontext.Value `json:"input"`
		Output   string         `json:"output"`
		Error    string         `json:"error"`
		Metadata jsontext.Value `json:"metadata"`
	} `json:"state"`
	Reason string  `json:"reason"`
	Cost   float64 `json:"cost"`
	Tokens struct {
		Input     int64 `json:"input"`
		Output    int64 `json:"output"`
		Reasoning int64 `json:"reasoning"`
		Cache     struct {
			Read  int64 `json:"read"`
			Write int64 `json:"write"`
		} `json:"cache"`
	} `json:"tokens"`
}

type parser struct {
	logWatcher

	answer agent.Answer
	inStep bool
	// reason is why the last step ended, until another starts.
	reason     string
	cutReplies int
	used       agent.Usage
	failure    *agent.Error
}

func newParser(req *agent.Request, host *agent.Host) *parser {
	return &parser{req: req, host: host, used: agent.NoUsage()}
}

// Done is never true: there is no closing record, and a step that ends with
// "stop" may be followed by a compaction.
func (p *parser) Done() bool { return false }

func (p *parser) Line(raw []byte) error {
	var l line
	if err := agent.DecodeLine(raw, &l); err != nil {
		return err
	}
	p.host.Session(l.SessionID)
	switch l.Type {
	case "step_start":
		if p.inStep {
			p.host.Warnf("the reply broke off; retrying")
		}
		p.answer.Reset()
		p.inStep, p.reason, p.failure = true, "", nil
		p.host.Progress()
		p.host.BeginHiddenWork() // A tool is reported only once it has ended.
	case "text":
		p.answer.Add(l.Part.Text)
		p.host.Emit(agent.Event{Type: agent.TextDelta, Text: l.Part.Text})
	case "reasoning":
		p.host.Emit(agent.Event{Type: agent.ThinkingDelta, Text: l.Part.Text})
	case "tool_use":
		p.tool(&l.Part)
	case "step_finish":
		return p.stepEnded(&l.Part)
	case "error":
		p.failure = l.Error.explain()
	default:
		return agent.ErrUnknownLine
	}
	return nil
}

func (p *parser) tool(call *part) {
	state := &call.State
	var details struct {
		Exit   int   `json:"exit"`
		Exists *bool `json:"exists"`
		Files  []struct {
			Path string `json:"filePath"`
			Type string `json:"type"`
		} `json:"files"`
	}
	_ = agent.DecodeLine(state.Metadata, &details) // Each tool has its own.
	subject, failed := agent.CallSubject(state.Input), state.Status != "completed"
	p.host.Emit(agent.Event{Type: agent.ToolCall, ID: call.CallID, Name: p.toolName(call.Tool), Message: subject, Input: []byte(state.Input)})
	p.host.Emit(agent.Event{Type: agent.ToolResult, ID: call.CallID, Output: cmp.Or(state.Error, state.Output), IsError: failed || details.Exit != 0})
	switch {
	case failed && (strings.HasPrefix(state.Error, "The user ") || strings.HasPrefix(state.Error, "Model tried to call unavailable tool")):
		p.host.Warnf("%s was denied: %s", call.Tool, state.Error)
	case failed:
	case call.Tool == "task":
		p.used = p.used.Partial() // A subagent's requests are not reported.
	case call.Tool == "write" && details.Exists != nil && !*details.Exists:
		p.host.Emit(agent.Event{Type: agent.FileEvent, Path: subject, Change: "add"})
	case call.Tool == "write" || call.Tool == "edit":
		p.host.Emit(agent.Event{Type: agent.FileEvent, Path: subject, Change: "update"})
	case call.Tool == "apply_patch":
		for _, file := range details.Files {
			p.host.Emit(agent.Event{Type: agent.FileEvent, Path: file.Path, Change: strings.Replace(file.Type, "move", "update", 1)})
		}
	}
}

// toolName spells an MCP tool as the other agents do.
func (p *parser) toolName(tool string) string {
	for _, server := range p.req.MCP {
		if name, ok := strings.CutPrefix(tool, server.Name+"_"); ok {
			return "mcp__" + server.Name + "__" + name
		}
	}
	return tool
}

func (p *parser) stepEnded(step *part) error {
	p.inStep, p.reason = false, step.Reason
	p.host.EndHiddenWork()
	p.used = p.used.Add(step.usage())
	p.host.Emit(agent.Event{Type: agent.UsageEvent, Usage: new(p.used)})
	if step.Reason == "unknown" {
		if p.cutReplies++; p.cutReplies == maxCutReplies {
			return agent.Explain(agent.ProviderError, "the model's replies keep ending before they are complete")
		}
	} else {
		p.cutReplies = 0
		p.failures.Store(0)
	}
	if step.Reason == "tool-calls" || step.Reason == "unknown" {
		p.host.Turn()
	}
	return nil
}

// usage takes zeros for unknown: OpenCode counts them for a server that sends
// no usage, and for a model whose price it does not know.
func (step *part) usage() agent.Usage {
	t := step.Tokens
	input := t.Input + t.Cache.Read + t.Cache.Write
	if input == 0 {
		return agent.UnknownUsage()
	}
	used := agent.TokenUsage(input, t.Cache.Read, t.Output+t.Reasoning)
	if step.Cost > 0 {
		return used.WithCost(step.Cost, agent.CostReported)
	}
	return used
}
