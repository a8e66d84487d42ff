package openai

import (
	"cmp"
	"crypto/rand"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	api "github.com/sashabaranov/go-openai"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/redact"
)

const (
	idLength    = 26
	interrupted = "Error: this call was interrupted. It may have had all, part or none of its effect; check before repeating it."
)

type message = api.ChatCompletionMessage

// conversation is the messages after the system prompt. Each change is saved
// before it returns.
type conversation struct {
	// id and path are empty if there is nowhere to save.
	id, path string
	messages []message
	// masked is the leading messages as they are saved, each masked only once.
	masked []message
	mask   *redact.Masker
}

// openConversation loads the conversation with this id or, without one, starts one.
func openConversation(stateDir, id string, mask *redact.Masker) (*conversation, error) {
	c := &conversation{mask: mask}
	if stateDir != "" {
		c.id = cmp.Or(id, strings.ToLower(rand.Text()[:idLength]))
		c.path = filepath.Join(stateDir, "openai-"+c.id+".json")
	}
	if id == "" {
		return c, nil
	}
	lost := agent.Explain(agent.SessionLost, "there is no saved conversation "+id)
	if stateDir == "" || len(id) != idLength || strings.Trim(id, "abcdefghijklmnopqrstuvwxyz234567") != "" {
		return nil, lost
	}
	data, err := os.ReadFile(c.path)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return nil, lost
	case err != nil:
		return nil, stateError(err)
	case decode(data, &c.messages) != nil || len(c.messages) == 0:
		lost.Message = "the saved conversation " + id + " is damaged"
		return nil, lost
	}
	c.closeOpenCalls()
	return c, nil
}

// closeOpenCalls answers the calls that a crash left open, as servers require.
// Results are saved in the order of their calls.
func (c *conversation) closeOpenCalls() {
	for i, m := range slices.Backward(c.messages) {
		if m.Role != api.ChatMessageRoleTool {
			answered := min(len(c.messages)-1-i, len(m.ToolCalls))
			for _, open := range m.ToolCalls[answered:] {
				c.messages = append(c.messages, toolMessage(open.ID, interrupted))
			}
			return
		}
	}
}

// ask adds the user's prompt. One that never got a reply is merged with it,
// because some chat templates insist that roles alternate.
func (c *conversation) ask(prompt string) error {
	if last := len(c.messages) - 1; last >= 0 && c.messages[last].Role == api.ChatMessageRoleUser {
		earlier, retried := strings.CutSuffix(c.messages[last].Content, c.mask.String(prompt))
		if !retried {
			earlier += "\n\n"
		}
		prompt, c.messages = earlier+prompt, c.messages[:last]
	}
	return c.add(message{Role: api.ChatMessageRoleUser, Content: prompt})
}

// record adds the model's reply, and gives an id to each call that lacks one of
// its own.
func (c *conversation) record(r *reply) error {
	m := message{Role: api.ChatMessageRoleAssistant, Content: r.text}
	if len(r.calls) == 0 {
		m.Content = cmp.Or(r.text, "(no answer)") // servers refuse an empty message
		return c.add(m)
	}
	m.ReasoningContent = r.reasoning
	used := map[string]bool{"": true}
	for _, earlier := range c.messages {
		used[earlier.ToolCallID] = true
	}
	for _, made := range r.calls {
		if used[made.id] {
			made.id = rand.Text()[:9] // the only length that Mistral's template takes
		}
		used[made.id] = true
		// Servers parse past calls, and fail for good on one that is malformed.
		arguments := made.arguments
		if value := jsontext.Value(arguments); value.Kind() != '{' || !value.IsValid() {
			arguments = "{}"
		}
		m.ToolCalls = append(m.ToolCalls, api.ToolCall{
			ID: made.id, Type: api.ToolTypeFunction, Function: api.FunctionCall{Name: made.name, Arguments: arguments},
		})
	}
	return c.add(m)
}

// report adds a tool's result.
func (c *conversation) report(callID, text string) error { return c.add(toolMessage(callID, text)) }

func toolMessage(callID, text string) message {
	return message{Role: api.ChatMessageRoleTool, ToolCallID: callID, Content: cmp.Or(text, "(no output)")}
}

func (c *conversation) add(m message) error {
	c.messages = append(c.messages, m)
	if c.path == "" {
		return nil
	}
	for _, m := range c.messages[len(c.masked):] {
		m.Content, m.ReasoningContent = c.mask.String(m.Content), c.mask.String(m.ReasoningContent)
		m.ToolCalls = slices.Clone(m.ToolCalls)
		for i := range m.ToolCalls {
			f := &m.ToolCalls[i].Function
			f.Name, f.Arguments = c.mask.String(f.Name), string(c.mask.JSON([]byte(f.Arguments)))
		}
		c.masked = append(c.masked, m)
	}
	if err := c.save(); err != nil {
		return stateError(err)
	}
	return nil
}

func (c *conversation) save() error {
	data, err := json.Marshal(c.masked, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	dir, name := filepath.Split(c.path)
	dir = cmp.Or(dir, ".")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return replaceFile(root, name, data, 0o600)
}

func stateError(err error) error {
	return agent.Errorf(agent.ExecutionFailed, "cannot keep the conversation: %v", err).
		WithHint("Check the state directory's permissions and free space.")
}
