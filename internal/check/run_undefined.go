package check

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// isOwnProgram reports whether a program is named by a path in the project, and
// is not one that set-up installs.
func isOwnProgram(program string) bool {
	name := filepath.ToSlash(program)
	return strings.Contains(name, "/") && filepath.IsLocal(program) &&
		!containsAny("/"+name, "/node_modules/", "/.venv/", "/venv/", "/vendor/bin/")
}

// undefined reports whether a command failed because the project has no such check.
func undefined(dir string, args []string, excerpt string) bool {
	missing := func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return filepath.IsLocal(name) && errors.Is(err, fs.ErrNotExist)
	}
	if isOwnProgram(args[0]) && missing(args[0]) {
		return true
	}
	interpreter := slices.Contains([]string{"sh", "bash", "dash", "zsh", "python", "node", "ruby", "perl", "php"}, strings.TrimRight(path.Base(args[0]), "0123456789."))
	if operand := slices.IndexFunc(args[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") }) + 1; interpreter && operand > 0 {
		inline := slices.ContainsFunc(args[1:operand], func(flag string) bool {
			return flag == "-m" || !strings.HasPrefix(flag, "--") && strings.HasSuffix(flag, "c")
		})
		if script := args[operand]; !inline && missing(script) && strings.Contains(excerpt, path.Base(script)) && !strings.Contains(excerpt, "command not found") &&
			containsAny(excerpt, "No such file", "Cannot find module", "Could not find", "Could not open", "can't open") {
			return true
		}
	}
	// A target or a script counts only if the command asks for it: one that
	// another needs is a fault in a check that exists.
	asked := strings.Fields(strings.Join(args, " "))
	for line := range strings.Lines(excerpt) {
		for _, complaint := range []string{"*** No rule to make target ", "Missing script: ", "error Command ", "Couldn't find a script named ", "Script not found ", "ERROR: file or directory not found: "} {
			if _, rest, found := strings.Cut(line, complaint); found && !strings.Contains(rest, "needed by") &&
				slices.Contains(asked, strings.TrimLeft(strings.TrimRight(firstWord(rest), "'\".\n"), "'\"`")) {
				return true
			}
		}
		if containsAny(line, "No targets specified and no makefile found", "enoent Could not read package.json", "ERR_PNPM_NO_IMPORTER_MANIFEST_FOUND",
			"go.mod file not found", "go: cannot find main module", "does not contain main module", "could not find `Cargo.toml`",
			"there is no POM in this directory", "does not contain a Gradle build") {
			return true
		}
	}
	return false
}
