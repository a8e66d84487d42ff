package millruntest

import (
	"encoding/json/jsontext"
	"fmt"
	"path"
	"slices"
	"strings"
)

const (
	structuredOutput = "StructuredOutput"
	applyPatch       = "apply_patch"
)

type call struct{ name, arguments string }

// toolset is how one kind of agent spells the neutral actions. A tool is called
// even if it is not on offer, so that a test can see the agent refuse it.
type toolset struct {
	read  func(file string) call
	write func(file, content string) call
	shell func(command string) call
}

// message returns the reply's text and calls, in the terms of tools.
func (x *exchange) message(tools toolset) (text string, calls []call) {
	text = x.reply.text
	for _, step := range x.reply.actions {
		switch step.verb {
		case rawCall:
			calls = append(calls, call{step.target, step.body})
		case readFile:
			calls = append(calls, tools.read(step.target))
		case writeFile:
			calls = append(calls, tools.write(step.target, step.body))
		case shell:
			calls = append(calls, tools.shell(step.body))
		case answer:
			if slices.Contains(x.request.Tools, structuredOutput) {
				calls = append(calls, call{structuredOutput, step.body})
			} else {
				text += step.body
			}
		}
	}
	return text, calls
}

// plainTools is a toolset whose tools differ only in their names.
func plainTools(read, write, shell, pathKey string) toolset {
	return toolset{
		read: func(file string) call { return call{read, fmt.Sprintf(`{%q:%s}`, pathKey, quote(file))} },
		write: func(file, content string) call {
			return call{write, fmt.Sprintf(`{%q:%s,"content":%s}`, pathKey, quote(file), quote(content))}
		},
		shell: func(command string) call { return call{shell, fmt.Sprintf(`{"command":%s}`, quote(command))} },
	}
}

// chatTools tells the agents that speak chat completions apart by a tool that
// each offers even when it may only read.
func chatTools(offered []string) toolset {
	switch {
	case slices.Contains(offered, "Glob"): // Kimi Code
		return plainTools("Read", "Write", "Bash", "path")
	case slices.Contains(offered, "glob") && slices.Contains(offered, "grep"): // OpenCode
		return plainTools("read", "write", "bash", "filePath")
	}
	return plainTools("read", "write", "shell", "path")
}

func codexTools() toolset {
	run := func(command string) call {
		return call{"exec_command", fmt.Sprintf(`{"cmd":%s,"yield_time_ms":30000}`, quote(command))}
	}
	return toolset{
		shell: run,
		read:  func(file string) call { return run("cat -- " + shellWord(file)) },
		write: func(file, content string) call {
			lines, whole := strings.CutSuffix(content, "\n")
			if !whole { // A patch cannot leave out the last newline.
				return run(fmt.Sprintf("mkdir -p -- %s && printf %%s %s > %s", shellWord(path.Dir(file)), shellWord(content), shellWord(file)))
			}
			return call{applyPatch, "*** Begin Patch\n*** Add File: " + file + "\n+" + strings.ReplaceAll(lines, "\n", "\n+") + "\n*** End Patch"}
		},
	}
}

func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func quote(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // Invalid UTF-8 is replaced.
	return string(quoted)
}
