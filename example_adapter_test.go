//go:build unix

package millrun_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/millruntest"
)

// A program registers an adapter of its own by name. This one is a small tool
// loop. Limits, the write boundary, masking and schemas come from millrun.
func Example_ownAdapter() {
	ctx := context.Background()
	model, err := millruntest.NewModel(millruntest.Script(millruntest.Shell("echo hello"), millruntest.Say("It printed hello.")))
	if err != nil {
		log.Print(err)
		return
	}
	defer model.Close()
	dir, err := os.MkdirTemp("", "example-")
	if err != nil {
		log.Print(err)
		return
	}
	defer os.RemoveAll(dir)

	rt, err := millrun.Open(ctx, &millrun.Options{Memory: true, Agents: map[string]agent.Adapter{"tiny": tinyAgent{model.URL()}}})
	if err != nil {
		log.Print(err)
		return
	}
	defer rt.Close()
	run, err := rt.Run(ctx, "Run echo hello", &millrun.RunOptions{Dir: dir, Agent: "tiny", Permission: millrun.WorkspaceWrite})
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(run.Status, run.Output)
	// Output: succeeded It printed hello.
}

// The adapter is held to the same suite as the built-in ones.
func TestTinyAgentConforms(t *testing.T) {
	subject := millruntest.Subject{Connect: func(modelURL string, _ *agent.Request) (agent.Adapter, error) {
		return tinyAgent{modelURL}, nil
	}}
	for _, story := range millruntest.Stories() {
		t.Run(story.Name, func(t *testing.T) { story.Tell(millruntest.NewScene(t, subject)) })
	}
}

// tinyAgent gives a chat-completions model three tools.
type tinyAgent struct{ url string }

const tinyTools = `[
{"type":"function","function":{"name":"read","parameters":{"type":"object","properties":{"path":{"type":"string"}}}}},
{"type":"function","function":{"name":"write","parameters":{"type":"object","properties":{"path":{"type":"string"},"content":{"type":"string"}}}}},
{"type":"function","function":{"name":"shell","parameters":{"type":"object","properties":{"command":{"type":"string"}}}}}]`

type tinyMessage struct {
	Role    string     `json:"role"`
	Content string     `json:"content"`
	Calls   []tinyCall `json:"tool_calls,omitempty"`
	CallID  string     `json:"tool_call_id,omitempty"`
}

type tinyCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

// Capabilities declares none, so millrun refuses to resume it or to cap its tokens.
func (tinyAgent) Capabilities() agent.Capabilities { return agent.Capabilities{} }

func (tinyAgent) Locate([]string) error { return nil }

func (a tinyAgent) Invoke(ctx context.Context, req *agent.Request, host *agent.Host) (agent.Result, error) {
	messages := []tinyMessage{{Role: "user", Content: req.Prompt}}
	for {
		host.Turn() // Past a limit, this ends ctx.
		reply, err := a.ask(ctx, messages)
		if err != nil {
			return agent.Result{}, err
		}
		host.Emit(agent.Event{Type: agent.TextDelta, Text: reply.Content})
		if len(reply.Calls) == 0 {
			return agent.Result{Text: reply.Content}, nil
		}
		messages = append(messages, reply)
		for _, call := range reply.Calls {
			output, err := call.run(ctx, req, host)
			if err != nil {
				return agent.Result{}, err
			}
			messages = append(messages, tinyMessage{Role: "tool", CallID: call.ID, Content: output})
		}
	}
}

func (a tinyAgent) ask(ctx context.Context, messages []tinyMessage) (tinyMessage, error) {
	history, err := json.Marshal(messages)
	if err != nil {
		return tinyMessage{}, err
	}
	body := fmt.Sprintf(`{"model":"tiny","tools":%s,"messages":%s}`, tinyTools, history)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.url+"/v1/chat/completions", strings.NewReader(body))
	if err != nil {
		return tinyMessage{}, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return tinyMessage{}, agent.Explain(agent.ProviderError, err.Error())
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return tinyMessage{}, agent.ExplainResponse(response.StatusCode, response.Status)
	}
	var reply struct {
		Choices []struct{ Message tinyMessage }
	}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || len(reply.Choices) == 0 {
		return tinyMessage{}, agent.Explain(agent.ProviderError, "the reply holds no message")
	}
	return reply.Choices[0].Message, nil
}

// run makes every tool a process, since the write boundary holds only those.
func (c tinyCall) run(ctx context.Context, req *agent.Request, host *agent.Host) (string, error) {
	var input struct{ Path, Content, Command string }
	if err := json.Unmarshal([]byte(c.Function.Arguments), &input); err != nil {
		return "The arguments are not valid: " + err.Error(), nil
	}
	var output bytes.Buffer
	process := agent.Process{Stdout: &output, Stderr: &output}
	switch c.Function.Name {
	case "read":
		process.Args = []string{"cat", "--", input.Path}
	case "write":
		process.Args = []string{"sh", "-c", `mkdir -p -- "$1" && cat > "$2"`, "sh", filepath.Dir(input.Path), input.Path}
		process.Stdin = strings.NewReader(input.Content)
	case "shell":
		process.Args = []string{"sh", "-c", input.Command}
	default:
		return "There is no such tool.", nil
	}
	change := req.ExpectedWrite(input.Path)
	host.Emit(agent.Event{Type: agent.ToolCall, ID: c.ID, Name: c.Function.Name, Message: input.Path + input.Command})
	exit, err := host.Exec(ctx, process)
	host.Emit(agent.Event{Type: agent.ToolResult, ID: c.ID, Output: output.String(), IsError: !exit.OK()})
	if c.Function.Name == "write" && exit.OK() && err == nil {
		host.Emit(change)
	}
	return output.String(), err
}
