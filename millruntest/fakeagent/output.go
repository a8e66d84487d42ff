package main

import (
	"cmp"
	"encoding/json"
	"io"
	"strconv"
	"time"
)

// text emits one assistant message; quoted is a JSON string literal.
func (a *agent) text(quoted string) {
	id := a.nextID()
	a.answer = quoted
	if a.claude {
		a.line(`{"type":"assistant","message":{"id":"msg_`, id, `","role":"assistant","content":[{"type":"text","text":`,
			quoted, `}]},"parent_tool_use_id":null,"session_id":"`+sessionID+`"}`)
		return
	}
	a.line(`{"type":"item.completed","item":{"id":"item_`, id, `","type":"agent_message","text":`, quoted, `}}`)
}

// tool emits one shell command and its output; quoted is a JSON string literal.
func (a *agent) tool(quoted string) {
	id := a.nextID()
	if a.claude {
		a.line(`{"type":"assistant","message":{"role":"assistant","content":[{"type":"tool_use","id":"toolu_`, id,
			`","name":"Bash","input":{"command":"cat notes"}}]},"parent_tool_use_id":null,"session_id":"`+sessionID+`"}`)
		a.line(`{"type":"user","message":{"role":"user","content":[{"type":"tool_result","tool_use_id":"toolu_`, id,
			`","content":`, quoted, `}]},"parent_tool_use_id":null,"session_id":"`+sessionID+`"}`)
		return
	}
	item := `"item":{"id":"item_` + id + `","type":"command_execution","command":"cat notes","aggregated_output":`
	a.line(`{"type":"item.started",`, item, `"","exit_code":null,"status":"in_progress"}}`)
	a.line(`{"type":"item.completed",`, item, quoted, `,"exit_code":0,"status":"completed"}}`)
}

const claudeResultTail = `"duration_ms":1,"duration_api_ms":1,"num_turns":1,"total_cost_usd":0,` +
	`"usage":{"input_tokens":10,"output_tokens":5},"modelUsage":{},` +
	`"model_usage_since_last_result":{"fake":{"inputTokens":10,"outputTokens":5,"costUSD":0}},"permission_denials":[],"session_id":"` + sessionID + `"}`

func (a *agent) succeed() {
	if a.claude {
		a.line(`{"type":"result","subtype":"success","is_error":false,"terminal_reason":"completed","result":`, cmp.Or(a.answer, `""`), `,`+claudeResultTail)
		return
	}
	a.line(`{"type":"turn.completed","usage":{"input_tokens":10,"cached_input_tokens":0,"output_tokens":5}}`)
}

func (a *agent) nextID() string {
	a.items++
	return strconv.Itoa(a.items)
}

// line buffers parts and a newline. A write error is sticky; flush reports it.
func (a *agent) line(parts ...string) {
	for _, part := range parts {
		_, _ = a.out.WriteString(part)
	}
	_ = a.out.WriteByte('\n')
}

func (a *agent) flush() { check(a.out.Flush()) }

// dribble writes byte by byte, pausing after each byte that is not ASCII.
type dribble struct{ w io.Writer }

func (d *dribble) Write(p []byte) (int, error) {
	for i, b := range p {
		if _, err := d.w.Write(p[i : i+1]); err != nil {
			return i, err
		}
		if b >= 0x80 {
			time.Sleep(20 * time.Millisecond)
		}
	}
	return len(p), nil
}

func quote(s string) string { return string(must(json.Marshal(s))) }
