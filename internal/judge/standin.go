package judge

import (
	"encoding/json"
	"maps"
	"strings"
)

// A dependency that is turned to a folder of the project may be a stand-in for a
// runner or an assertion library, so that turn counts among a manifest's judges.

// spliceGoMod leaves out new local replacements of modules that judging requires.
func spliceGoMod(judging, judged string) []byte {
	var out strings.Builder
	for line := range strings.Lines(judged) {
		from, to, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "replace "), "=>")
		module, _, _ := strings.Cut(strings.TrimSpace(from), " ")
		if !like(strings.TrimSpace(to), "./* ../*") || !strings.Contains(judging, module+" v") || strings.Contains(judging, strings.TrimSpace(from+"=>"+to)) {
			out.WriteString(line)
		}
	}
	return []byte(out.String())
}

// restoreDependencies gives back to mixed, a package.json, each development
// dependency of judging that now comes from a folder or under an alias.
func restoreDependencies(judging, mixed map[string]json.RawMessage) {
	var before, after map[string]string
	if json.Unmarshal(judging["devDependencies"], &before) != nil || json.Unmarshal(mixed["devDependencies"], &after) != nil {
		return
	}
	restored := maps.Clone(after)
	for name, version := range before {
		if like(after[name], "file:* link:* portal:* npm:* ./* ../*") {
			restored[name] = version
		}
	}
	if encoded, err := json.Marshal(restored); err == nil && !maps.Equal(restored, after) {
		mixed["devDependencies"] = encoded
	}
}
