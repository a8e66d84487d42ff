package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const sessionID = "00000000-0000-4000-8000-000000000001"

func main() {
	args := os.Args[1:]
	a := &agent{
		claude:    strings.Contains(filepath.Base(os.Args[0]), "claude") || slices.Contains(args, "stream-json"),
		jsonInput: slices.Contains(args, "--input-format"),
		out:       bufio.NewWriterSize(os.Stdout, 64<<10),
		faults:    strings.Split(os.Getenv("FAKE_FAULT"), ","),
	}
	if slices.Equal(args, []string{"linger"}) { // We are the grandchild.
		recordPID("grandchild")
		linger()
		return
	}
	if path := os.Getenv("FAKE_ARGS"); path != "" {
		check(os.WriteFile(path, []byte(strings.Join(args, "\n")), 0o600))
	}
	if path := os.Getenv("FAKE_REPLAY"); path != "" {
		if slices.Contains(args, "acp") {
			a.replayACP(path)
		}
		a.replay(path)
	}
	if reply, ok := a.probe(args); ok {
		fmt.Println(reply)
		return
	}
	a.run()
	a.exit()
}

func (a *agent) exit() {
	a.flush()
	if a.fault("no-exit") {
		linger()
	}
	record("FAKE_CPU", fmt.Sprint(int64(cpuUsed())))
	os.Exit(envInt("FAKE_EXIT", 0))
}

// replay prints a recording of a real agent, and exits.
func (a *agent) replay(path string) {
	a.readPrompt()
	must(io.Copy(a.out, must(os.Open(path))))
	if stderr, err := os.ReadFile(strings.TrimSuffix(path, ".jsonl") + ".stderr"); err == nil {
		must(os.Stderr.Write(stderr))
	}
	a.exit()
}

// agent writes one turn in either the Codex or the Claude dialect.
type agent struct {
	claude    bool
	jsonInput bool
	out       *bufio.Writer
	faults    []string
	answer    string // The last message, as a JSON string literal.
	items     int    // Items emitted so far; the source of ids.
}

func (a *agent) fault(name string) bool { return slices.Contains(a.faults, name) }

// pick returns the variant that belongs to the agent's dialect.
func (a *agent) pick(codex, claude string) string {
	if a.claude {
		return claude
	}
	return codex
}

// probe answers the commands that runtimes use to detect an installed agent.
func (a *agent) probe(args []string) (reply string, ok bool) {
	switch line := strings.Join(args, " "); {
	case line == "--version" || line == "-V" || line == "-v":
		return a.pick("codex-cli 0.0.0-fake", "0.0.0-fake (Claude Code)"), true
	case slices.Contains(args, "--help") || slices.Contains(args, "-h"):
		return a.pick(
			"Usage: codex exec [--json] [--sandbox MODE] [-C DIR] [--add-dir DIR] [--model ID]",
			"Usage: claude -p [--input-format F] [--output-format F] [--include-partial-messages] [--add-dir DIR]"), true
	case strings.HasPrefix(line, "auth status"):
		return `{"loggedIn":true,"authMethod":"fake"}`, true
	case strings.HasPrefix(line, "sandbox "):
		return "", true
	case line == "login status":
		return "Logged in (fake)", true
	case line == "debug models":
		return `{"models":[{"slug":"fake","display_name":"Fake"}]}`, true
	}
	return "", false
}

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

// linger sleeps for a bounded time, so a leaked process ends by itself.
func linger() { time.Sleep(envMillis("FAKE_LINGER_MS", 30_000)) }

// recordPID appends "role pid" to FAKE_PIDS so that a test can find survivors.
func recordPID(role string) { record("FAKE_PIDS", fmt.Sprint(role, " ", os.Getpid())) }

// record appends a line to the file that a variable names, if it names one.
func record(variable, line string) {
	if path := os.Getenv(variable); path != "" {
		f := must(os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600))
		must(fmt.Fprintln(f, line))
		check(f.Close())
	}
}

func quote(s string) string { return string(must(json.Marshal(s))) }

func envString(name, fallback string) string {
	if v := os.Getenv(name); v != "" {
		return v
	}
	return fallback
}

func envInt(name string, fallback int) int {
	return must(strconv.Atoi(envString(name, strconv.Itoa(fallback))))
}

func envMillis(name string, fallback int) time.Duration {
	return time.Duration(envInt(name, fallback)) * time.Millisecond
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "fakeagent:", err)
		os.Exit(70)
	}
}
