package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	api "github.com/sashabaranov/go-openai"

	"github.com/millrun/millrun/agent"
)

// maxOutput bounds what one call puts into the model's context, in bytes.
const maxOutput = 32 << 10

// output is a tool's result. If it is cut, the text says so too.
type output struct {
	text string
	cut  bool
}

// tool is something that the model may call. Its errors go back to the model.
type tool struct {
	name, description, parameters string
	run                           func(ctx context.Context, arguments string) (output, error)
}

func newTool[Args any](name, description, parameters string, run func(context.Context, Args) (output, error)) tool {
	return tool{name, description, parameters, func(ctx context.Context, arguments string) (output, error) {
		var args Args
		if err := decode([]byte(arguments), &args); err != nil {
			sent := clip(arguments, 500)
			return output{}, fmt.Errorf("the arguments must be one JSON object that matches %s, but were: %s", parameters, sent)
		}
		return run(ctx, args)
	}}
}

func readingTools(w *workspace) toolbox {
	return toolbox{
		newTool("read", "Read a text file. offset is the first line, from 1; limit is the number of lines.",
			`{"type":"object","properties":{"path":{"type":"string"},"offset":{"type":"integer"},"limit":{"type":"integer"}},"required":["path"]}`,
			func(_ context.Context, args readArgs) (output, error) { return w.read(args) }),
		newTool("list", "List a directory; by default the workspace.",
			`{"type":"object","properties":{"path":{"type":"string"}}}`,
			func(_ context.Context, args listArgs) (output, error) { return w.list(args) }),
		newTool("search", "Find the lines that match a regular expression, in a file or under a directory.",
			`{"type":"object","properties":{"pattern":{"type":"string"},"path":{"type":"string"}},"required":["pattern"]}`,
			w.search),
	}
}

func writingTools(w *workspace, host *agent.Host) toolbox {
	announce := func(c change, err error) (output, error) {
		if err != nil {
			return output{}, err
		}
		host.Emit(agent.Event{Type: agent.FileEvent, Path: c.path, Change: c.kind})
		return output{text: "Saved " + c.path}, nil
	}
	return toolbox{
		newTool("write", "Create or replace a file, with its directories.",
			`{"type":"object","properties":{"path":{"type":"string"},"content":{"type":"string"}},"required":["path","content"]}`,
			func(_ context.Context, args writeArgs) (output, error) { return announce(w.write(args)) }),
		newTool("edit", "Replace old, which must occur exactly once in the file, with new.",
			`{"type":"object","properties":{"path":{"type":"string"},"old":{"type":"string"},"new":{"type":"string"}},"required":["path","old","new"]}`,
			func(_ context.Context, args editArgs) (output, error) { return announce(w.edit(args)) }),
	}
}

// toolbox is the tools on offer, and the only ones that can run.
type toolbox []tool

func (tools toolbox) definitions() []api.Tool {
	var definitions []api.Tool
	for _, t := range tools {
		definitions = append(definitions, api.Tool{Type: api.ToolTypeFunction, Function: &api.FunctionDefinition{
			Name: t.name, Description: t.description, Parameters: json.RawMessage(t.parameters),
		}})
	}
	return definitions
}

func (tools toolbox) run(ctx context.Context, c *call) (output, error) {
	var names []string
	for _, t := range tools {
		if t.name == c.name {
			return t.run(ctx, c.arguments)
		}
		names = append(names, t.name)
	}
	return output{}, fmt.Errorf("the tool %.100q is not available; you have %s", c.name, strings.Join(names, ", "))
}

// summary says in a few words what a call is about.
func summary(c *call) string {
	var args struct {
		Command string `json:"command"`
		Pattern string `json:"pattern"`
		Path    string `json:"path"`
	}
	_ = decode([]byte(c.arguments), &args) // the tool reports bad arguments
	return cmp.Or(args.Command, args.Pattern, args.Path)
}

// clip returns at most limit bytes of text and a mark, if it left any out.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return withoutLastWord(text[:limit]) + " [cut]"
}

// withoutLastWord ends text at a blank, because the masker would not know half
// of a secret.
func withoutLastWord(text string) string {
	if i := strings.LastIndexAny(text, blanks+`"',`); i >= 0 {
		return text[:i+1]
	}
	return text
}

// page collects lines until it is full.
type page struct {
	text strings.Builder
}

// add reports whether the line fitted.
func (p *page) add(line string) bool {
	if p.text.Len()+len(line) > maxOutput {
		return false
	}
	p.text.WriteString(line)
	return true
}

func (p *page) whole() output { return output{text: p.text.String()} }

func (p *page) cutShort(format string, args ...any) output {
	return output{text: p.text.String() + "[cut: " + fmt.Sprintf(format, args...) + "]", cut: true}
}
