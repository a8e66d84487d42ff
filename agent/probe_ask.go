package agent

import (
	"context"
	"encoding/json/v2"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrun/millrun/internal/text"
)

// maxProbeOutput leaves room for the largest list of models, about 1 MiB.
const maxProbeOutput = 16 << 20

// Response is what a program gave when a probe asked it something.
type Response struct {
	Exit
	// Stdout is not masked, and no error quotes it: some agents print keys.
	Stdout []byte

	command string
}

// Ask runs a short command for a probe, and collects its standard output. As
// with [Host.Exec], a status other than 0 is no error. Too much output is one.
func (h *Host) Ask(ctx context.Context, process Process) (*Response, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	out := &capped{overflow: stop}
	process.Stdout = out
	exit, err := h.Exec(ctx, process)
	response := &Response{Exit: exit, Stdout: out.kept, command: strings.Join(append([]string{filepath.Base(process.Args[0])}, process.Args[1:]...), " ")}
	if out.full {
		return nil, response.fail(OutputInvalid, "printed too much")
	}
	return response, err
}

// Version runs a command that prints a version number, and returns the number.
func (h *Host) Version(ctx context.Context, process Process) (string, error) {
	response, err := h.Ask(ctx, process)
	if err == nil {
		err = response.Err()
	}
	if err != nil {
		return "", err
	}
	for word := range strings.FieldsSeq(string(response.Stdout)) {
		if word = strings.TrimPrefix(word, "v"); strings.Contains(word, ".") && word[0] >= '0' && word[0] <= '9' {
			return strings.TrimRight(word, ".,"), nil
		}
	}
	return "", response.fail(OutputInvalid, "printed no version")
}

// Err is nil after exit status 0, and otherwise classes the failure by what the
// program said, as [Prober.Probe] describes.
func (r *Response) Err() error {
	if r.OK() {
		return nil
	}
	var cause string
	for line := range strings.Lines(r.Stderr) {
		if !strings.HasPrefix(strings.ToLower(line), "warning") && strings.TrimSpace(line) != "" {
			cause = ": " + text.Line(line, 300)
			break
		}
	}
	what := "ended with " + r.String() + cause
	said := strings.ToLower(r.Stderr)
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(said, phrase) })
	}
	switch {
	case r.Code == 126, r.Code == 127: // A launcher could not start its interpreter.
		return r.fail(Unavailable, what).WithHint("Install what the program needs to start, such as Node, or reinstall it.")
	case says("unknown option", "unknown argument", "unknown command", "unknown flag", "unexpected argument", "unrecognized", "no such option", "no such command"):
		return r.fail(Unsupported, what).WithHint("Upgrade the agent: this version lacks an option that millrun uses.")
	case says("enotfound", "econnrefused", "econnreset", "etimedout", "eai_again", "enetunreach", "fetch failed", "connection refused", "network is unreachable", "error sending request"):
		return r.fail(ProviderError, what).WithHint("Check the network, and any proxy settings.")
	case says("not logged in", "unauthorized", "invalid api key"):
		return r.fail(AuthMissing, what).WithHint("Log in to the agent, or check its API key.")
	}
	return r.fail(ExecutionFailed, what)
}

// Decode reads the standard output as JSON into a pointer, whatever the exit
// status. If there is none, the error is that of [Response.Err], if any.
func (r *Response) Decode(into any) error {
	switch {
	case json.Unmarshal(r.Stdout, into) == nil:
		return nil
	case r.OK():
		return r.fail(OutputInvalid, "did not print the expected JSON")
	}
	return r.Err()
}

func (r *Response) fail(code Code, what string) *Error {
	return Errorf(code, "`%s` %s", text.Cut(r.command, 80), what).WithHint("Run it by hand to see why, or reinstall the agent.")
}

// capped keeps output up to maxProbeOutput, and calls overflow past that.
type capped struct {
	kept     []byte
	full     bool
	overflow func()
}

func (c *capped) Write(p []byte) (int, error) {
	if c.full = c.full || len(c.kept)+len(p) > maxProbeOutput; c.full {
		c.overflow()
	} else {
		c.kept = append(c.kept, p...)
	}
	return len(p), nil
}
