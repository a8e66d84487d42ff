// Package command makes any program an agent. The program gets the prompt on
// its standard input, its standard output is the answer, and exit status 0 is
// success. What it uses is unknown, and it has no conversation to resume.
package command

import (
	"context"
	"strings"
	"unicode/utf8"

	"github.com/millrun/millrun/agent"
)

// Adapter runs a program as an agent.
type Adapter struct {
	// Command is the program and its arguments. No shell reads them.
	Command []string
}

// Capabilities implements [agent.Adapter].
func (Adapter) Capabilities() agent.Capabilities { return agent.Capabilities{AnswerOptional: true} }

// Locate implements [agent.Adapter].
func (a Adapter) Locate(env []string) error {
	_, err := a.find(env)
	return err
}

func (a Adapter) find(env []string) (string, error) {
	const hint = "Set the agent's command to a program on PATH, or to an absolute path."
	if len(a.Command) == 0 {
		return "", agent.Errorf(agent.Unavailable, "the agent has no command").WithHint(hint)
	}
	return agent.Program{Install: hint}.Find(a.Command[0], env)
}

// Invoke implements [agent.Adapter].
func (a Adapter) Invoke(ctx context.Context, req *agent.Request, host *agent.Host) (agent.Result, error) {
	path, err := a.find(req.Env)
	if err != nil {
		return agent.Result{}, err
	}
	out := &output{host: host}
	exit, err := host.Exec(ctx, agent.Process{
		Args:  append([]string{path}, a.Command[1:]...),
		Stdin: strings.NewReader(req.Prompt), Stdout: out, Stderr: activity{host},
	})
	out.show(len(out.unshown))
	if err == nil && !exit.OK() {
		err = exit.Unfinished(a.Command[0])
	}
	return agent.Result{Text: out.answer.String()}, err
}

// output collects the answer and shows it as it comes.
type output struct {
	host    *agent.Host
	answer  strings.Builder
	unshown []byte
}

func (o *output) Write(p []byte) (int, error) {
	// Going well past the limit lets Run mask across the cut that it makes.
	if o.answer.Len() < agent.MaxAnswer+agent.MaxContent {
		o.answer.Write(p)
	}
	o.unshown = append(o.unshown, p...)
	o.host.Progress()
	o.show(wholeRunes(o.unshown))
	return len(p), nil
}

func (o *output) show(n int) {
	if n > 0 {
		o.host.Emit(agent.Event{Type: agent.TextDelta, Text: string(o.unshown[:n])})
		o.unshown = append(o.unshown[:0], o.unshown[n:]...)
	}
}

// wholeRunes is the length of text without a last character that is incomplete.
func wholeRunes(text []byte) int {
	for i := max(len(text)-utf8.UTFMax+1, 0); i < len(text); i++ {
		if !utf8.FullRune(text[i:]) {
			return i
		}
	}
	return len(text)
}

type activity struct{ host *agent.Host }

func (a activity) Write(p []byte) (int, error) {
	a.host.Progress()
	return len(p), nil
}
