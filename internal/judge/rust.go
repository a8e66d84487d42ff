package judge

import (
	"slices"
	"strings"
)

// An item is a function, module, type or the like in Rust.
type item struct {
	// from, body and to are tokens. body is the opening brace, if it has children.
	from, body, to int
	line           int
	keyword, name  string
	// attributes are without spaces and brackets: cfg(test).
	attributes []string
	children   []item
}

func isTestAttribute(attribute string) bool {
	name, _, _ := strings.Cut(attribute, "(")
	return like(name, "test *::test")
}

// isCaseAttribute reports whether a macro makes tests, under names of its own.
func isCaseAttribute(attribute string) bool {
	return like(attribute, "rstest* test_case* test_matrix* quickcheck proptest*")
}

func isTestGate(attribute string) bool {
	return like(attribute, "cfg(test) cfg(doctest) cfg(all(test,* cfg(all(*,test))")
}

func (it item) isTest() bool {
	return slices.ContainsFunc(it.attributes, func(a string) bool { return isTestAttribute(a) || isCaseAttribute(a) })
}

func (it item) judges() bool {
	return it.isTest() || slices.ContainsFunc(it.attributes, isTestGate)
}

func (it item) key() string { return it.keyword + " " + it.name }

func rustItems(s *source, from, to, depth int) []item {
	var items []item
	for i := from; i < to; {
		it := item{from: i}
		if s.text(i) == "#" && s.text(i+1) == "!" {
			i = min(to, s.after(i+2))
			items = append(items, item{from: it.from, to: i, keyword: "#!", name: s.joined(it.from+3, i-1)})
			continue
		}
		for ; s.text(i) == "#" && s.text(i+1) == "["; i = s.after(i + 1) {
			it.attributes = append(it.attributes, s.joined(i+2, s.after(i+1)-1))
		}
		for i < to && (oneOf(s.text(i), `pub ( async unsafe default "C"`) || oneOf(s.text(i), "const extern") && oneOf(s.text(i+1), `fn unsafe async "C"`)) {
			i = s.after(i)
		}
		head := i
		it.keyword, it.name = s.text(head), s.text(head+1)
		it.line = s.tokens[min(head, to-1)].line
		for i < to && s.text(i) != ";" && (s.text(i) != "{" || oneOf(it.keyword, "use const static type")) {
			i = s.after(i)
		}
		if !oneOf(it.keyword, "fn mod struct enum trait type const static") {
			it.name = s.joined(head+1, i)
		}
		if s.text(i) == "{" && oneOf(it.keyword, "mod impl trait") && s.tokens[i].closer > 0 && depth < maxDepth {
			it.body, it.children = i, rustItems(s, i+1, s.tokens[i].closer, depth+1)
		}
		i = min(to, s.after(i))
		it.to = i
		items = append(items, it)
	}
	return items
}

// A rustFile is one version of a source, with its items.
type rustFile struct {
	*source
	items []item
}

func parseRust(content string) rustFile {
	s := lex(content, rust)
	return rustFile{s, rustItems(s, 0, len(s.tokens), 0)}
}

func spliceRust(judging, judged string) []byte {
	from, into := parseRust(judging), parseRust(judged)
	if slices.ContainsFunc(from.items, func(it item) bool { return it.keyword == "#!" && isTestGate(it.name) }) {
		return []byte(judging)
	}
	return spliceParts(from.parts(into), into.parts(from), []byte(judged))
}

func (f rustFile) parts(other rustFile) []part {
	children, end := f.partsOf(f.items, other.items, 0)
	return []part{{children: children, tail: f.content[end:]}}
}

// partsOf cuts up items, whose text begins at offset, and returns where it ends.
// others are the items in the same place in the other version.
func (f rustFile) partsOf(items, others []item, offset int) ([]part, int) {
	twins, ungated := map[string]item{}, map[string]bool{}
	for _, it := range others {
		twins[it.key()] = it
		ungated[it.key()] = ungated[it.key()] || !it.judges() && !slices.ContainsFunc(it.attributes, func(a string) bool { return like(a, "cfg(*") })
	}
	variants := map[string]int{}
	for _, it := range items {
		variants[it.key()]++
	}
	var parts []part
	for _, it := range items {
		start, end := f.tokens[it.from].start, f.tokens[it.to-1].end
		twin := twins[it.key()]
		p := part{key: it.key(), text: f.content[offset:end]}
		// A test stays one under any gate. A helper that the code now uses does
		// not, unless it is a double that only tests get.
		isTests := func(it item) bool {
			return it.isTest() || it.judges() && it.keyword == "mod" && mentions(it.name, "test")
		}
		p.judges = isTests(it) || isTests(twin) || it.judges() && (!ungated[it.key()] || variants[it.key()] > 1)
		comments := f.content[offset:start]
		if offset == 0 { // The file's own documentation stays first.
			at := 0
			if last := strings.LastIndex(comments, "//!"); last >= 0 {
				at = last + strings.IndexByte(comments[last:], '\n') + 1
			}
			parts = append(parts, documentation("file", comments[:at]))
			comments, p.text = comments[at:], p.text[at:]
		}
		if !p.judges {
			parts = append(parts, documentation("doc "+it.key(), comments))
			p.text = f.content[start:end]
			if it.body > 0 {
				var inner int
				p.children, inner = f.partsOf(it.children, twin.children, f.tokens[it.body].end)
				p.text, p.tail = f.content[start:f.tokens[it.body].end], f.content[inner:end]
			}
		}
		parts, offset = append(parts, p), end
	}
	return parts, offset
}

// documentation cuts the comments before an item into prose and examples.
func documentation(key, comments string) part {
	indent := strings.LastIndexByte(comments, '\n') + 1
	doc := part{key: key, tail: comments[indent:]}
	example, offset := -1, 0
	for line := range strings.Lines(comments[:indent]) {
		text := strings.TrimSpace(line)
		isFence := like(text, "///* //!*") && strings.HasPrefix(strings.TrimSpace(text[3:]), "```")
		switch {
		case isFence && example >= 0:
			doc.children = append(doc.children, part{judges: true, text: comments[example : offset+len(line)]})
			example = -1
		case isFence:
			example = offset
		case example < 0:
			doc.children = append(doc.children, part{text: line})
		}
		offset += len(line)
	}
	if example >= 0 {
		doc.children = append(doc.children, part{judges: true, text: comments[example:indent]})
	}
	return doc
}
