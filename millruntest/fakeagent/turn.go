package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

// run plays one turn: prompt, opening events, body, terminal event.
func (a *agent) run() {
	recordPID("agent")
	if a.fault("ignore-term") {
		signal.Ignore(syscall.SIGTERM)
	}
	var prompt string
	if !a.fault("no-stdin") {
		prompt = a.readPrompt()
	}
	a.line(a.pick(
		`{"type":"thread.started","thread_id":"`+sessionID+`"}`+"\n"+`{"type":"turn.started"}`,
		`{"type":"system","subtype":"init","session_id":"`+sessionID+`","model":"fake","tools":[],"mcp_servers":[]}`))
	a.flush()

	// A planner run prints the task graph and never misbehaves.
	if plan := os.Getenv("FAKE_PLAN"); plan != "" && strings.Contains(prompt, "You are the planner") {
		a.text(quote(string(must(os.ReadFile(plan)))))
		a.succeed()
		return
	}

	a.body()
	a.misbehave()
	switch {
	case a.fault("no-terminal"):
	case a.fault("error-result"):
		a.line(a.pick(
			`{"type":"turn.failed","error":{"message":"fake failure"}}`,
			`{"type":"result","subtype":"error_during_execution","is_error":true,"errors":["fake failure"],`+claudeResultTail))
	default:
		a.succeed()
	}
}

// readPrompt reads stdin to EOF or, with stream-json input, up to the first
// user message, acknowledging the control requests that an SDK sends first.
func (a *agent) readPrompt() string {
	if !a.jsonInput {
		return string(must(io.ReadAll(os.Stdin)))
	}
	for dec := json.NewDecoder(os.Stdin); ; {
		var msg struct {
			Type      string          `json:"type"`
			RequestID string          `json:"request_id"`
			Message   json.RawMessage `json:"message"`
		}
		if dec.Decode(&msg) != nil || msg.Type == "user" {
			return string(msg.Message)
		}
		if msg.Type == "control_request" {
			a.line(`{"type":"control_response","response":{"subtype":"success","request_id":`,
				quote(msg.RequestID), `,"response":{"commands":[],"models":[]}}}`)
			a.flush()
		}
	}
}

// body emits the well-behaved part of the turn and makes the optional edit.
func (a *agent) body() {
	text := os.Getenv("FAKE_TEXT")
	if text == "" {
		text = envString("FAKE_FILL", "the quick brown fox jumps over the lazy dog ")
		size := envInt("FAKE_SIZE", 220)
		text = strings.ToValidUTF8(strings.Repeat(text, size/len(text)+1)[:size], "")
	}
	quoted, pace := quote(text), envMillis("FAKE_PACE_MS", 0)
	for range envInt("FAKE_EVENTS", 1) {
		a.text(quoted)
		if pace > 0 {
			a.flush()
			time.Sleep(pace)
		}
	}
	if output := os.Getenv("FAKE_TOOL_OUTPUT"); output != "" {
		a.tool(quote(output))
	}
	if path := os.Getenv("FAKE_EDIT"); path != "" {
		// Read, think, write back: overlapping agents lose each other's edits.
		old, _ := os.ReadFile(path) // A missing file counts as empty.
		time.Sleep(envMillis("FAKE_EDIT_MS", 300))
		check(os.WriteFile(path, fmt.Appendf(old, "edit by %d\n", os.Getpid()), 0o600))
	}
}

// misbehave performs the faults that happen in the middle of a turn.
func (a *agent) misbehave() {
	if a.fault("bad-utf8") {
		a.text("\"before \xff\xfe\xc3 after\"")
	}
	if a.fault("garbage") {
		a.line("this line is not JSON")
	}
	a.flush()
	if a.fault("split-utf8") {
		// Pause inside each multibyte character so that it spans two reads.
		a.out.Reset(&dribble{os.Stdout})
		a.text(`"héllo 世界 🙂"`)
		a.flush()
		a.out.Reset(os.Stdout)
	}
	if a.fault("stderr-flood") {
		block := []byte(strings.Repeat(strings.Repeat("noise ", 10)+"...\n", 1<<14)) // 1 MiB
		for range envInt("FAKE_STDERR_MB", 256) {
			must(os.Stderr.Write(block))
		}
	}
	if a.fault("setsid-child") || a.fault("hold-stdout") {
		child := exec.CommandContext(context.Background(), must(os.Executable()), "linger")
		if a.fault("setsid-child") {
			child.SysProcAttr = detached()
		}
		if a.fault("hold-stdout") {
			child.Stdout = os.Stdout
		}
		check(child.Start())
	}
	if a.fault("hang") {
		linger()
	}
}

// linger sleeps for a bounded time, so a leaked process ends by itself.
func linger() { time.Sleep(envMillis("FAKE_LINGER_MS", 30_000)) }
