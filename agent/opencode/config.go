package opencode

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/instructions"
	"github.com/millrun/millrun/internal/proc"
)

const configVariable = "OPENCODE_CONFIG_CONTENT"

// configuration returns the value of configVariable: what the user has there,
// with an agent of the given name that settles every permission.
func configuration(name string, req *agent.Request, host *agent.Host) (string, error) {
	// Snapshots serve only OpenCode's own undo, and cost a git run each step.
	layers := []string{
		cmp.Or(proc.Getenv(req.Env, configVariable), "{}"),
		fmt.Sprintf(`{"snapshot":false,"experimental":{"continue_loop_on_deny":true},"agent":{%q:{"mode":"primary","permission":%s}}}`, name, permissions(req, host)),
	}
	for _, server := range req.MCP {
		// A server inherits the environment, so server.Env needs no mention.
		layers = append(layers, fmt.Sprintf(`{"mcp":{%q:{"type":"local","enabled":true,"command":%s}}}`, server.Name, list(server.Command...)))
	}
	// OpenCode drops AGENTS.md with the rest of a project's configuration.
	if text := instructions.Read(req.Dir, "AGENTS.md", "CLAUDE.md"); text != "" && !req.Sandbox.RepositoryConfig {
		file, err := host.TempFile("*.md", []byte(text))
		if err != nil {
			return "", err
		}
		layers = append(layers, `{"instructions":`+list(file)+`}`)
	}
	merged := jsontext.Value("{}")
	for _, layer := range layers {
		var err error
		if merged, err = merge(merged, jsontext.Value(layer)); err != nil {
			return "", agent.Errorf(agent.InvalidRequest, "%s is not plain JSON: %v", configVariable, err).WithHint("Mend it, or move it to a file that OPENCODE_CONFIG names.")
		}
	}
	return string(merged), nil
}

// permissions is an allow list, so nothing asks, and neither the user's other
// MCP servers nor subagents, whose usage is hidden, are on offer. The last rule
// that matches wins.
func permissions(req *agent.Request, host *agent.Host) string {
	allowed := []string{"read", "glob", "grep", "list", "doom_loop"}
	if req.Permission != agent.ReadOnly {
		allowed = append(allowed, "edit", "bash", "lsp", "skill", "todowrite", "webfetch", "websearch")
	}
	for _, server := range req.MCP {
		allowed = append(allowed, server.Name+"_*")
	}
	rules := `{"*":"deny"`
	for _, tool := range allowed {
		rules += "," + quote(tool) + `:"allow"`
	}
	if req.Permission != agent.WorkspaceWrite || host.Confined() {
		return rules + `,"external_directory":"allow"}`
	}
	rules += `,"external_directory":{"*":"deny"`
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(req.AddDirs, req.Sandbox.Writable)))) {
		rules += "," + quote(filepath.Join(dir, "*")) + `:"allow"`
	}
	return rules + "}}"
}

// merge lays over on base: objects by name, arrays end to end. Whatever only
// one side has keeps its order, which matters to permissions.
func merge(base, over jsontext.Value) (jsontext.Value, error) {
	switch {
	case base.Kind() == '[' && over.Kind() == '[':
		var first, second []jsontext.Value
		if err := cmp.Or(json.Unmarshal(base, &first), json.Unmarshal(over, &second)); err != nil {
			return nil, err
		}
		return json.Marshal(append(first, second...), jsontext.PreserveRawStrings(true))
	case base.Kind() != '{':
		return over, nil
	}
	var members, added map[string]jsontext.Value
	if err := cmp.Or(json.Unmarshal(base, &members), json.Unmarshal(over, &added)); err != nil {
		return nil, err
	}
	for name, value := range added {
		if name == "command" { // One command line replaces another.
			delete(members, name)
		}
		var err error
		if members[name], err = merge(members[name], value); err != nil {
			return nil, err
		}
	}
	return json.Marshal(members, json.Deterministic(true), jsontext.PreserveRawStrings(true))
}

// quote also hides braces, since OpenCode expands {env:…} and {file:…}.
func quote(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // Invalid UTF-8 is replaced.
	return strings.ReplaceAll(string(quoted), "{", `\u007b`)
}

func list(texts ...string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text)
	}
	return "[" + strings.Join(quoted, ",") + "]"
}
