package proc

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// bypassBatch keeps free text away from cmd.exe, which would interpret it. An
// npm shim is replaced by the program behind it. Any other batch file runs only
// with arguments that mean nothing to cmd.exe.
func bypassBatch(cmd *exec.Cmd) error {
	if ext := strings.ToLower(filepath.Ext(cmd.Path)); ext != ".cmd" && ext != ".bat" {
		return nil
	}
	script, err := os.ReadFile(cmd.Path)
	if err != nil {
		return err
	}
	dir, args := filepath.Dir(cmd.Path), cmd.Args[1:]
	target, interpreter := parseShim(string(script))
	switch {
	case target == "":
		if i := slices.IndexFunc(args, func(arg string) bool { return strings.ContainsAny(arg, "\"%!^&|<>()\r\n") }); i >= 0 {
			return fmt.Errorf("a batch file cannot safely take the argument %q", args[i])
		}
	case interpreter == nil:
		cmd.Path = filepath.Join(dir, target)
	default:
		if cmd.Path, err = LookPath(filepath.Join(dir, interpreter[0]), dir, cmd.Env); err != nil {
			cmd.Path, err = LookPath(interpreter[0], dir, cmd.Env)
		}
		args = slices.Concat(interpreter[1:], []string{filepath.Join(dir, target)}, args)
	}
	cmd.Args = append([]string{cmd.Path}, args...)
	return err
}

// parseShim returns the file that an npm shim runs, relative to the shim, and
// the interpreter with its flags, which is nil for a native program. The target
// is empty if the script is no such shim.
func parseShim(script string) (target string, interpreter []string) {
	call := regexp.MustCompile(`(?m)(?:^|"%_prog%"([^"\r\n]*))"%dp0%\\([^"]+)" +%\*`).FindStringSubmatch(script)
	if call == nil {
		return "", nil
	}
	target = filepath.FromSlash(strings.ReplaceAll(call[2], `\`, "/"))
	if program := regexp.MustCompile(`SET "_prog=([^"%]+)"`).FindStringSubmatch(script); program != nil {
		return target, append([]string{program[1]}, strings.Fields(call[1])...)
	}
	if !strings.EqualFold(filepath.Ext(target), ".exe") {
		return "", nil
	}
	return target, nil
}
