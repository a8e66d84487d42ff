package results

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/pelletier/go-toml/v2"

	"github.com/millrun/millrun/internal/proc"
)

//go:embed hooks/*.sh hooks/*.py hooks/*.cjs hooks/*.mjs
var hooks embed.FS

// An installer fills a listener's folder, and gathers the errors.
type installer struct {
	home, dir string
	env       []string
	err       error
}

// installHooks writes the hooks into home, and returns the variables that turn
// them on. None of these makes a command fail if a wrapper drops another.
func installHooks(home, dir string, env []string) ([]string, error) {
	in := &installer{home: home, dir: dir, env: env}
	in.err = os.Mkdir(filepath.Join(home, "out"), 0o700)
	in.copy("log.sh", "log.sh")
	in.copy("vitest.mjs", "vitest.mjs")
	in.copy("millrun_listener.py", "python/millrun_listener.py")
	python := filepath.Dir(in.copy("sitecustomize.py", "python/sitecustomize.py"))
	entries := []string{
		in.prepend("PYTHONPATH", python, string(filepath.ListSeparator)),
		// Python trusts bytecode whose source has the same size and second.
		"PYTHONDONTWRITEBYTECODE=1",
		in.prepend("NODE_OPTIONS", `--require "`+filepath.ToSlash(in.copy("node.cjs", "node.cjs"))+`"`, " "),
		in.prepend("MAVEN_ARGS", "--fail-at-end", " "),
	}
	if shared := in.sharedCargoTarget(); shared != "" {
		entries = append(entries, "CARGO_TARGET_DIR="+filepath.Join(shared, "millrun-"+digest(dir)))
	}
	if runtime.GOOS != "windows" {
		entries = append(entries, in.goEnv(), in.shims())
	}
	return entries, in.err
}

// hookParent returns where the hooks go. Their path becomes part of GOFLAGS,
// NODE_OPTIONS and PATH, which have no way to escape these characters.
func hookParent(temp string) string {
	if runtime.GOOS != "windows" && strings.ContainsAny(temp, "'\":\\\n") {
		return "/tmp"
	}
	return temp
}

func digest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:6])
}

func (in *installer) get(name string) string { return proc.Getenv(in.env, name) }

func (in *installer) prepend(name, value, separator string) string {
	if own := in.get(name); own != "" {
		value += separator + own
	}
	return name + "=" + value
}

// copy installs a hook. The variable that marks a runner's descendants gets a
// name of this listener's own, so that a test can run millrun in its turn.
func (in *installer) copy(hook, name string) string {
	text, err := hooks.ReadFile("hooks/" + hook)
	in.err = errors.Join(in.err, err)
	return in.write(name, strings.ReplaceAll(string(text), "MILLRUN_INSIDE", "MILLRUN_INSIDE_"+digest(in.home)))
}

func (in *installer) write(name, text string) string {
	name = filepath.Join(in.home, name)
	// A process forked while the file is open would make it too busy to run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	in.err = errors.Join(in.err, os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o700))
	return name
}

// shims returns a PATH with stand-ins for the tools that are installed.
func (in *installer) shims() string {
	shim := in.copy("shim.sh", "shim.sh")
	path := in.get("PATH")
	for _, family := range [][]string{{"go"}, {"cargo"}, {"node"}, {"python", "python3", "pytest", "uv", "poetry"}} {
		folder := filepath.Join(in.home, "bin", family[0])
		for _, tool := range family {
			if _, err := proc.LookPath(tool, in.dir, in.env); err == nil {
				in.err = errors.Join(in.err, os.MkdirAll(folder, 0o700), os.Symlink(shim, filepath.Join(folder, tool)))
			}
		}
		path = folder + ":" + path
	}
	return "PATH=" + path
}

// goEnv puts the flags for go test in a copy of the user's `go env -w` file.
// In GOFLAGS they would break a Makefile's `go build $(GOFLAGS)`, and displace
// its `GOFLAGS ?=`. Where that variable is set, the shim adds them to it.
func (in *installer) goEnv() string {
	flags := "-count=1 -exec=" + in.copy("gotest.sh", "gotest.sh")
	if strings.ContainsAny(in.home, " \t") {
		flags = `-count=1 '-exec="` + filepath.Join(in.home, "gotest.sh") + `"'`
	}
	in.write("goflags", flags)
	config := cmp.Or(in.get("XDG_CONFIG_HOME"), filepath.Join(in.get("HOME"), ".config"))
	if runtime.GOOS == "darwin" {
		config = filepath.Join(in.get("HOME"), "Library", "Application Support")
	}
	settings, _ := os.ReadFile(cmp.Or(in.get("GOENV"), filepath.Join(config, "go", "env")))
	own := ""
	for line := range strings.Lines(string(settings)) {
		if value, found := strings.CutPrefix(line, "GOFLAGS="); found {
			own = strings.TrimSpace(value)
		}
	}
	return "GOENV=" + in.write("goenv", string(settings)+"\nGOFLAGS="+flags+" "+own+"\n")
}

// sharedCargoTarget returns the folder that the user's worktrees all build in,
// if there is one. Cargo tells sources apart by their times alone, so there it
// would take another worktree's build for this one's.
func (in *installer) sharedCargoTarget() string {
	var config struct {
		Build struct {
			TargetDir string `toml:"target-dir"`
		}
	}
	if text, err := os.ReadFile(filepath.Join(cmp.Or(in.get("CARGO_HOME"), filepath.Join(in.get("HOME"), ".cargo")), "config.toml")); err == nil {
		_ = toml.Unmarshal(text, &config) // Cargo reports its own errors.
	}
	if target := cmp.Or(in.get("CARGO_TARGET_DIR"), in.get("CARGO_BUILD_TARGET_DIR"), config.Build.TargetDir); filepath.IsAbs(target) {
		return target
	}
	return ""
}
