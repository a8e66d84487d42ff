package millruntest

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"net/http"
	"slices"
	"strings"
)

// ModelRequest is what an agent asked of the model, in any protocol.
type ModelRequest struct {
	Model string
	// Prompts are the user's texts in order, without the context that an agent
	// adds in the user's name.
	Prompts []string
	// Text is every string in the request, one a line, to search.
	Text string
	// ToolResults are those of the whole conversation, in order.
	ToolResults []string
	// Turn counts the tool results since the last prompt.
	Turn int
	// Tools names the tools on offer.
	Tools  []string
	Stream bool
	// Header and Body are the request as it arrived.
	Header http.Header
	Body   []byte
}

// wireRequest is the union of the protocols' requests.
type wireRequest struct {
	Model    string          `json:"model"`
	Stream   bool            `json:"stream"`
	Messages []wireItem      `json:"messages"`
	Input    wireItems       `json:"input"`
	Contents []geminiContent `json:"contents"`
	Tools    []wireTool      `json:"tools"`
}

type wireTool struct {
	Name         string     `json:"name"`
	Function     *wireTool  `json:"function"`
	Declarations []wireTool `json:"functionDeclarations"`
	Tools        []wireTool `json:"tools"`
}

// wireItem is a message, or a block of one.
type wireItem struct {
	Type    string     `json:"type"`
	Role    string     `json:"role"`
	Text    string     `json:"text"`
	Content wireItems  `json:"content"`
	Output  wireItems  `json:"output"`
	Tools   []wireTool `json:"tools"`
}

// wireItems is a list of items, for which a plain string may stand.
type wireItems []wireItem

func (items *wireItems) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if in.PeekKind() != '"' {
		return json.UnmarshalDecode(in, (*[]wireItem)(items))
	}
	*items = wireItems{{}}
	return json.UnmarshalDecode(in, &(*items)[0].Text)
}

func (items wireItems) text() string {
	var text strings.Builder
	for _, item := range items {
		text.WriteString(item.Text)
	}
	return text.String()
}

func parseRequest(body []byte) (ModelRequest, error) {
	var wire wireRequest
	if err := json.Unmarshal(body, &wire, jsontext.AllowInvalidUTF8(true)); err != nil {
		return ModelRequest{}, err
	}
	request := ModelRequest{Model: wire.Model, Stream: wire.Stream, Body: body, Text: allStrings(body)}
	request.addTools(wire.Tools)
	for _, item := range slices.Concat(wire.Messages, wire.Input) {
		request.add(item)
	}
	for _, content := range wire.Contents {
		request.add(content.item())
	}
	return request, nil
}

func (r *ModelRequest) addTools(tools []wireTool) {
	for _, tool := range tools {
		if name := cmp.Or(tool.Function, &tool).Name; name != "" {
			r.Tools = append(r.Tools, name)
		}
		r.addTools(slices.Concat(tool.Tools, tool.Declarations))
	}
}

func (r *ModelRequest) add(item wireItem) {
	r.addTools(item.Tools)
	switch {
	case item.Role == "tool" || item.Type == "tool_result" || strings.HasSuffix(item.Type, "_call_output"):
		r.ToolResults = append(r.ToolResults, item.Content.text()+item.Output.text())
		r.Turn++
	case item.Role == "user":
		for _, block := range item.Content {
			r.add(block)
		}
	case item.Text != "" && !addedByAgent(item.Text):
		r.Prompts = append(r.Prompts, item.Text)
		r.Turn = 0
	}
}

func addedByAgent(text string) bool {
	return slices.ContainsFunc([]string{"<system-reminder>", "<environment_context>", "<session_context>", "# AGENTS.md instructions"},
		func(marker string) bool { return strings.HasPrefix(strings.TrimSpace(text), marker) })
}

func allStrings(body []byte) string {
	var text strings.Builder
	in := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowInvalidUTF8(true))
	for {
		token, err := in.ReadToken()
		if err != nil {
			return text.String()
		}
		kind, length := in.StackIndex(in.StackDepth())
		if isName := kind == '{' && length%2 == 1; token.Kind() == '"' && !isName {
			text.WriteString(token.String() + "\n")
		}
	}
}
