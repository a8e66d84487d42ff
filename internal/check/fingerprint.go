package check

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/workspace"
)

// SetupFingerprint changes when set-up must run again: with the commands, with
// a file that they name, or with any manifest or lockfile among files.
func SetupFingerprint(setup []string, files []workspace.File) string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q\n", setup)
	var named []string
	for _, command := range setup {
		for _, word := range looseWords(command) {
			named = append(named, path.Clean(word))
		}
	}
	if slices.Contains(named, "make") {
		named = append(named, "Makefile", "makefile", "GNUmakefile")
	}
	for _, file := range files {
		if isManifest(file.Path) || slices.Contains(named, file.Path) {
			fmt.Fprintf(sum, "%q %s\n", file.Path, file.Blob)
		}
	}
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

// InstallsSources reports whether set-up copies the project itself among its
// dependencies, as `pip install .` does, so that any change makes that stale.
func InstallsSources(setup []string) bool {
	return slices.ContainsFunc(setup, func(command string) bool {
		words := looseWords(command)
		itself := func(word string) bool { return word == "." || word == "setup.py" || strings.HasPrefix(word, ".[") }
		return slices.Contains(words, "install") && slices.ContainsFunc(words, itself) && !slices.Contains(words, "-e") && !slices.Contains(words, "--editable")
	})
}

// Vacuous reports whether a command passes whatever the code does.
func Vacuous(command string) bool {
	words := slices.DeleteFunc(looseWords(command), func(word string) bool { return word == "sh" || word == "bash" || word == "-c" })
	return len(words) == 0 || strings.HasSuffix(strings.TrimRight(command, `'" `), "|| true") ||
		!strings.ContainsAny(command, "&|;") && slices.Contains([]string{"true", ":", "exit", "echo", "printf", "pwd", "date", "sleep"}, path.Base(words[0]))
}

// MayNeedSetup reports whether [Detect] could find any set-up in a folder.
func MayNeedSetup(dir string) bool {
	folder, err := os.Open(dir)
	if err != nil {
		return true
	}
	defer folder.Close()
	names, err := folder.Readdirnames(0)
	return err != nil || slices.ContainsFunc(names, func(name string) bool { return isManifest(name) || name == "requirements" })
}

func isManifest(name string) bool {
	switch path.Base(name) {
	case "package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "pnpm-workspace.yaml", ".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml",
		"pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "uv.toml", "poetry.toml", "environment.yml",
		"go.mod", "go.sum", "go.work", "go.work.sum", "Cargo.toml", "pom.xml", "build.gradle.kts", "settings.gradle.kts", "gradle.properties", "libs.versions.toml",
		"packages.lock.json", "global.json", "Gemfile", "composer.json", "mix.exs", "Package.swift", "Package.resolved", "pubspec.yaml",
		".tool-versions", ".nvmrc", ".node-version", ".python-version", "mise.toml", "rust-toolchain.toml":
		return true
	}
	switch path.Ext(name) {
	case ".lock", ".lockb", ".lockfile", ".gradle", ".gemspec", ".csproj", ".fsproj", ".vbproj", ".props":
		return true
	case ".txt", ".in":
		return strings.Contains(name, "requirements") || strings.Contains(name, "constraints")
	case ".patch":
		return strings.Contains(name, "patches/")
	}
	return false
}

// looseWords returns the words of a command, those in a quoted script too.
func looseWords(command string) []string {
	return strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(operators+" \t'\"()", r) })
}

// A family is a runtime and the programs that launch it.
type family struct {
	launchers, runtime string
	// variables select the version or the way it builds.
	variables string
	// managed are glob patterns for a version manager's files. Each begins with
	// the variable that names its root, and that root's default under the home.
	managed [][3]string
}

func families() []family {
	return []family{
		{"node npm npx pnpm yarn corepack", "node", "NODE_OPTIONS NODENV_VERSION ASDF_NODEJS_VERSION",
			[][3]string{{"VOLTA_HOME", ".volta", "tools/user/platform.json"}, {"NODENV_ROOT", ".nodenv", "version"}}},
		{"python python3 pytest pip pip3 uv poetry pipenv tox", "python python3", "PYENV_VERSION UV_PYTHON CONDA_PREFIX ASDF_PYTHON_VERSION",
			[][3]string{{"PYENV_ROOT", ".pyenv", "version"}}},
		{"go", "go", "GOROOT GOTOOLCHAIN GOFLAGS GOOS GOARCH GOEXPERIMENT CGO_ENABLED",
			[][3]string{{"XDG_CONFIG_HOME", ".config", "go/env"}}},
		{"cargo rustc", "cargo rustc", "RUSTUP_TOOLCHAIN RUSTC RUSTFLAGS",
			[][3]string{{"RUSTUP_HOME", ".rustup", "settings.toml"}, {"RUSTUP_HOME", ".rustup", "toolchains/*/bin/rustc*"}}},
		{"java mvn mvnw gradle gradlew", "java", "JAVA_HOME JENV_VERSION",
			[][3]string{{"JAVA_HOME", ".jenv", "release"}, {"JENV_ROOT", ".jenv", "version"}}},
		{"dotnet", "dotnet", "DOTNET_ROOT", [][3]string{{"DOTNET_ROOT", ".dotnet", "sdk/*"}}},
		{"ruby bundle rake rspec", "ruby", "RBENV_VERSION", [][3]string{{"RBENV_ROOT", ".rbenv", "version"}}},
		{"cc gcc clang cmake ctest", "cc c++", "CC CXX", nil},
	}
}

// Toolchain fingerprints the installed programs behind commands, without
// starting one: each program, the runtime that it launches, and the files and
// variables that select that runtime's version. A shell, make or a program of
// the project's own may launch anything, so it stands for every known runtime.
// Pass the environment from before [Environ], which differs between worktrees.
func Toolchain(commands []string, env []string) string {
	sum := sha256.New()
	home := cmp.Or(proc.Getenv(env, "HOME"), proc.Getenv(env, "USERPROFILE"))
	for _, command := range commands {
		words, err := Split(command)
		if err != nil {
			continue // It cannot run, so nothing is behind it.
		}
		_, args := cutAssignments(words)
		name := strings.TrimSuffix(filepath.Base(args[0]), filepath.Ext(args[0]))
		installed := describeProgram(sum, args[0], env)
		used := slices.DeleteFunc(families(), func(f family) bool { return !slices.Contains(strings.Fields(f.launchers), name) })
		if len(used) == 0 && (!installed || slices.Contains([]string{"sh", "bash", "zsh", "env", "make", "just", "task"}, name)) {
			used = families()
			for _, word := range looseWords(strings.Join(args[1:], " ")) {
				describeProgram(sum, word, env)
			}
		}
		for _, f := range used {
			f.describe(sum, home, env)
		}
	}
	describeFile(sum, filepath.Join(home, ".tool-versions"))
	describeFile(sum, filepath.Join(home, ".config", "mise", "config.toml"))
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

func (f family) describe(w io.Writer, home string, env []string) {
	for program := range strings.FieldsSeq(f.runtime) {
		describeProgram(w, program, env)
	}
	for name := range strings.FieldsSeq(f.variables) {
		fmt.Fprintf(w, "%s=%q\n", name, proc.Getenv(env, name))
	}
	for _, managed := range f.managed {
		root := cmp.Or(proc.Getenv(env, managed[0]), filepath.Join(home, managed[1]))
		matches, _ := filepath.Glob(filepath.Join(root, managed[2]))
		for _, match := range matches {
			describeFile(w, match)
		}
	}
}

// describeProgram passes over a relative path: the tree's id covers that file.
func describeProgram(w io.Writer, name string, env []string) (installed bool) {
	if filepath.Base(name) != name && !filepath.IsAbs(name) {
		return false
	}
	program, err := proc.LookPath(name, "", env)
	if err == nil {
		describeFile(w, program)
	}
	return err == nil
}

// describeFile writes nothing for a missing file.
func describeFile(w io.Writer, name string) {
	resolved, err := filepath.EvalSymlinks(name)
	if err != nil {
		return
	}
	if info, err := os.Stat(resolved); err == nil {
		fmt.Fprintf(w, "%q %d %d\n", resolved, info.Size(), info.ModTime().UnixNano())
	}
}
