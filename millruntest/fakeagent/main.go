package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const sessionID = "00000000-0000-4000-8000-000000000001"

func main() {
	args := os.Args[1:]
	a := &agent{
		claude:    strings.Contains(filepath.Base(os.Args[0]), "claude") || slices.Contains(args, "stream-json"),
		jsonInput: slices.Contains(args, "--input-format"),
		out:       bufio.NewWriterSize(os.Stdout, 64<<10),
		faults:    strings.Split(os.Getenv("FAKE_FAULT"), ","),
	}
	if slices.Equal(args, []string{"linger"}) { // We are the grandchild.
		recordPID("grandchild")
		linger()
		return
	}
	if path := os.Getenv("FAKE_ARGS"); path != "" {
		check(os.WriteFile(path, []byte(strings.Join(args, "\n")), 0o600))
	}
	if path := os.Getenv("FAKE_REPLAY"); path != "" {
		if slices.Contains(args, "acp") {
			a.replayACP(path)
		}
		a.replay(path)
	}
	if reply, ok := a.probe(args); ok {
		fmt.Println(reply)
		return
	}
	a.run()
	a.exit()
}

func (a *agent) exit() {
	a.flush()
	if a.fault("no-exit") {
		linger()
	}
	record("FAKE_CPU", fmt.Sprint(int64(cpuUsed())))
	os.Exit(envInt("FAKE_EXIT", 0))
}

// replay prints a recording of a real agent, and exits.
func (a *agent) replay(path string) {
	a.readPrompt()
	must(io.Copy(a.out, must(os.Open(path))))
	if stderr, err := os.ReadFile(strings.TrimSuffix(path, ".jsonl") + ".stderr"); err == nil {
		must(os.Stderr.Write(stderr))
	}
	a.exit()
}

// agent writes one turn in either the Codex or the Claude dialect.
type agent struct {
	claude    bool
	jsonInput bool
	out       *bufio.Writer
	faults    []string
	answer    string // The last message, as a JSON string literal.
	items     int    // Items emitted so far; the source of ids.
}

func (a *agent) fault(name string) bool { return slices.Contains(a.faults, name) }

// pick returns the variant that belongs to the agent's dialect.
func (a *agent) pick(codex, claude string) string {
	if a.claude {
		return claude
	}
	return codex
}

// probe answers the commands that runtimes use to detect an installed agent.
func (a *agent) probe(args []string) (reply string, ok bool) {
	switch line := strings.Join(args, " "); {
	case line == "--version" || line == "-V" || line == "-v":
		return a.pick("codex-cli 0.0.0-fake", "0.0.0-fake (Claude Code)"), true
	case slices.Contains(args, "--help") || slices.Contains(args, "-h"):
		return a.pick(
			"Usage: codex exec [--json] [--sandbox MODE] [-C DIR] [--add-dir DIR] [--model ID]",
			"Usage: claude -p [--input-format F] [--output-format F] [--include-partial-messages] [--add-dir DIR]"), true
	case strings.HasPrefix(line, "auth status"):
		return `{"loggedIn":true,"authMethod":"fake"}`, true
	case strings.HasPrefix(line, "sandbox "):
		return "", true
	case line == "login status":
		return "Logged in (fake)", true
	case line == "debug models":
		return `{"models":[{"slug":"fake","display_name":"Fake"}]}`, true
	}
	return "", false
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "fakeagent:", err)
		os.Exit(70)
	}
}
