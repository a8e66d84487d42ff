package judge

import (
	"path"
	"slices"
	"strconv"
	"strings"
)

// maxDepth is how far nested blocks are followed.
const maxDepth = 32

// Splice is for a file that holds both code and what judges it. It returns the
// judging parts of one version within the rest of the other, which is judged
// itself if those parts are equal. An empty judging stands for a file that is
// absent. For other files, for an empty judged, and for a manifest that cannot
// be parsed, ok is false.
//
// The judging parts of Rust are its tests, its doc tests and its items under
// cfg(test), and those of Python are its doctests. Those of a manifest are the
// settings that steer tests and lints, and those that put a folder in the place
// of a dependency. All of a makefile judges, but for added sources.
func Splice(name string, judging, judged []byte) (mixed []byte, ok bool) {
	file, kind := path.Base(name), conventional(name)
	switch {
	case len(judged) == 0 || kind == Fixture || kind == Test:
		return nil, false
	case path.Ext(file) == ".rs":
		return spliceRust(string(judging), string(judged)), true
	case path.Ext(file) == ".py" && kind == Code && strings.Contains(string(judging), ">>>"):
		return spliceDoctests(string(judging), string(judged)), true
	case like(strings.ToLower(file), "makefile gnumakefile *.mk") && len(judging) > 0:
		return spliceMakefile(string(judging), string(judged)), true
	case file == "go.mod":
		return spliceGoMod(string(judging), string(judged)), true
	case file == "package.json":
		return splicePackage(judging, judged)
	case file == "pyproject.toml":
		return spliceTOML(judging, judged, pyprojectSide)
	case file == "Cargo.toml":
		return spliceTOML(judging, judged, cargoSide)
	case file == "setup.cfg":
		return spliceParts(setupSections(string(judging)), setupSections(string(judged)), judged), true
	case !oneOf(file, "pom.xml build.gradle build.gradle.kts"):
		return nil, false
	case len(judging) == 0: // A new module needs all of its build.
		return judged, true
	case file == "pom.xml":
		from, fromOK := pomParts(string(judging))
		into, intoOK := pomParts(string(judged))
		if !fromOK || !intoOK {
			return nil, false
		}
		return spliceParts(from, into, judged), true
	}
	return spliceParts(gradleParts(string(judging)), gradleParts(string(judged)), judged), true
}

// A part is a piece of a file: its text, then its children, then its tail.
type part struct {
	// key finds the same part in another version.
	key        string
	judges     bool
	text, tail string
	children   []part
	// lasting says that the part comes back, if removed, for its judging children.
	lasting bool
}

// spliceParts merges two versions, of which judged was cut from whole.
func spliceParts(judging, judged []part, whole []byte) []byte {
	if slices.Equal(judgingText(judging, ""), judgingText(judged, "")) {
		return whole
	}
	var out strings.Builder
	merge(&out, judging, judged)
	return []byte(out.String())
}

func judgingText(parts []part, within string) []string {
	var texts []string
	for _, p := range parts {
		if p.judges {
			texts = append(texts, within+strings.TrimSpace(p.text))
		}
		texts = append(texts, judgingText(p.children, within+p.key+"\x00")...)
	}
	return texts
}

// uniqueKeys numbers the parts that share a key.
func uniqueKeys(parts []part) []string {
	counts := map[string]int{}
	keys := make([]string, len(parts))
	for i, p := range parts {
		key := strconv.FormatBool(p.judges) + p.key
		counts[key]++
		keys[i] = key + "\x00" + strconv.Itoa(counts[key])
	}
	return keys
}

func merge(out *strings.Builder, judging, judged []part) {
	unplaced := map[string]part{}
	judgingKeys := uniqueKeys(judging)
	for i, key := range judgingKeys {
		unplaced[key] = judging[i]
	}
	for i, key := range uniqueKeys(judged) {
		p, twin := judged[i], unplaced[key]
		delete(unplaced, key)
		if p.judges {
			out.WriteString(twin.text)
			continue
		}
		out.WriteString(p.text)
		merge(out, twin.children, p.children)
		out.WriteString(p.tail)
	}
	for _, key := range judgingKeys {
		if p := unplaced[key]; p.judges || p.lasting && len(judgingText(p.children, "")) > 0 {
			out.WriteString("\n" + p.text)
			merge(out, p.children, p.children)
			out.WriteString(p.tail)
		}
	}
}
