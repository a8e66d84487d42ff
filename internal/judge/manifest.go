package judge

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// A side says which version a setting is taken from.
type side int

const (
	fromJudged side = iota
	fromJudging
	// fromBoth is for a group whose members differ in this.
	fromBoth
)

// Any tool may keep its settings in package.json, so the other keys are listed.
const packageKeys = `name version description keywords homepage bugs license author contributors maintainers funding repository private
	type main module browser types typings typesVersions exports imports bin files sideEffects man directories publishConfig
	*ependencies *ependenciesMeta overrides resolutions pnpm workspaces engines os cpu packageManager`

func splicePackage(judging, judged []byte) ([]byte, bool) {
	var from, into map[string]json.RawMessage
	if json.Unmarshal(judged, &into) != nil || into == nil || len(judging) > 0 && json.Unmarshal(judging, &from) != nil {
		return nil, false
	}
	if len(judging) == 0 && into["scripts"] != nil { // A new workspace must answer to its root's commands.
		from = map[string]json.RawMessage{"scripts": into["scripts"]}
	}
	mixed := maps.Clone(into)
	maps.DeleteFunc(mixed, func(key string, _ json.RawMessage) bool { return !like(key, packageKeys) })
	for key, value := range from {
		if !like(key, packageKeys) {
			mixed[key] = value
		}
	}
	restoreDependencies(from, mixed)
	if maps.EqualFunc(mixed, into, sameJSON) {
		return judged, true
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(mixed)
	return out.Bytes(), err == nil
}

func sameJSON(a, b json.RawMessage) bool {
	var compactA, compactB bytes.Buffer
	return json.Compact(&compactA, a) == nil && json.Compact(&compactB, b) == nil && bytes.Equal(compactA.Bytes(), compactB.Bytes())
}

func pyprojectSide(key string) side {
	switch {
	case oneOf(key, "tool tool.hatch tool.pdm tool.poetry tool.poetry.plugins project project.entry-points"):
		return fromBoth
	case like(key, "*.pytest11 tool.hatch.envs tool.pdm.scripts"):
		return fromJudging
	case like(key, "tool.poetry* tool.hatch.* tool.pdm.* tool.setuptools* tool.flit tool.uv tool.maturin tool.scikit-build tool.meson-python"):
		return fromJudged
	case like(key, "tool.*"):
		return fromJudging
	}
	return fromJudged
}

func cargoSide(key string) side {
	switch {
	case oneOf(key, "package lib bin workspace profile profile.dev profile.release"):
		return fromBoth
	case like(key, "test lints patch *.test *.doctest *.harness *.autotests *.lints *.default-members *.debug-assertions *.overflow-checks"):
		return fromJudging
	}
	return fromJudged
}

// A table is TOML of a shape that only its tools know.
type table = map[string]any

func spliceTOML(judging, judged []byte, sideOf func(key string) side) ([]byte, bool) {
	from, into := table{}, table{}
	if toml.Unmarshal(judging, &from) != nil || toml.Unmarshal(judged, &into) != nil {
		return nil, false
	}
	mixed := mergeTables(from, into, "", sideOf)
	if reflect.DeepEqual(mixed, into) {
		return judged, true
	}
	out, err := toml.Marshal(mixed)
	return out, err == nil
}

func mergeTables(judging, judged table, prefix string, sideOf func(string) side) table {
	mixed := table{}
	maps.Copy(mixed, judging)
	maps.Copy(mixed, judged)
	for key := range mixed {
		value := judged[key]
		switch sideOf(prefix + key) {
		case fromJudging:
			value = judging[key]
		case fromBoth:
			value = mergeValues(judging[key], value, prefix+key+".", sideOf)
		}
		if mixed[key] = value; value == nil {
			delete(mixed, key)
		}
	}
	return mixed
}

// mergeValues merges two tables, or two lists of tables by their names.
func mergeValues(judging, judged any, prefix string, sideOf func(string) side) any {
	if list, isList := judged.([]any); isList {
		twins := map[string]any{}
		others, _ := judging.([]any)
		for _, other := range others {
			twins[tableName(other)] = other
		}
		mixed := make([]any, len(list))
		for i, entry := range list {
			mixed[i] = entry
			if twin := twins[tableName(entry)]; twin != nil {
				mixed[i] = mergeValues(twin, entry, prefix, sideOf)
			}
		}
		return mixed
	}
	from, _ := judging.(table)
	into, _ := judged.(table)
	if mixed := mergeTables(from, into, prefix, sideOf); len(mixed) > 0 {
		return mixed
	} else if len(into) > 0 {
		return nil
	}
	return judged
}

func tableName(value any) string {
	entry, _ := value.(table)
	name, _ := entry["name"].(string)
	return name
}

func setupSections(content string) []part {
	parts := []part{{}}
	start, offset := 0, 0
	for line := range strings.Lines(content) {
		if name, _, found := strings.Cut(line, "]"); found && line[0] == '[' {
			parts[len(parts)-1].text, start = content[start:offset], offset
			parts = append(parts, part{key: name, judges: !like(name[1:], "metadata options options.* bdist* sdist build* egg_info install versioneer")})
		}
		offset += len(line)
	}
	last := &parts[len(parts)-1]
	last.text = content[start:]
	return parts
}
