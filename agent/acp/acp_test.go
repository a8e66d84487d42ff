package acp_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/agent/acp"
	"github.com/millrun/millrun/internal/agenttest"
)

func generic(bin string) agent.Adapter { return acp.Adapter{Command: []string{bin, "acp"}} }
func reader(bin string) agent.Adapter  { return readable{generic(bin)} }
func kimi(bin string) agent.Adapter    { return acp.Kimi{Bin: bin} }

func TestRecordings(t *testing.T) {
	t.Parallel()
	const done, said = "All done.", "I will write the file.All done."
	written := []string{"add /repo/w.txt"}
	rows := []agenttest.Recording{
		{Name: "gemini-allow", Text: done, Said: said, Calls: 2, Files: written, Unknown: true},
		{Name: "gemini-cancel", Code: agent.ExecutionFailed, Calls: 1},
		{Name: "gemini-cut-eof", Code: agent.ProviderError, Retryable: true},
		{Name: "opencode-allow", Text: done, Said: said, Model: "mock/m1", Calls: 2, Failed: 1, Files: written, Unknown: true},
		{Name: "opencode-cancel", Code: agent.ExecutionFailed, Calls: 1},
		{Name: "opencode-reject", Adapter: reader, Permission: agent.ReadOnly, Code: agent.OutputInvalid, Calls: 2, Failed: 1, Warning: "was denied"},
		{Name: "kimi-cancel", Code: agent.ExecutionFailed, Calls: 1, Failed: 1},
		{Name: "kimi-cut-then-ok", Text: done, Said: "Half an ansAll done.", Warning: "retrying", Unknown: true},
	}
	for i, row := range rows {
		if strings.HasPrefix(row.Name, "kimi") {
			rows[i].Adapter = kimi
		}
	}
	agenttest.Replay(t, generic, rows)
}

// Parts of a made-up agent's output.
const (
	hello   = `{"id":1,"result":{"protocolVersion":1,"agentInfo":{"name":"Kimi Code CLI","version":"1.9.0"},"agentCapabilities":{"loadSession":true}}}` + "\n"
	options = `"configOptions":[{"id":"m","category":"model","currentValue":"a","options":[{"options":[{"value":"a"},{"value":"b"}]}]},{"id":"fast","currentValue":true}]`
	opened  = `{"id":2,"result":{"sessionId":"s",` + options + `}}` + "\n"
	ask     = `{"id":"q","method":"session/request_permission","params":{"toolCall":{"toolCallId":"c","kind":"execute"},"options":[` +
		`{"optionId":"ever","kind":"allow_always"},{"optionId":"no","kind":"reject_once"},{"optionId":"yes","kind":"allow_once"}]}}` + "\n"
)

func say(text string) string {
	return `{"method":"session/update","params":{"update":{"sessionUpdate":"agent_message_chunk","content":{"text":"` + text + `"}}}}` + "\n"
}

func end(id string) string { return `{"id":` + id + `,"result":{"stopReason":"end_turn"}}` + "\n" }

func TestConversations(t *testing.T) {
	t.Parallel()
	bin := agenttest.Fake(t)
	resume := func(req *agent.Request) { req.Session.ID = "s" }
	for _, tt := range []struct {
		name    string
		adapter func(string) agent.Adapter
		prepare func(*agent.Request)
		output  string
		code    agent.Code
		// sent is a part of what the agent received.
		text, sent string
	}{
		{name: "a writer is allowed, once", output: hello + opened + ask + say("ok") + end("3"), text: "ok", sent: `"optionId":"yes"`},
		{name: "a reader is refused", prepare: func(req *agent.Request) { req.Permission = agent.ReadOnly }, adapter: reader,
			output: hello + opened + ask + say("ok") + end("3"), text: "ok", sent: `"optionId":"no"`},
		{name: "files are not offered", output: hello + opened + `{"id":7,"method":"fs/write_text_file"}` + "\n" + say("ok") + end("3"), text: "ok", sent: `"id":7,"error":{"code":-32601`},
		{name: "replayed history is no answer", prepare: resume, output: hello + say("old") + `{"id":2,"result":null}` + "\n" + say("new") + end("3"), text: "new", sent: "session/load"},
		{name: "an unknown conversation is lost", prepare: resume, output: hello + `{"id":2,"error":{"code":-32603,"message":"no"}}` + "\n", code: agent.SessionLost},
		{name: "a model is chosen", prepare: func(req *agent.Request) { req.Model = "b" },
			output: hello + opened + `{"id":3,"result":{}}` + "\n" + say("ok") + end("4"), text: "ok", sent: `"configId":"m","sessionId":"s","value":"b"`},
		{name: "an unknown model is refused", prepare: func(req *agent.Request) { req.Model = "c" }, output: hello + opened, code: agent.Unsupported},
		{name: "directories are refused", prepare: func(req *agent.Request) { req.AddDirs = []string{req.Dir} }, output: hello, code: agent.Unsupported},
		{name: "a slash starts no command", prepare: func(req *agent.Request) { req.Prompt = "/init" }, output: hello + opened + say("ok") + end("3"), text: "ok", sent: `\n/init"`},
		{name: "a server gets its variables", prepare: func(req *agent.Request) {
			req.Env, req.MCP = append(req.Env, "WORD=hi"), []agent.MCPServer{{Name: "stub", Command: []string{"stub"}, Env: []string{"WORD"}}}
		}, output: hello + opened + say("ok") + end("3"), text: "ok", sent: `{"name":"WORD","value":"hi"}`},
		{name: "noise breaks nothing", output: "starting\n" + hello + opened + `{"method":"_new"}` + "\n" + say("o\xff") + end("3"), text: "o\uFFFD"},
		{name: "a flood of updates is all read", output: hello + opened + strings.Repeat(say("x"), 20_000) + end("3"), text: strings.Repeat("x", 20_000)},
		{name: "a long line is read", output: hello + opened + say(strings.Repeat("x ", 6<<20)) + end("3"), text: strings.Repeat("x ", 6<<20)},
		{name: "an exit in mid-turn is no answer", output: hello + opened + say("half"), code: agent.ExecutionFailed},
		{name: "another protocol is refused", output: `{"id":1,"result":{"protocolVersion":9}}` + "\n", code: agent.Unavailable},
		{name: "the other kimi is refused", adapter: kimi, output: hello + opened + say("ok") + end("3"), code: agent.Unavailable},
		{name: "a kimi without ACP is refused", adapter: kimi, output: "Usage: kimi --print\n", code: agent.Unavailable},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			output, received := filepath.Join(t.TempDir(), "output"), filepath.Join(t.TempDir(), "received")
			if err := os.WriteFile(output, []byte(tt.output), 0o600); err != nil {
				t.Fatal(err)
			}
			req := agenttest.Request(t, "FAKE_REPLAY="+output, "FAKE_RECEIVED="+received)
			req.Sandbox.Writable = []string{filepath.Dir(received)}
			req.Limits.Timeout = time.Minute
			if tt.prepare != nil {
				tt.prepare(req)
			}
			adapter := generic
			if tt.adapter != nil {
				adapter = tt.adapter
			}
			got := agenttest.Run(t.Context(), t, adapter(bin), req)
			got.Want(t, tt.code)
			if got.Text != tt.text {
				t.Errorf("text = %.80q, want %.80q", got.Text, tt.text)
			}
			sent, _ := os.ReadFile(received)
			if !strings.Contains(string(sent), tt.sent) {
				t.Errorf("the agent received %s\nwant %s in it", sent, tt.sent)
			}
			if (tt.code == agent.Unsupported || tt.code == agent.Unavailable) && strings.Contains(string(sent), "session/prompt") {
				t.Error("the prompt was sent before the refusal")
			}
		})
	}
}

// readable admits a reader even on a system that has no write boundary.
type readable struct{ agent.Adapter }

func (readable) Capabilities() agent.Capabilities { return agent.Capabilities{ReadOnly: true} }
