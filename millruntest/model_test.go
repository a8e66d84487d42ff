package millruntest_test

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/agent/openai"
	"github.com/millrun/millrun/millruntest"
)

func TestProtocols(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ path, conversation, call string }{
		{"/v1/messages", `"tools":[{"name":"t"}],"messages":[{"role":"user","content":[{"type":"text","text":"<system-reminder>"},{"type":"text","text":"a \"b\""}]},
			{"role":"assistant","content":"no"},{"role":"user","content":[{"type":"tool_result","content":"out"}]}]`, `"name":"Bash"`},
		{"/v1/responses", `"tools":[{"name":"t"}],"input":[{"role":"user","content":[{"type":"input_text","text":"a \"b\""}]},
			{"type":"function_call_output","output":"out"}]`, `"name":"exec_command"`},
		{"/v1/chat/completions", `"tools":[{"function":{"name":"t"}}],"messages":[{"role":"system","content":"no"},{"role":"user","content":"a \"b\""},
			{"role":"assistant","content":null},{"role":"tool","content":"out"}]`, `"name":"shell"`},
		{"/v1beta/models/m:streamGenerateContent", `"tools":[{"functionDeclarations":[{"name":"t"}]}],"contents":[{"role":"user","parts":[{"text":"<session_context>"},{"text":"a \"b\""}]},
			{"role":"model","parts":[{"text":"no"}]},{"role":"user","parts":[{"functionResponse":{"response":{"output":"out"}}}]}]`, `"name":"run_shell_command"`},
	} {
		t.Run(tt.path, func(t *testing.T) {
			t.Parallel()
			model, err := millruntest.NewModel(millruntest.Script(millruntest.Shell("ls"), millruntest.Answer("[100%]"), millruntest.Cut("half"), millruntest.Fail(429)))
			if err != nil {
				t.Fatal(err)
			}
			defer model.Close()
			for _, want := range []string{tt.call, `"[100%]"`, "unexpected EOF", "429 Too Many", "429 Too Many"} {
				if got := post(t, model.URL()+tt.path, `{"model":"m","stream":true,`+tt.conversation+`}`); !strings.Contains(got, want) {
					t.Errorf("reply = %s, want %s in it", got, want)
				}
			}
			got := model.Requests()[0]
			if got.Model != "m" || got.Turn != 1 || !strings.Contains(got.Text, `a "b"`) ||
				!slices.Equal(slices.Concat(got.Prompts, got.ToolResults, got.Tools), []string{`a "b"`, "out", "t"}) {
				t.Errorf("request = %+v", got)
			}
		})
	}
}

// post returns the reply's status and body, or why the body broke off.
func post(t *testing.T, url, body string) string {
	t.Helper()
	reply, err := http.Post(url, "application/json", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	content, err := io.ReadAll(reply.Body)
	if err != nil {
		return err.Error()
	}
	return reply.Status + string(content)
}

func TestProbe(t *testing.T) {
	t.Parallel()
	model, err := millruntest.NewModel(millruntest.Script())
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	found, err := openai.Adapter{BaseURL: model.URL() + "/v1"}.Probe(t.Context(), &agent.Request{}, nil)
	if err != nil || !slices.Equal(found.Models, []string{"scripted"}) {
		t.Errorf("Probe = %+v, %v; want the one model", found, err)
	}
}
