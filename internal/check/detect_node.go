package check

import (
	"encoding/json"
	"slices"
	"strings"
)

type packageJSON struct {
	PackageManager                                      string
	Scripts                                             map[string]json.RawMessage
	Dependencies, DevDependencies, OptionalDependencies map[string]json.RawMessage
	Workspaces                                          json.RawMessage
}

type packageManager struct {
	name      string
	lockfiles []string
	// locked installs from the lockfile, and loose without one.
	locked, loose string
}

// node returns a Node project's set-up and static checks, then its tests.
func (p project) node() (found Detected, tests []string) {
	var manifest packageJSON
	if json.Unmarshal([]byte(p.read("package.json")), &manifest) != nil {
		return Detected{}, nil
	}
	manager := p.packageManager(manifest.PackageManager)
	if len(manifest.Dependencies)+len(manifest.DevDependencies)+len(manifest.OptionalDependencies)+len(manifest.Workspaces) > 0 || p.has("pnpm-workspace.yaml") {
		install := manager.loose
		if p.has(manager.lockfiles...) {
			install = manager.locked
		}
		found.Setup = []string{manager.name + " " + install}
	}
	// Lint comes first, so that it does not see what the build writes.
	for _, names := range [][]string{{"lint"}, {"build"}, {"typecheck", "type-check"}} {
		found.Checks = append(found.Checks, manager.script(manifest, names...)...)
	}
	return found, manager.script(manifest, "test", "test:ci", "test:run", "test:unit")
}

func (p project) packageManager(declared string) packageManager {
	name, version, _ := strings.Cut(declared, "@")
	npm := packageManager{"npm", []string{"package-lock.json", "npm-shrinkwrap.json"}, "ci --no-audit --no-fund", "install --no-package-lock --no-audit --no-fund"}
	yarn := packageManager{"yarn", []string{"yarn.lock"}, "install --frozen-lockfile", "install --no-lockfile"}
	if name == "yarn" && !strings.HasPrefix(version, "1.") || name == "" && p.has(".yarnrc.yml") || strings.Contains(p.read("yarn.lock"), "\n__metadata:") {
		yarn.locked, yarn.loose = "install --immutable", "install --no-immutable"
	}
	pnpm := packageManager{"pnpm", []string{"pnpm-lock.yaml"}, "install --frozen-lockfile", "install --no-lockfile"}
	managers := []packageManager{pnpm, yarn, {"bun", []string{"bun.lock", "bun.lockb"}, "install --frozen-lockfile", "install --no-save"}, npm}
	if i := slices.IndexFunc(managers, func(m packageManager) bool { return m.name == name }); i >= 0 {
		return managers[i]
	}
	if i := slices.IndexFunc(managers, func(m packageManager) bool { return p.has(m.lockfiles...) }); i >= 0 {
		return managers[i]
	}
	if p.has("pnpm-workspace.yaml") {
		return pnpm
	}
	return npm
}

// script returns the command for the first of the named scripts that can serve
// as a check, if any.
func (m packageManager) script(manifest packageJSON, names ...string) []string {
	for _, name := range names {
		var body string
		if json.Unmarshal(manifest.Scripts[name], &body) != nil || !isCheck(body) {
			continue
		}
		// `bun test` would be bun's own runner, not the script.
		if name == "test" && m.name != "bun" {
			return []string{m.name + " test"}
		}
		return []string{m.name + " run " + name}
	}
	return nil
}

// isCheck rules out scripts that cannot fail, never end, or rewrite the code.
func isCheck(script string) bool {
	words := strings.Fields(script)
	if len(words) == 0 || strings.Contains(script, "no test specified") || script == "true" || script == "exit 0" ||
		words[0] == "echo" && !strings.ContainsAny(strings.TrimSuffix(script, "&& exit 0"), "&|;") {
		return false
	}
	return !slices.ContainsFunc(words, func(word string) bool {
		switch strings.TrimSuffix(word, "=true") {
		case "--watch", "--watchAll", "watch", "nodemon", "--fix", "--write":
			return true
		case "-w":
			return slices.Contains([]string{"tsc", "mocha", "vitest", "ava", "rollup", "webpack"}, words[0])
		}
		return false
	})
}
