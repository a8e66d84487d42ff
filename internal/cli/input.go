package cli

import (
	"os"
	"path/filepath"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/text"
)

// request returns a ticket or a prompt from the arguments, a file or stdin.
func (a *app) request(what string, args []string, file string, maxBytes int) (string, error) {
	switch {
	case len(args) > 1:
		return "", usagef("the %s must be one argument, but there are %d", what, len(args)).WithHint("put it in quotes, or in a file and pass -f FILE")
	case len(args) == 1 && file != "":
		return "", usagef("give the %s either as an argument or with -f, not both", what)
	case len(args) == 0 && file == "":
		return "", usagef("there is no %s", what).WithHint(`give it in quotes, or pass -f FILE, or "-" to read standard input`)
	case file == "" && args[0] != "-":
		if info, err := os.Stat(a.path(args[0])); err == nil && info.Mode().IsRegular() && filepath.Ext(args[0]) != "" {
			return "", usagef("the %s is just the name of a file", what).WithHint("to read it from there: -f %s", shellWord(args[0]))
		}
		return args[0], nil
	case file == "":
		file = "-"
	}
	return a.readFile(file, maxBytes)
}

// readFile gives way to an interrupt, since a terminal or a pipe may stay silent for ever.
func (a *app) readFile(name string, maxBytes int) (string, error) {
	var content string
	done := make(chan error, 1)
	go func() {
		var err error
		content, err = a.readToEnd(name, maxBytes)
		done <- err
	}()
	select {
	case err := <-done:
		return content, err
	case <-a.interrupted:
		return "", agent.Errorf(agent.Cancelled, "interrupted")
	}
}

func (a *app) readToEnd(name string, maxBytes int) (string, error) {
	file := a.stdin
	if name == "-" {
		name = "standard input"
	} else {
		var err error
		if file, err = os.Open(a.path(name)); err != nil {
			return "", usagef("%v", err)
		}
		defer file.Close()
	}
	content, err := text.Read(file, maxBytes)
	if err != nil {
		return "", usagef("%s %v", name, err)
	}
	return content, nil
}
