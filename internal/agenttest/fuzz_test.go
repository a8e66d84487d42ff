package agenttest_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/agent/acp"
	"github.com/millrun/millrun/agent/claude"
	"github.com/millrun/millrun/agent/codex"
	"github.com/millrun/millrun/agent/gemini"
	"github.com/millrun/millrun/agent/openai"
	"github.com/millrun/millrun/agent/opencode"
	"github.com/millrun/millrun/internal/agenttest"
)

// secret takes the place of each @ in a stream, so that one byte can put it anywhere.
const secret = "made-up-value-8412"

// program stands for an agent's, which a replay finds but never starts.
func program(f *testing.F) string {
	f.Helper()
	path, err := os.Executable()
	agenttest.Must(f, err)
	return path
}

func FuzzClaude(f *testing.F)   { fuzzStream(f, "claude", claude.Adapter{Bin: program(f)}) }
func FuzzCodex(f *testing.F)    { fuzzStream(f, "codex", codex.Adapter{Bin: program(f)}) }
func FuzzGemini(f *testing.F)   { fuzzStream(f, "gemini", gemini.Adapter{Bin: program(f)}) }
func FuzzOpenCode(f *testing.F) { fuzzStream(f, "opencode", opencode.Adapter{Bin: program(f)}) }
func FuzzACP(f *testing.F)      { fuzzStream(f, "acp", acp.Adapter{Command: []string{program(f)}}) }
func FuzzKimi(f *testing.F)     { fuzzStream(f, "acp", acp.Kimi{Bin: program(f)}) }

func fuzzStream(f *testing.F, kind string, adapter agent.Adapter) {
	f.Helper()
	names, err := filepath.Glob(filepath.Join("..", "..", "agent", kind, "testdata", "recordings", "*.jsonl"))
	if err != nil || len(names) == 0 {
		f.Fatalf("no recordings of %s: %v", kind, err)
	}
	// Secrets, broken text and impossible numbers, in the fields of a stream that is otherwise sound.
	spoil := strings.NewReplacer(`odel":"`, `odel":"@`+"\xff", `d":"`, `d":"@`, `e":"A`, `e":"@A`, `text":"`, `text":"@\ud800`, `tokens":`, `tokens":-`, `put":`, `put":-`, `usd":`, `usd":-`,
		`"resetsAt":`, `"resetsAt":999`)
	for _, name := range names {
		recording, err := os.ReadFile(name)
		agenttest.Must(f, err)
		f.Add(string(recording))
		f.Add(spoil.Replace(string(recording)))
	}
	req := agenttest.Request(f, "SERVICE_TOKEN="+secret)
	f.Fuzz(func(t *testing.T, stream string) {
		stream = strings.ReplaceAll(stream, "@", secret)
		wantFit(t, agenttest.Run(t.Context(), t, agent.Replayed(adapter, []byte(stream), 0), req), len(stream))
	})
}

func FuzzOpenAI(f *testing.F) {
	const stop = "data: " + `{"choices":[{"delta":{"content":"Done."},"finish_reason":"stop"}]}` + "\n\n"
	for _, chunk := range []string{
		`{"model":"@","choices":[{"delta":{"content":"<think>@</think>a@","reasoning":"b"}}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"@","function":{"name":"read","arguments":"{\"path\":\"@\"}"}}]}}]}`,
		`{"choices":[{"delta":{"content":"<tool_call>{\"name\":\"search\",\"arguments\":{\"pattern\":\"@\"}}</tool_call>"},"finish_reason":"stop"}]}` + "\n\ndata: [DONE]",
		`{"usage":{"prompt_tokens":5,"completion_tokens":-2,"total_tokens":0,"prompt_tokens_details":{"cached_tokens":-1}}}`,
		`{"error":{"message":"@"}}`,
	} {
		f.Add("data: " + chunk + "\n\n" + stop)
	}
	var first atomic.Pointer[string]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, *first.Swap(new(stop)))
	}))
	f.Cleanup(server.Close)
	req := agenttest.Request(f, "SERVICE_TOKEN="+secret)
	req.Permission = agent.ReadOnly // The stream chooses the tools that run.
	f.Fuzz(func(t *testing.T, stream string) {
		stream = strings.ReplaceAll(stream, "@", secret)
		first.Store(&stream)
		wantFit(t, agenttest.Run(t.Context(), t, openai.Adapter{BaseURL: server.URL, Model: "m"}, req), len(stream))
	})
}

// wantFit checks what must hold whatever an agent prints.
func wantFit(t *testing.T, got *agenttest.Outcome, streamBytes int) {
	t.Helper()
	if strings.HasPrefix(got.Failure.Message, "the adapter panicked") {
		t.Fatalf("%v", &got.Failure)
	}
	encoded, err := json.Marshal(got)
	agenttest.Must(t, err)
	if before, _, leaked := strings.Cut(string(encoded), secret); leaked {
		t.Errorf("the secret is in the outcome, after %s", before[max(len(before)-200, 0):])
	}
	if strings.Contains(got.Said(), secret) {
		t.Errorf("the secret is in the joined deltas: %q", got.Said())
	}
	if len(encoded) > 100*streamBytes+16<<10 {
		t.Errorf("a stream of %d bytes gave an outcome of %d", streamBytes, len(encoded))
	}
	texts := []string{got.Text, got.Model, got.Session.ID, got.Failure.Message, got.Failure.Hint}
	for _, event := range got.Events {
		texts = append(texts, event.Text, event.Message, event.Output, event.Path, event.Name, event.ID, string(event.Input))
	}
	for _, text := range texts {
		if !utf8.ValidString(text) {
			t.Errorf("%q is not UTF-8", text)
		}
	}
	if used := got.Usage.Known(); used.InputTokens < 0 || used.CachedTokens < 0 || used.OutputTokens < 0 || used.CostUSD < 0 {
		t.Errorf("usage is %+v, which would give a budget back", used)
	}
}
