package judge

import (
	"go/ast"
	"go/doc"
	"go/parser"
	gotoken "go/token"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/millrun/millrun/internal/results"
)

// A Declaration is a test as its source declares it.
type Declaration struct {
	// Name is what [results.Test.Name] would be.
	Name string
	// Line is that of the name.
	Line int
	// Body is the test's source, with its decorators or attributes.
	Body string
	// Runners are those that could run it.
	Runners []results.Runner
}

// Declared returns the tests that a file declares, skipped ones included, in
// order. It leaves out those whose reported name the source does not tell,
// those that run only through a subclass, and those in fixtures.
func Declared(name string, content []byte) []Declaration {
	ext, kind := path.Ext(name), conventional(name)
	if kind == Test && (ext != ".py" || like(path.Base(name), "test*.py *_test.py")) || kind == Code && ext == ".rs" {
		return DeclaredInTests(name, content)
	}
	return nil
}

// DeclaredInTests is [Declared] for a file that holds tests, whatever its name.
func DeclaredInTests(name string, content []byte) []Declaration {
	switch ext := path.Ext(name); {
	case strings.HasSuffix(name, "_test.go"):
		return declaredInGo(string(content))
	case ext == ".py":
		return declaredInPython(lex(string(content), python))
	case oneOf(ext, scriptTypes):
		return declaredInJavaScript(lex(string(content), javaScript))
	case ext == ".rs":
		return declaredInRust(lex(string(content), rust))
	case oneOf(ext, ".java .kt"):
		return declaredInJava(lex(string(content), jvm))
	}
	return nil
}

func declaredInGo(content string) []Declaration {
	files := gotoken.NewFileSet()
	file, err := parser.ParseFile(files, "a_test.go", content, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return nil
	}
	examples := map[string]bool{}
	for _, example := range doc.Examples(file) {
		examples["Example"+example.Name] = example.Output != "" || example.EmptyOutput
	}
	var found []Declaration
	for _, declaration := range file.Decls {
		function, isFunction := declaration.(*ast.FuncDecl)
		if !isFunction || function.Recv != nil {
			continue
		}
		name := function.Name.Name
		next, _ := utf8.DecodeRuneInString(name[min(len("Test"), len(name)):])
		if examples[name] || like(name, "Test* Fuzz*") && name != "TestMain" && !unicode.IsLower(next) && function.Type.Params.NumFields() == 1 {
			start, end := files.PositionFor(function.Pos(), false), files.PositionFor(function.End(), false)
			found = append(found, Declaration{name, start.Line, content[start.Offset:end.Offset], []results.Runner{results.Go}})
		}
	}
	return found
}

// A statement is one logical line of Python.
type statement struct{ from, to, indent int }

func declaredInPython(s *source) []Declaration {
	return declaredInSuite(s, pythonStatements(s), []results.Runner{results.Pytest})
}

func pythonStatements(s *source) []statement {
	var statements []statement
	for i := 0; i < len(s.tokens); {
		from, start := i, s.tokens[i].start
		for i = s.after(i); i < len(s.tokens); i = s.after(i) {
			if s.text(i-1) != `\` && strings.Contains(s.content[s.tokens[i-1].end:s.tokens[i].start], "\n") {
				break
			}
		}
		statements = append(statements, statement{from, i, start - 1 - strings.LastIndexByte(s.content[:start], '\n')})
	}
	return statements
}

// declaredInSuite reads a module or the body of a class.
func declaredInSuite(s *source, statements []statement, runners []results.Runner) []Declaration {
	var found []Declaration
	for i, decorated := 0, 0; i < len(statements); {
		head, end := statements[i], i+1
		for end < len(statements) && statements[end].indent > head.indent {
			end++
		}
		keyword := head.from
		if s.text(keyword) == "async" {
			keyword++
		}
		name, from := s.text(keyword+1), statements[decorated].from
		switch s.text(keyword) {
		case "@":
			i = end
			continue
		case "__test__":
			if s.text(keyword+2) == "False" {
				return nil
			}
		case "def":
			if strings.HasPrefix(name, "test") && !mentions(s.joined(from, keyword), "fixture( fixture@ .fixture @fixture parameterized @data( @ddt. abstractmethod") {
				found = append(found, Declaration{name, s.tokens[keyword].line, s.span(from, statements[end-1].to), runners})
			}
		case "class":
			bases := s.joined(keyword+2, s.after(keyword+2))
			switch {
			case like(name, "*Mixin *Base Base* Abstract* TestBase* _*") || strings.Contains(bases, "ABC"):
			case strings.Contains(bases, "TestCase"):
				found = append(found, declaredInSuite(s, statements[i+1:end], []results.Runner{results.Pytest, results.Unittest})...)
			case strings.HasPrefix(name, "Test"):
				found = append(found, declaredInSuite(s, statements[i+1:end], []results.Runner{results.Pytest})...)
			}
		}
		i, decorated = end, end
	}
	return found
}

func declaredInJavaScript(s *source) []Declaration {
	runners := []results.Runner{results.Jest, results.Vitest}
	var found []Declaration
	for i := range s.tokens {
		if s.text(i-1) == "from" || s.text(i-2) == "require" {
			switch module, _ := s.literal(i); module {
			case "node:test":
				runners = []results.Runner{results.Node}
			case "vitest":
				runners = []results.Runner{results.Vitest}
			case "@jest/globals":
				runners = []results.Runner{results.Jest}
			case "@playwright/test", "ava", "tap", "tape", "uvu", "mocha", "bun:test":
				return nil
			}
		}
		isSubtest := s.text(i) == "test" && s.text(i-1) == "." && s.text(i-2) == "t"
		if !isSubtest && (!oneOf(s.text(i), "test it xit xtest fit") || s.text(i-1) == ".") {
			continue
		}
		call := i + 1
		for s.text(call) == "." && oneOf(s.text(call+1), "skip only todo concurrent sequential failing fails skipIf runIf") {
			if call += 2; strings.HasSuffix(s.text(call-1), "If") {
				call = s.after(call)
			}
		}
		if title, isLiteral := s.literal(call + 1); isLiteral && s.text(call) == "(" && oneOf(s.text(call+2), ", )") {
			found = append(found, Declaration{Name: title, Line: s.tokens[call+1].line, Body: s.span(i, s.after(call))})
		}
	}
	for i := range found {
		found[i].Runners = runners
	}
	return found
}

func declaredInRust(s *source) []Declaration {
	var found []Declaration
	var visit func(items []item)
	visit = func(items []item) {
		for _, it := range items {
			if it.keyword == "fn" && slices.ContainsFunc(it.attributes, isTestAttribute) && !slices.ContainsFunc(it.attributes, isCaseAttribute) {
				found = append(found, Declaration{it.name, it.line, s.span(it.from, it.to), []results.Runner{results.Cargo}})
			}
			visit(it.children)
		}
	}
	visit(rustItems(s, 0, len(s.tokens), 0))
	return found
}

func declaredInJava(s *source) []Declaration {
	var found []Declaration
	for i := 0; i < len(s.tokens); i++ {
		if s.text(i) == "interface" || s.text(i) == "abstract" && s.text(i+1) == "class" || s.text(i) == "DisplayNameGeneration" && s.text(i-1) == "@" {
			for i < len(s.tokens) && s.text(i) != "{" {
				i = s.after(i)
			}
			i = s.after(i) - 1
			continue
		}
		from, isTest, renamed := i, false, false
		for s.text(i) == "@" && !oneOf(s.text(i+1), "interface DisplayNameGeneration") {
			for i += 2; s.text(i) == "."; {
				i += 2
			}
			isTest, renamed = isTest || s.text(i-1) == "Test", renamed || s.text(i-1) == "DisplayName"
			if s.text(i) == "(" {
				i = s.after(i)
			}
		}
		if !isTest || renamed {
			i = max(from, i-1)
			continue
		}
		for i < len(s.tokens) && !oneOf(s.text(i), "( { ;") {
			i++
		}
		if name := i - 1; s.text(i) == "(" {
			for i < len(s.tokens) && !oneOf(s.text(i), "{ ; } @") {
				i = s.after(i)
			}
			end := i
			if s.text(i) == "{" {
				end = s.after(i)
			}
			found = append(found, Declaration{strings.Trim(s.text(name), "`"), s.tokens[name].line, s.span(from, end), []results.Runner{results.JUnit}})
			i = end - 1
		}
	}
	return found
}
