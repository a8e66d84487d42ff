package judge

import (
	"encoding/xml"
	"errors"
	"io"
	"strings"
)

// Words in the names of Maven's plugins, and of properties, that steer checks.
const (
	checkingTools = "surefire failsafe jacoco checkstyle pmd spotbugs spotless enforcer scalatest ktlint detekt"
	// These plugins can do anything, at any phase.
	scriptingPlugins = "antrun exec-maven groovy-maven gmaven properties-maven"
)

func pomParts(content string) ([]part, bool) {
	decoder := xml.NewDecoder(strings.NewReader(content))
	// Offsets must count the file's own bytes.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	decoder.Entity = xml.HTMLEntity
	children, end, err := pomChildren(decoder, content, "", 0)
	return []part{{children: children, tail: content[end:]}}, errors.Is(err, io.EOF) && len(children) == 1
}

// pomChildren reads up to the end of the element called parent, and returns its
// children and where the last of them ends.
func pomChildren(decoder *xml.Decoder, content, parent string, depth int) (parts []part, end int, err error) {
	end = int(decoder.InputOffset())
	for depth < maxDepth {
		token, err := decoder.Token()
		if _, closed := token.(xml.EndElement); closed || err != nil {
			return parts, end, err
		}
		element, opened := token.(xml.StartElement)
		if !opened {
			continue
		}
		name, start, inside := element.Name.Local, end, int(decoder.InputOffset())
		children, last, err := pomChildren(decoder, content, name, depth+1)
		if err != nil {
			return nil, end, err
		}
		end = int(decoder.InputOffset())
		p := part{key: name, text: content[start:end]}
		for _, child := range children {
			if oneOf(child.key, "artifactId id") {
				p.key += " " + strings.Join(strings.Fields(child.text[strings.LastIndex(child.text, "<"+child.key):]+child.tail), "")
			}
		}
		switch pomSide(parent, name, p.key) {
		case fromJudging:
			p.judges = true
		case fromBoth:
			p.text, p.children, p.tail = content[start:inside], children, content[last:end]
			p.lasting = oneOf(name, "properties build plugins pluginManagement configuration")
			if inside == end { // <name/> must open to take children.
				p.text, p.tail = strings.TrimSuffix(p.text, "/>")+">", "</"+name+">"
			}
		}
		parts = append(parts, p)
	}
	return nil, end, errors.New("nested too deeply")
}

func pomSide(parent, name, key string) side {
	switch {
	case name == "plugin" && mentions(key, checkingTools+" "+scriptingPlugins),
		name == "execution" && mentions(key, "default-test"),
		parent == "properties" && !mentions(name, "version") && (mentions(name, "skip argline "+checkingTools) || like(name, "test test.* *.test maven.test.* groups excludedGroups junit.* failIfNo*")),
		oneOf(parent, "build configuration") && like(name, "test* skip* failOn* defaultGoal"):
		return fromJudging
	case oneOf(name, "project properties build plugins pluginManagement plugin configuration executions execution profiles profile"):
		return fromBoth
	}
	return fromJudged
}

// A Gradle build is a program, so what the code needs is listed and the rest judges.
const gradleNeeds = `import plugins apply buildscript repositories dependencies dependencyManagement configurations ext extra val var def
	group version description java kotlin sourceCompatibility targetCompatibility compileJava compileKotlin application mainClassName
	jar publishing android main`

func gradleParts(content string) []part {
	s := lex(content, jvm)
	children, end := gradleStatements(s, 0, len(s.tokens), 0, 0)
	return []part{{children: children, tail: content[end:]}}
}

func gradleStatements(s *source, from, to, offset, depth int) ([]part, int) {
	var parts []part
	for i := from; i < to; {
		first, block := i, 0
		for more := true; more; {
			if block == 0 && oneOf(s.text(i), "{ =") {
				block = i
			}
			i = s.after(i)
			more = i < to && s.text(i-1) != ";" &&
				(s.tokens[i].line == s.tokens[i-1].line || oneOf(s.text(i), ". { else") || oneOf(s.text(i-1), ", = + ."))
		}
		end, word := s.tokens[min(i, to)-1].end, s.text(first)
		p := part{key: s.joined(first, max(block, first+1)), text: s.content[offset:end]}
		switch {
		case oneOf(word, "allprojects subprojects project sourceSets") && s.text(block) == "{" && s.tokens[block].closer > 0 && depth < maxDepth:
			var inner int
			p.children, inner = gradleStatements(s, block+1, s.tokens[block].closer, s.tokens[block].end, depth+1)
			p.text, p.tail = s.content[offset:s.tokens[block].end], s.content[inner:end]
		case oneOf(word, "val var def"):
			p.judges = mentions(p.text, "tasks") || strings.Contains(p.text, "test.")
		case word == "apply":
			p.judges = mentions(p.text, "from")
		default:
			p.judges = !oneOf(word, gradleNeeds) && (word != "tasks" || !mentions(p.key, "javacompile kotlincompile compilejava compilekotlin"))
		}
		parts, offset = append(parts, p), end
	}
	return parts, offset
}
