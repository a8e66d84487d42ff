package codex

import (
	"cmp"
	"encoding/json/jsontext"
	"strings"
	"time"

	"github.com/millrun/millrun/agent"
)

// line is the union of the records that Codex prints.
type line struct {
	Type     string  `json:"type"`
	Item     item    `json:"item"`
	ThreadID string  `json:"thread_id"`
	Message  string  `json:"message"`
	Error    problem `json:"error"`
	Usage    tokens  `json:"usage"`
}

type problem struct {
	Message string `json:"message"`
}

type item struct {
	ID      string `json:"id"`
	Type    string `json:"type"`
	Text    string `json:"text"`
	Phase   string `json:"phase"`
	Status  string `json:"status"`
	Message string `json:"message"`
	Command string `json:"command"`
	Output  string `json:"aggregated_output"`
	Query   string `json:"query"`
	Changes []struct {
		Path string `json:"path"`
		Kind string `json:"kind"`
	} `json:"changes"`
	Server    string         `json:"server"`
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments"`
	Error     problem        `json:"error"`
	Result    struct {
		Content []struct {
			Text string `json:"text"`
		} `json:"content"`
	} `json:"result"`
}

type parser struct {
	req     *agent.Request
	host    *agent.Host
	resumed agent.Session
	line    line // Reused, since it is large.

	open   map[string]bool // Tool calls, by id.
	answer string
	// answered: no tool call has followed the answer.
	answered bool
	// sandboxFailure is why a command could not start; toolWorked says that
	// another one did.
	sandboxFailure string
	toolWorked     bool

	done      bool
	failure   *agent.Error
	lastError string
	total     tokens
	log       rollout
}

func newParser(req *agent.Request, home string, host *agent.Host) *parser {
	resumed := req.Session
	if resumed.ID == "" {
		resumed.Total = new(agent.TokenUsage(0, 0, 0))
	}
	// After a crash the caller's total is stale or missing, and the log's is not.
	if before := (&rollout{home: home, thread: resumed.ID}).total(); before.Input > 0 {
		resumed.Total = new(agent.TokenUsage(before.Input, before.Cached, before.Output))
	}
	return &parser{req: req, host: host, resumed: resumed, open: map[string]bool{}, log: rollout{home: home}}
}

func (p *parser) Done() bool { return p.done }

func (p *parser) Line(raw []byte) error {
	l := &p.line
	*l = line{}
	if err := agent.DecodeLine(raw, l); err != nil {
		return err
	}
	switch l.Type {
	case "item.completed":
		return p.completed(&l.Item)
	case "item.started", "item.updated":
		p.call(&l.Item)
		p.host.Progress()
	case "thread.started":
		// Given a name that it does not know, Codex silently starts afresh.
		if p.resumed.ID != "" && l.ThreadID != p.resumed.ID {
			return agent.Explain(agent.SessionLost, "codex has no conversation "+p.resumed.ID)
		}
		p.log.thread = l.ThreadID
		p.host.Session(l.ThreadID)
	case "turn.started":
	case "error":
		if failure := classify(l.Message, time.Now()); failure.Code == agent.AuthMissing {
			return failure
		}
		p.lastError = l.Message
		p.host.Warnf("%s", l.Message)
	case "turn.completed":
		p.done, p.total = true, l.Usage
	case "turn.failed":
		p.done, p.failure = true, classify(cmp.Or(l.Error.Message, p.lastError), time.Now())
	default:
		return agent.ErrUnknownLine
	}
	return nil
}

func (p *parser) completed(it *item) error {
	switch it.Type {
	case "agent_message":
		if it.Phase != "commentary" {
			p.answer, p.answered = it.Text, true
		}
		p.host.Emit(agent.Event{Type: agent.TextDelta, Text: it.Text})
	case "reasoning":
		p.host.Emit(agent.Event{Type: agent.ThinkingDelta, Text: it.Text})
	case "error":
		p.host.Warnf("%s", it.Message)
	case "todo_list":
		p.host.Progress()
	default:
		if !p.call(it) {
			return agent.ErrUnknownLine
		}
		p.callEnded(it)
	}
	return nil
}

// call reports a tool call once, and says whether the item is one.
func (p *parser) call(it *item) bool {
	if p.open[it.ID] {
		return true
	}
	event := agent.Event{Type: agent.ToolCall, ID: it.ID}
	switch it.Type {
	case "command_execution":
		event.Name, event.Message, event.Input = "shell", bareCommand(it.Command), []byte(`{"command":`+quote(it.Command)+`}`)
	case "file_change":
		var paths, shown []string
		for _, change := range it.Changes {
			paths, shown = append(paths, change.Path), append(shown, p.req.Relative(change.Path))
		}
		event.Name, event.Message, event.Input = "apply_patch", strings.Join(shown, ", "), []byte(`{"paths":`+quoteAll(paths)+`}`)
	case "mcp_tool_call":
		event.Name, event.Input = "mcp__"+it.Server+"__"+it.Tool, []byte(it.Arguments)
	case "web_search":
		event.Name, event.Message = it.Type, it.Query
	case "collab_tool_call":
		event.Name = it.Tool
	default:
		return false
	}
	p.open[it.ID], p.answered = true, false
	if used := p.log.total().since(p.resumed.Total); used.InputTokens != nil {
		p.host.Emit(agent.Event{Type: agent.UsageEvent, Usage: new(used.Partial())})
	}
	p.host.Emit(event)
	return true
}

func (p *parser) callEnded(it *item) {
	delete(p.open, it.ID)
	failed := it.Status == "failed" || it.Status == "declined"
	parts := []string{it.Output + it.Error.Message}
	for _, content := range it.Result.Content {
		parts = append(parts, content.Text)
	}
	output := strings.Join(parts, "")
	p.host.Emit(agent.Event{Type: agent.ToolResult, ID: it.ID, Output: output, IsError: failed})
	if failed {
		if strings.HasPrefix(output, "bwrap: ") {
			p.sandboxFailure = strings.TrimSpace(output)
		}
		return
	}
	p.toolWorked = true
	for _, change := range it.Changes {
		p.host.Emit(agent.Event{Type: agent.FileEvent, Path: change.Path, Change: change.Kind})
	}
}
