package judge

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// A makefile is as much of make's language as leads to a target's commands.
type makefile struct {
	variables map[string]string
	rules     map[string]*rule
	first     string
	// expansions counts down, since variables may refer to each other.
	expansions int
}

type rule struct{ needs, recipe []string }

func (f *follower) make(args []string, at origin) {
	dir, file := at.dir, ""
	var targets []string
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "-C" && i+1 < len(args):
			i++
			dir = f.enter(at, args[i])
		case arg == "-f" && i+1 < len(args):
			i++
			file = args[i]
		case !strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") && strings.Trim(arg, "0123456789") != "":
			targets = append(targets, arg)
		}
	}
	for _, usual := range []string{"GNUmakefile", "makefile", "Makefile"} {
		if file == "" && slices.Contains(f.list(dir), usual) {
			file = usual
		}
	}
	if file == "" || !f.once(dir, file, strings.Join(targets, " ")) {
		return
	}
	m := &makefile{variables: map[string]string{"MAKE": "make", "CURDIR": ".", "PWD": "."}, rules: map[string]*rule{}, expansions: maxSteps}
	f.include(m, dir, file, map[string]bool{})
	if len(targets) == 0 {
		targets = []string{cmp.Or(m.variables[".DEFAULT_GOAL"], m.first)}
	}
	for i := 0; i < len(targets); i++ {
		r := m.rules[targets[i]]
		if r == nil || !f.once(dir, file, "target", targets[i]) {
			continue
		}
		targets = append(targets, r.needs...)
		if len(r.needs) > 0 {
			m.variables["<"] = r.needs[0]
		}
		for _, line := range r.recipe {
			f.shell(strings.TrimLeft(m.expand(line), "@-+ \t"), origin{dir: dir, script: path.Join(dir, file)})
		}
	}
	// What make builds is a product, even if it then runs it.
	for target, r := range m.rules {
		if name := path.Join(dir, target); len(r.recipe) > 0 && !f.named[name] && !isTooling(name) {
			delete(f.behind, name)
		}
	}
}

func (f *follower) include(m *makefile, dir, file string, included map[string]bool) {
	name := path.Join(dir, file)
	if included[name] {
		return
	}
	included[name], f.behind[name] = true, true
	var current []*rule
	for line := range strings.Lines(strings.ReplaceAll(f.read(name), "\\\n", " ")) {
		if strings.HasPrefix(line, "\t") {
			for _, r := range current {
				r.recipe = append(r.recipe, line)
			}
			continue
		}
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		colon, equals := strings.IndexByte(line, ':'), strings.IndexByte(line, '=')
		switch {
		case len(words) == 0:
		case oneOf(words[0], "include -include sinclude"):
			for _, other := range strings.Fields(m.expand(line))[1:] {
				f.include(m, dir, other, included)
			}
		case equals > 0 && (colon < 0 || colon >= equals-2):
			if names := strings.Fields(strings.TrimRight(line[:equals], ":?+!")); len(names) > 0 {
				variable, value := names[len(names)-1], strings.TrimSpace(line[equals+1:])
				if line[equals-1] == '+' {
					value = m.variables[variable] + " " + value
				}
				m.variables[variable] = value
			}
		case colon > 0:
			current = m.addRules(line[:colon], line[colon+1:])
		}
	}
}

func (m *makefile) addRules(targets, rest string) []*rule {
	needs, command, hasCommand := strings.Cut(strings.TrimPrefix(rest, ":"), ";")
	needed := strings.Fields(m.expand(needs))
	var rules []*rule
	for target := range strings.FieldsSeq(m.expand(targets)) {
		if m.first == "" && target[0] != '.' {
			m.first = target
		}
		r := cmp.Or(m.rules[target], &rule{})
		r.needs = append(r.needs, needed...)
		if hasCommand {
			r.recipe = append(r.recipe, command)
		}
		m.rules[target], rules = r, append(rules, r)
	}
	return rules
}

// expand fills in plain variables. Functions become a variable that no shell knows.
func (m *makefile) expand(text string) string {
	const maxLine = 1 << 20
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, "$")
		out.WriteString(before)
		if !found || rest == "" || out.Len() > maxLine {
			return out.String()
		}
		name, end := rest[:1], 1
		if name == "(" || name == "{" {
			for depth := 1; end < len(rest) && depth > 0; end++ {
				depth += strings.Count("({", rest[end:end+1]) - strings.Count(")}", rest[end:end+1])
			}
			name = rest[1:max(1, end-1)]
		}
		text = rest[end:]
		m.expansions--
		switch value, known := m.variables[name]; {
		case name == "$":
			out.WriteString("$")
		case known && m.expansions > 0:
			delete(m.variables, name)
			out.WriteString(m.expand(value))
			m.variables[name] = value
		case strings.Contains(name, " "):
			out.WriteString("${_}")
		}
	}
}

// spliceMakefile returns judging with the product's compiled sources that judged
// adds to its lines, without which the new code would not link.
func spliceMakefile(judging, judged string) []byte {
	isProduct := func(word string) bool {
		return oneOf(path.Ext(word), ".c .cc .cpp .cxx .h .hpp .m .s .S .o") && !isTooling(word)
	}
	fields := func(line string) []string { return strings.Fields(strings.ReplaceAll(line, "\\\n", " ")) }
	skeleton := func(line string) string { return strings.Join(slices.DeleteFunc(fields(line), isProduct), " ") }
	twins := map[string][]string{}
	for _, line := range logicalLines(judged) {
		twins[skeleton(line)] = append(twins[skeleton(line)], line)
	}
	var out []byte
	for _, line := range logicalLines(judging) {
		if key := skeleton(line); len(twins[key]) > 0 {
			twin := twins[key][0]
			had, has := fields(line), fields(twin)
			if twins[key] = twins[key][1:]; len(has) > len(had) && !slices.ContainsFunc(had, func(word string) bool { return !slices.Contains(has, word) }) {
				line = twin
			}
		}
		out = append(out, strings.TrimSuffix(line, "\n")+"\n"...)
	}
	return out
}

// logicalLines cuts a makefile into lines, keeping continued ones together.
func logicalLines(text string) []string {
	var lines []string
	start, end := 0, 0
	for line := range strings.Lines(text) {
		if end += len(line); !strings.HasSuffix(line, "\\\n") || end == len(text) {
			lines, start = append(lines, text[start:end]), end
		}
	}
	return lines
}
