package openai

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrun/millrun/agent"
	mt "github.com/millrun/millrun/millruntest"
)

const stop = `{"choices":[{"delta":{},"finish_reason":"stop"}]}`

func stream(chunks ...string) string {
	return "data: " + strings.Join(append(chunks, "[DONE]"), "\n\ndata: ") + "\n\n"
}

func delta(fields string) string { return `{"choices":[{"delta":{` + fields + `}}]}` }

// serving answers the first request with body, and later ones with "done".
func serving(t *testing.T, status int, body string) *rig {
	t.Helper()
	first := make(chan struct{}, 1)
	first <- struct{}{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		select {
		case <-first:
			w.Header().Set("Retry-After", "120")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		default:
			_, _ = io.WriteString(w, stream(delta(`"content":"done"`), stop))
		}
	}))
	t.Cleanup(server.Close)
	return newRig(t, server.URL)
}

func TestFailures(t *testing.T) {
	t.Parallel()
	partial := delta(`"content":"half"`)
	finish := func(reason string) string { return stream(partial, strings.Replace(stop, "stop", reason, 1)) }
	for _, tt := range []struct {
		name      string
		status    int
		body      string
		code      agent.Code
		retryable bool
		says      string
	}{
		{"bad key", 401, `{"error":{"message":"Wrong key ` + testKey + `"}}`, agent.AuthMissing, false, "Wrong key [redacted]"},
		{"rate limit", 429, `{"error":{"message":"slow down"}}`, agent.RateLimited, true, "slow down"},
		{"quota", 429, `{"error":{"message":"spent","code":"insufficient_quota"}}`, agent.QuotaExhausted, false, "spent"},
		{"gateway", 502, `<html>Bad gateway</html>`, agent.ProviderError, true, "502"},
		{"unknown model", 404, `{"error":"model 'small' not found"}`, agent.ProviderError, false, ": model 'small' not found"},
		{"OpenAI overflow", 400, `{"error":{"message":"Too long.","code":"context_length_exceeded"}}`, agent.ContextOverflow, false, "Too long"},
		{"llama.cpp overflow", 400, `{"error":{"code":400,"message":"request (9 tokens) exceeds the available context size"}}`, agent.ContextOverflow, false, "9 tokens"},
		{"vLLM overflow", 400, `{"object":"error","message":"This model's maximum context length is 8 tokens.","code":400}`, agent.ContextOverflow, false, "8 tokens"},
		{"Ollama overflow", 500, `{"error":"the input length exceeds the context length"}`, agent.ContextOverflow, false, "input length"},
		{"error in the stream", 200, ": ping\n\n" + stream(partial, `{"error":{"code":429,"message":"busy"}}`), agent.RateLimited, true, "busy"},
		{"error beside choices", 200, stream(`{"choices":[],"error":{"message":"upstream died"}}`), agent.ProviderError, true, "upstream died"},
		{"error field", 200, "error: {\"code\":400,\"message\":\"exceeds the context size\"}\n\ndata: [DONE]\n\n", agent.ContextOverflow, false, "context size"},
		{"no finish reason", 200, stream(partial), agent.ProviderError, true, "before it was finished"},
		{"not a stream", 200, "<html></html>", agent.ProviderError, false, "/v1"},
		{"length", 200, finish("length"), agent.OutputInvalid, false, "cut off"},
		{"content filter", 200, finish("content_filter"), agent.ProviderError, false, "filter"},
		{"only thinking", 200, stream(delta(`"content":"<think>hm"`), stop), agent.OutputInvalid, false, "without an answer"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			_, err := serving(t, tt.status, tt.body).run(t.Context())
			got, ok := errors.AsType[*agent.Error](err)
			if !ok || got.Code != tt.code || got.Retryable != tt.retryable || !strings.Contains(got.Error(), tt.says) {
				t.Fatalf("got %#v; want %s, retryable %v, saying %q", err, tt.code, tt.retryable, tt.says)
			}
			if tt.status == 429 && time.Until(got.ResetAt) < time.Minute {
				t.Errorf("ResetAt = %v, want two minutes from now", got.ResetAt)
			}
		})
	}
}

func TestBrokenConnections(t *testing.T) {
	t.Parallel()
	cut := scripted(t, mt.Script(mt.ReadFile("f"), mt.Cut("half")))
	result, err := cut.run(t.Context())
	if !errors.Is(err, agent.ProviderError) || result.Text != "" || result.Usage.InputTokens != nil || result.Usage.AtLeast.InputTokens != 1100 {
		t.Errorf("cut stream: %+v, %v", result, err)
	}

	silent := scripted(t, mt.Script(mt.Hang()))
	silent.req.Limits.Idle = 50 * time.Millisecond
	if _, err := silent.run(t.Context()); !errors.Is(err, agent.Stalled) {
		t.Errorf("silent server: %v", err)
	}

	closed := httptest.NewServer(nil)
	closed.Close()
	_, err = newRig(t, closed.URL).run(t.Context())
	if got := agent.AsError(err, ""); got == nil || got.Code != agent.ProviderError || !got.Retryable || !strings.Contains(got.Message, "cannot reach") {
		t.Errorf("refused connection: %v", err)
	}
}

func TestSloppyToolCalls(t *testing.T) {
	t.Parallel()
	piece := func(head, function string) string {
		return delta(`"tool_calls":[{` + head + `"function":{` + function + `}}]`)
	}
	const open, a, b = `"name":"read","arguments":"{\"path\":"`, `"arguments":"\"a\"}"`, `"arguments":"\"b\"}"`
	for name, chunks := range map[string][]string{
		"interleaved":        {piece(`"index":0,"id":"x",`, open), piece(`"index":1,"id":"y",`, open), piece(`"index":0,`, a), piece(`"index":1,`, b)},
		"no ids, no indexes": {piece("", open), piece("", a), piece("", open), piece("", b)},
		"one index for all":  {piece(`"index":0,"id":"x",`, open), piece(`"index":0,`, a), piece(`"index":0,"id":"y",`, open), piece(`"index":0,`, b)},
		"one id for all":     {piece(`"index":0,"id":"x",`, open), piece(`"index":0,`, `"name":"read",`+a), piece(`"index":1,"id":"x",`, open), piece(`"index":1,`, b)},
		"objects":            {piece("", `"name":"read","arguments":{"path":"a"}`), piece("", `"name":"read","arguments":{"path":"b"}`)},
		"in the text": {delta(`"content":"<tool_call>\n{\"name\":\"read\",\"arguments\":{\"path\":\"a\"}}\n</tool_call>\n` +
			`<tool_call>{\"name\":\"read\",\"arguments\":{\"path\":\"b\"}}</tool_call>"`)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := serving(t, 200, stream(append(chunks, stop)...))
			put(t, r.req.Dir+"/a", "A")
			put(t, r.req.Dir+"/b", "B")
			r.mustRun(t)
			got := r.seen(agent.ToolResult)
			if len(got) != 2 || got[0].Output != "A" || got[1].Output != "B" || got[0].ID == "" || got[0].ID == got[1].ID {
				t.Errorf("results = %+v", got)
			}
		})
	}
}

func TestThinkingIsNotTheAnswer(t *testing.T) {
	t.Parallel()
	var letters []string
	for _, letter := range " <think>a<b</think> <answer>" {
		letters = append(letters, delta(`"content":"`+string(letter)+`"`))
	}
	for name, tt := range map[string]struct {
		chunks         []string
		thinking, text string
	}{
		"tags in pieces":    {letters, "a<b", "<answer>"},
		"reasoning_content": {[]string{delta(`"reasoning_content":"hm","content":null`), delta(`"content":"yes"`)}, "hm", "yes"},
		"reasoning":         {[]string{delta(`"reasoning":"hm"`), "not JSON", delta(`"content":"yes"`)}, "hm", "yes"},
		"no opening tag":    {[]string{delta(`"content":"hm\n</think>\n\nyes"`)}, "", "yes"},
		"tags in an answer": {[]string{delta(`"content":"use <think>x</think>"`)}, "", "use <think>x</think>"},
	} {
		r := serving(t, 200, stream(slices.Concat(tt.chunks, []string{stop})...))
		result := r.mustRun(t)
		var thinking strings.Builder
		for _, event := range r.seen(agent.ThinkingDelta) {
			thinking.WriteString(event.Text)
		}
		if thinking.String() != tt.thinking || result.Text != tt.text {
			t.Errorf("%s: thought %q and said %q; want %q and %q", name, &thinking, result.Text, tt.thinking, tt.text)
		}
	}
}

func TestServerWithoutUsage(t *testing.T) {
	t.Parallel()
	result := serving(t, 400, `{"error":"unknown field stream_options"}`).mustRun(t)
	if result.Text != "done" || result.Usage.InputTokens != nil || result.Usage.OutputTokens != nil {
		t.Errorf("result = %+v, want an answer and unknown usage", result)
	}
	limited := serving(t, 200, stream(delta(`"tool_calls":[{"function":{"name":"list"}}]`), stop))
	limited.req.Limits.Tokens = 100
	if _, err := limited.run(t.Context()); !errors.Is(err, agent.Unsupported) {
		t.Errorf("a token limit without usage: %v", err)
	}
}

func TestServerThatDropsTools(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		name, server, props string
		dropped             bool
	}{
		{"template without tools", "llama.cpp", `{"chat_template_caps":{"supports_tools":false}}`, true},
		{"template with tools", "llama.cpp", `{"chat_template_caps":{"supports_tools":true}}`, false},
		{"server that does not say", "llama.cpp", `{}`, false},
		{"another server", "other", `{"chat_template_caps":{"supports_tools":false}}`, false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Server", tt.server)
				_, _ = io.WriteString(w, map[string]string{
					"/props": tt.props, "/v1/models": `{"data":[]}`, "/v1/chat/completions": stream(delta(`"content":"done"`), stop),
				}[r.URL.Path])
			}))
			defer server.Close()
			r := newRig(t, server.URL)
			r.mustRun(t)
			warned := slices.ContainsFunc(r.seen(agent.Status), func(e agent.Event) bool { return strings.Contains(e.Message, "chat template") })
			if _, err := agent.Probe(t.Context(), r.adapter, &r.req); warned != tt.dropped || errors.Is(err, agent.Unsupported) != tt.dropped {
				t.Errorf("warned: %v; probe: %v", warned, err)
			}
		})
	}
}
