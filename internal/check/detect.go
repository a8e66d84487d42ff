package check

import (
	"io/fs"
	"path"
	"runtime"
	"slices"
	"strings"
)

// Detected is how a project is set up and checked, a command line each.
type Detected struct{ Setup, Checks []string }

// Detect reads the set-up and the checks from the root of a tree, for every
// ecosystem that it finds there. It runs nothing, and passes over a manifest
// that it cannot read.
func Detect(tree fs.FS) Detected {
	p := project{tree}
	node, nodeTests := p.node()
	python := p.python()
	tests := slices.Concat(nodeTests, p.golang(), p.cargo(), python.Checks, p.jvm(), p.dotnet())
	if len(tests) == 0 {
		tests = p.makeTarget()
	}
	return Detected{Setup: slices.Concat(node.Setup, python.Setup), Checks: slices.Concat(node.Checks, tests)}
}

type project struct{ tree fs.FS }

func (p project) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := fs.Stat(p.tree, name)
		return err == nil
	})
}

// read returns "" for a missing file.
func (p project) read(name string) string {
	data, _ := fs.ReadFile(p.tree, name)
	return strings.TrimPrefix(string(data), "\uFEFF")
}

func (p project) glob(patterns ...string) []string {
	var names []string
	for _, pattern := range patterns {
		matches, _ := fs.Glob(p.tree, pattern) // The patterns are ours.
		names = append(names, matches...)
	}
	return names
}

func (p project) golang() []string {
	// In a workspace ./... stops at the edge of the root module.
	var patterns []string
	inBlock := false
	for line := range strings.Lines(p.read("go.work")) {
		line, _, _ = strings.Cut(line, "//")
		dir, isUse := strings.TrimSpace(line), inBlock
		if !inBlock {
			dir, isUse = strings.CutPrefix(dir, "use")
		}
		switch dir = strings.Trim(dir, " \t\"`"); {
		case dir == "(" || dir == ")":
			inBlock = isUse && dir == "("
		case isUse && dir != "" && fs.ValidPath(path.Clean(dir)):
			patterns = append(patterns, quoted("./"+path.Join(dir, "...")))
		}
	}
	switch {
	case len(patterns) > 0:
		return []string{"go test " + strings.Join(patterns, " ")}
	case p.has("go.mod"):
		return []string{"go test ./..."}
	}
	return nil
}

func (p project) cargo() []string {
	switch {
	case !p.has("Cargo.toml"):
		return nil
	case strings.Contains(p.read("Cargo.toml"), "[workspace"):
		return []string{"cargo test --workspace"}
	}
	return []string{"cargo test"}
}

func (p project) jvm() []string {
	switch {
	case p.has("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"):
		return []string{p.wrapper("gradlew", ".bat", "gradle") + " test --no-daemon"}
	case p.has("pom.xml"):
		return []string{p.wrapper("mvnw", ".cmd", "mvn") + " -B test"}
	}
	return nil
}

// wrapper prefers the project's own launcher script to the installed program.
func (p project) wrapper(script, windowsExtension, installed string) string {
	if runtime.GOOS == "windows" {
		script += windowsExtension
	}
	info, err := fs.Stat(p.tree, script)
	switch {
	case err != nil:
		return installed
	case info.Mode()&0o100 == 0 && runtime.GOOS != "windows":
		return "sh " + script
	}
	return "./" + script
}

func (p project) dotnet() []string {
	targets := p.glob("*.sln", "*.slnx")
	if len(targets) == 0 {
		targets = p.glob("*.csproj", "*.fsproj", "*.vbproj")
	}
	if len(targets) == 1 {
		return []string{"dotnet test"}
	}
	var checks []string
	for _, target := range targets {
		checks = append(checks, "dotnet test "+quoted("./"+target))
	}
	return checks
}

func (p project) makeTarget() []string {
	var targets []string
	for line := range strings.Lines(p.read("GNUmakefile") + "\n" + p.read("makefile") + "\n" + p.read("Makefile")) {
		names, rest, isRule := strings.Cut(line, ":")
		if isRule && line[0] != '\t' && !strings.ContainsAny(names, "=#") && !strings.HasPrefix(strings.TrimLeft(rest, ":"), "=") {
			targets = append(targets, strings.Fields(names)...)
		}
	}
	for _, target := range []string{"test", "check"} {
		if slices.Contains(targets, target) {
			return []string{"make " + target}
		}
	}
	return nil
}
