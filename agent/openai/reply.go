package openai

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"slices"
	"strings"

	api "github.com/sashabaranov/go-openai"

	"github.com/millrun/millrun/agent"
)

// reply is one message from the model.
type reply struct {
	text string
	// reasoning is the reasoning_content, which some servers want back.
	reasoning string
	calls     []*call
	usage     agent.Usage
	model     string
}

type call struct{ id, name, arguments string }

// chunk is one event of a stream. It is looser than the library's own type:
// servers differ in what they call reasoning, and in the type of arguments.
type chunk struct {
	Model   string `json:"model"`
	Choices []struct {
		Delta struct {
			Content          string     `json:"content"`
			Refusal          string     `json:"refusal"`
			Reasoning        string     `json:"reasoning"`
			ReasoningContent string     `json:"reasoning_content"`
			ToolCalls        []fragment `json:"tool_calls"`
		} `json:"delta"`
		FinishReason string `json:"finish_reason"`
	} `json:"choices"`
	Usage *api.Usage      `json:"usage"`
	Error *jsontext.Value `json:"error"`
}

// fragment is a piece of a tool call.
type fragment struct {
	Index    *int     `json:"index"`
	ID       string   `json:"id"`
	Function function `json:"function"`
}

type function struct {
	Name      string    `json:"name"`
	Arguments looseText `json:"arguments"`
}

// looseText is a JSON string's content, or else the value as it was written.
type looseText string

func (t *looseText) UnmarshalJSON(value []byte) error {
	if value[0] == '"' || value[0] == 'n' {
		return decode(value, (*string)(t))
	}
	*t = looseText(value)
	return nil
}

func decode[T any](data []byte, into *T) error {
	return json.Unmarshal(data, into, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

type partialCall struct {
	index     *int
	id, name  string
	arguments []byte
}

// assembler builds a reply from a stream, and reports its progress.
type assembler struct {
	host            *agent.Host
	think           thinkSplitter
	text, reasoning strings.Builder
	calls           []*partialCall
	usage           agent.Usage
	model, finish   string
}

var errReported = errors.New("the server reported an error")

func newAssembler(host *agent.Host) *assembler {
	return &assembler{host: host, usage: agent.UnknownUsage()}
}

// read consumes the stream. The error is io.EOF at an orderly end.
func (a *assembler) read(stream *api.ChatCompletionStream) error {
	for {
		data, err := stream.RecvRaw()
		if err != nil {
			return err
		}
		var c chunk
		if err := decode(data, &c); err != nil {
			a.host.Emit(agent.Event{Type: agent.Status, Level: agent.Diagnostic, Message: string(data)})
			continue
		}
		if c.Error != nil {
			return errReported
		}
		a.add(&c)
	}
}

func (a *assembler) add(c *chunk) {
	a.model = cmp.Or(c.Model, a.model)
	// No prompt is empty, so zero is a server's way of not knowing.
	if u := c.Usage; u != nil && u.PromptTokens > 0 {
		// Some servers count reasoning only in the total.
		output := max(u.CompletionTokens, u.TotalTokens-u.PromptTokens)
		a.usage = agent.TokenUsage(int64(u.PromptTokens), 0, int64(output))
		a.usage.CachedTokens = nil
		if details := u.PromptTokensDetails; details != nil {
			a.usage.CachedTokens = new(int64(details.CachedTokens))
		}
	}
	for _, choice := range c.Choices {
		delta := &choice.Delta
		a.reasoning.WriteString(delta.ReasoningContent)
		a.say(cmp.Or(delta.ReasoningContent, delta.Reasoning), "")
		a.say(a.think.write(delta.Content + delta.Refusal))
		for _, f := range delta.ToolCalls {
			a.addFragment(f)
			a.host.Progress()
		}
		a.finish = cmp.Or(choice.FinishReason, a.finish)
	}
}

func (a *assembler) say(thinking, text string) {
	if thinking != "" {
		a.host.Emit(agent.Event{Type: agent.ThinkingDelta, Text: thinking})
	}
	if text != "" {
		a.text.WriteString(text)
		a.host.Emit(agent.Event{Type: agent.TextDelta, Text: text})
	}
}

// addFragment copes with servers that omit ids or indexes, repeat the name in
// every fragment, or give every call the same index.
func (a *assembler) addFragment(f fragment) {
	var current *partialCall
	for _, c := range slices.Backward(a.calls) {
		if f.Index == nil || c.index == nil || *c.index == *f.Index {
			current = c
			break
		}
	}
	if current == nil || current.isFollowedBy(f) {
		current = &partialCall{index: f.Index}
		a.calls = append(a.calls, current)
	}
	current.id, current.name = cmp.Or(current.id, f.ID), cmp.Or(current.name, f.Function.Name)
	current.arguments = append(current.arguments, f.Function.Arguments...)
}

// isFollowedBy reports whether f starts another call.
func (c *partialCall) isFollowedBy(f fragment) bool {
	switch {
	case f.Function.Name == "" || c.name == "":
		return false
	case f.Function.Name != c.name, f.ID != "" && c.id != "" && f.ID != c.id:
		return true
	}
	return bytes.HasSuffix(bytes.TrimSpace(c.arguments), []byte("}")) &&
		(f.ID == "" && f.Index == nil || f.Function.Arguments != "") && jsontext.Value(c.arguments).IsValid()
}

func (a *assembler) reply() *reply {
	a.say(a.think.flush())
	r := &reply{text: a.text.String(), reasoning: a.reasoning.String(), usage: a.usage, model: a.model}
	// A chat template may have opened the block itself, in the prompt.
	if _, after, found := strings.Cut(r.text, "\n"+thinkClose+"\n"); found && !strings.Contains(r.text, thinkOpen) {
		r.text = strings.TrimSpace(after)
	}
	for _, c := range a.calls {
		r.calls = append(r.calls, newCall(c.id, c.name, string(c.arguments)))
	}
	if r.calls == nil {
		if r.calls = callsInText(r.text); r.calls != nil {
			r.text = ""
		}
	}
	return r
}

func newCall(id, name, arguments string) *call {
	return &call{id: id, name: cmp.Or(name, "unnamed"), arguments: cmp.Or(strings.TrimSpace(arguments), "{}")}
}

// callsInText reads a message that is nothing but <tool_call> blocks, as a
// server sends when it has no parser for its model's calls.
func callsInText(text string) []*call {
	var calls []*call
	for text = strings.TrimSpace(text); text != ""; text = strings.TrimSpace(text) {
		block, opened := strings.CutPrefix(text, "<tool_call>")
		block, text, _ = strings.Cut(block, "</tool_call>")
		var f function
		if !opened || decode([]byte(block), &f) != nil {
			return nil
		}
		calls = append(calls, newCall("", f.Name, string(f.Arguments)))
	}
	return calls
}
