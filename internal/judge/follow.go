package judge

import (
	"encoding/json"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// maxReads and maxSteps end the search in a tree built to prolong it.
	maxReads = 200
	maxSteps = 20_000
	shells   = "sh bash dash zsh ksh"
)

// A follower finds the files behind command lines.
type follower struct {
	*Map
	tree    fs.FS
	texts   map[string]string
	listed  map[string][]string
	visited map[string]bool
	steps   int
}

// An origin is where a command was found.
type origin struct {
	// dir is the working directory, and script the file that holds the command.
	dir, script string
	// own is set on a check's own command line.
	own bool
	// examined is set where a program may well be the thing under test: within
	// a test, or with its output read.
	examined bool
}

func newFollower(tree fs.FS) *follower {
	return &follower{
		Map:  &Map{behind: map[string]bool{}, named: map[string]bool{}},
		tree: tree, texts: map[string]string{}, listed: map[string][]string{}, visited: map[string]bool{},
	}
}

// read returns a file's text, or "" if it has none.
func (f *follower) read(name string) string {
	text, known := f.texts[name]
	if !known && len(f.texts) < maxReads {
		content, _ := fs.ReadFile(f.tree, name)
		text = string(content)
		f.texts[name] = text
	}
	return text
}

func (f *follower) list(dir string) []string {
	names, known := f.listed[dir]
	if !known && len(f.listed) < maxReads {
		entries, _ := fs.ReadDir(f.tree, dir)
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		f.listed[dir] = names
	}
	return names
}

// once reports whether this is the first visit to a place.
func (f *follower) once(place ...string) bool {
	key := strings.Join(place, "\x00")
	first := !f.visited[key] && f.steps < maxSteps
	f.visited[key] = true
	f.steps++
	return first
}

// unknown stands for the part of a word that only running the script would give.
const unknown = "\x00"

func (f *follower) shell(text string, at origin) {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil { // Some lines may still make sense.
		if lines := strings.Split(text, "\n"); len(lines) > 1 {
			for _, line := range lines {
				f.shell(line, at)
			}
		}
		return
	}
	f.walk(file, at, map[string]string{})
}

func (f *follower) walk(root syntax.Node, at origin, variables map[string]string) {
	examined := func() origin { return origin{dir: at.dir, script: at.script, own: at.own, examined: true} }
	syntax.Walk(root, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst, *syntax.ProcSubst:
			if node != root {
				f.walk(node, examined(), variables)
				return false
			}
		case *syntax.Subshell:
			if node != root {
				f.walk(node, at, variables)
				return false
			}
		case *syntax.BinaryCmd:
			if node.Op == syntax.Pipe {
				f.walk(node.X, examined(), variables)
				f.walk(node.Y, examined(), variables)
				return false
			}
		case *syntax.Stmt:
			if node != root && slices.ContainsFunc(node.Redirs, func(r *syntax.Redirect) bool {
				return r.Op == syntax.RdrOut && r.Word.Lit() != "/dev/null"
			}) {
				f.walk(node, examined(), variables)
				return false
			}
		case *syntax.Assign:
			if node.Name != nil && node.Value != nil {
				variables[node.Name.Value] = spell(node.Value.Parts, variables)
			}
		case *syntax.CallExpr:
			var words []string
			for _, word := range node.Args {
				words = append(words, spell(word.Parts, variables))
			}
			if len(words) == 2 && words[0] == "cd" {
				at.dir = f.enter(at, words[1])
			} else {
				f.command(words, at)
			}
		}
		return true
	})
}

func spell(parts []syntax.WordPart, variables map[string]string) string {
	const maxWord = 4096
	var word strings.Builder
	for _, part := range parts {
		text := unknown
		switch part := part.(type) {
		case *syntax.Lit:
			text = part.Value
		case *syntax.SglQuoted:
			text = part.Value
		case *syntax.DblQuoted:
			text = spell(part.Parts, variables)
		case *syntax.ParamExp:
			if part.Param != nil && variables[part.Param.Value] != "" && len(variables[part.Param.Value]) < maxWord {
				text = variables[part.Param.Value]
			} else if part.Exp != nil && part.Exp.Word != nil && part.Exp.Op == syntax.DefaultUnsetOrNull {
				text = spell(part.Exp.Word.Parts, variables)
			}
		}
		word.WriteString(text)
	}
	return word.String()
}

// resolve returns the paths that a word may mean. An unknown start, as in
// "$(dirname "$0")/x.sh", is taken for the script's folder or the root.
func (at origin) resolve(word string) []string {
	names := []string{path.Join(at.dir, word)}
	if rest, found := strings.CutPrefix(word, unknown); found && (rest == "" || rest[0] == '/') {
		names = []string{path.Join(path.Dir(at.script), rest), path.Join(".", rest)}
	} else if path.IsAbs(word) {
		return nil
	}
	return slices.DeleteFunc(names, func(name string) bool { return !fs.ValidPath(name) || strings.Contains(name, unknown) })
}

func (f *follower) enter(at origin, word string) string {
	for _, dir := range at.resolve(word) {
		if dir == "." || len(f.list(dir)) > 0 {
			return dir
		}
	}
	return at.dir
}

func (f *follower) command(words []string, at origin) {
	if len(words) == 0 {
		return
	}
	program, args := path.Base(words[0]), words[1:]
	operand := slices.IndexFunc(args, func(arg string) bool {
		return !strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") && strings.Trim(arg, "0123456789sm") != ""
	})
	switch {
	case oneOf(program, "env exec time timeout nice nohup command xvfb-run cross-env npx bunx c8 nyc"),
		oneOf(program, "uv poetry pipenv pdm hatch bundle coverage run"):
		if operand >= 0 {
			f.command(args[operand:], at)
		}
	case oneOf(words[0], ". source"):
		if len(args) > 0 {
			f.run(args[0], origin{dir: at.dir, script: at.script, examined: true}, "sh")
		}
	case oneOf(program, "make gmake"):
		f.make(args, at)
	case oneOf(program, "npm pnpm yarn bun run-s run-p npm-run-all"):
		f.packageScripts(args, at)
	case oneOf(program, shells):
		if i := slices.IndexFunc(args, func(arg string) bool { return like(arg, "-*c") }); i >= 0 && i+1 < len(args) {
			if f.once(at.dir, args[i+1]) {
				f.shell(args[i+1], at)
			}
		} else if i := slices.IndexFunc(args, func(arg string) bool { return !like(arg, "-* pipefail") }); i >= 0 && !slices.Contains(args[:i], "-n") {
			f.run(args[i], at, "sh")
		}
	case like(program, "python python2* python3* node tsx ts-node ruby perl php lua elixir pwsh bats"):
		f.interpreter(args, at)
	case program == "go" && len(args) > 1 && args[0] == "run" && strings.HasSuffix(args[1], ".go"):
		f.run(args[1], origin{dir: at.dir, script: at.script, own: at.own, examined: !at.own}, "go")
	case oneOf(program, "jest vitest mocha eslint pytest mypy ruff golangci-lint tsc phpunit rspec"):
		f.settings(args, at)
	case strings.Contains(words[0], "/"):
		f.run(words[0], at, "")
	}
}

func (f *follower) interpreter(args []string, at origin) {
	for i := 0; i < len(args); i++ {
		flag, value, joined := strings.Cut(args[i], "=")
		if !joined && i+1 < len(args) {
			value = args[i+1]
		}
		switch {
		case oneOf(flag, "-c -e -p -l --eval --check"):
			return
		case flag == "-m":
			top, _, _ := strings.Cut(value, ".")
			if names := f.list(at.dir); !slices.Contains(names, top) && !slices.Contains(names, top+".py") && !slices.Contains(f.list(path.Join(at.dir, "src")), top) {
				f.modules = append(f.modules, top)
				f.command(args[i+1:], at)
			} else {
				f.run(strings.ReplaceAll(value, ".", "/")+".py", at, "python")
			}
			return
		case oneOf(flag, "-r --require --import --loader --test-reporter --test-global-setup --env-file -W -X -I"):
			f.setting(at.dir, value)
			if !joined {
				i++
			}
		case !strings.HasPrefix(flag, "-"):
			if mentions(flag, "node_modules/") {
				f.settings(args[i+1:], at)
			} else {
				f.run(flag, at, "other")
			}
			return
		}
	}
}

// run notes a file that a command runs, in a language or by its first line.
func (f *follower) run(word string, at origin, language string) {
	for _, name := range at.resolve(word) {
		if name == "." || strings.ContainsAny(name, "*?") {
			continue
		}
		inProduct := mentions("/"+name, "/src/ /lib/ /app/ /cmd/ /dist/ /build/ /target/")
		if at.own && !at.examined || isTooling(name) || !at.examined && !inProduct {
			f.behind[name] = true
			f.named[name] = f.named[name] || at.own
		}
		if !f.behind[name] || language != "sh" && language != "" || !f.once(at.dir, name) {
			continue
		}
		text := f.read(name)
		if first, _, _ := strings.Cut(text, "\n"); language == "sh" || strings.HasPrefix(first, "#!") && strings.Contains(first, "sh") || path.Ext(name) == ".sh" {
			f.shell(text, origin{dir: at.dir, script: name, examined: conventional(name) == Test})
		}
	}
}

// isTooling reports whether a file's name says that it is no part of the product.
func isTooling(name string) bool {
	words := strings.FieldsFunc(strings.ToLower(path.Base(name)), func(r rune) bool { return !unicode.IsLetter(r) })
	return conventional(name) != Code || like(name, "ci/* .ci/* hack/* .github/*") ||
		slices.ContainsFunc(words, func(word string) bool {
			return oneOf(word, "test tests check checks lint verify assert asserts assertions ci harness")
		})
}

func (f *follower) packageScripts(args []string, at origin) {
	var names []string
	dirs := []string{at.dir}
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		flag, value, joined := strings.Cut(args[i], "=")
		switch {
		case oneOf(flag, "--prefix -C --cwd --dir -w --workspace"):
			if !joined && i+1 < len(args) {
				i++
				value = args[i]
			}
			dirs = []string{f.enter(at, value)}
		case oneOf(flag, "--workspaces -ws -r --recursive"):
			for _, parent := range []string{"packages", "apps"} {
				for _, member := range f.list(path.Join(at.dir, parent)) {
					dirs = append(dirs, path.Join(at.dir, parent, member))
				}
			}
		case oneOf(flag, "exec jest vitest mocha"):
			f.command(slices.DeleteFunc(slices.Clone(args[i:]), func(arg string) bool { return arg == "--" }), at)
		case flag == "t":
			names = append(names, "test")
		default:
			names = append(names, flag, "pre"+flag, "post"+flag)
		}
	}
	for _, dir := range dirs {
		var manifest struct{ Scripts map[string]string }
		_ = json.Unmarshal([]byte(f.read(path.Join(dir, "package.json"))), &manifest) // The check reports a bad manifest.
		for _, script := range slices.Sorted(maps.Keys(manifest.Scripts)) {
			if like(script, strings.Join(names, " ")) && f.once(dir, "package.json", script) {
				f.shell(manifest.Scripts[script], origin{dir: dir, script: path.Join(dir, "package.json")})
			}
		}
	}
}

// settings notes the files that a runner's flags and configuration name.
func (f *follower) settings(args []string, at origin) {
	for i, arg := range args {
		flag, value, joined := strings.Cut(arg, "=")
		if !joined && i+1 < len(args) {
			value = args[i+1]
		}
		if like(flag, "-c -r --config --config-file --project --require --bootstrap --setupFiles* --globalSetup --reporter* --testResultsProcessor") {
			f.setting(at.dir, value)
		}
	}
	for _, name := range f.list(at.dir) {
		if like(name, "package.json jest.config.* vitest.config.* vite.config.* .mocharc.*") {
			f.namedIn(path.Join(at.dir, name))
		}
	}
}

// setting notes a file that is named as JavaScript would import it.
func (f *follower) setting(dir, word string) {
	name := path.Join(dir, strings.TrimPrefix(word, "<rootDir>"))
	if !strings.ContainsAny(word, "./") || strings.ContainsAny(word, "*^$\\"+unknown) || !fs.ValidPath(name) {
		return
	}
	f.behind[name] = true
	if !oneOf(path.Ext(name), scriptTypes+" .json") {
		for ext := range strings.FieldsSeq(scriptTypes) {
			f.behind[name+ext] = true
		}
	} else if mentions(path.Base(name), "config") || path.Ext(name) == ".json" {
		f.namedIn(name)
	}
}

// namedIn notes the set-up files that a JavaScript runner's configuration names.
func (f *follower) namedIn(config string) {
	const keys = "setupFiles setupFilesAfterEnv globalSetup globalTeardown testEnvironment environment runner testRunner testSequencer " +
		"reporters testResultsProcessor resolver transform preset snapshotSerializers snapshotResolver require"
	if !f.once("settings", config) {
		return
	}
	source := lex(f.read(config), javaScript)
	for i := 0; i < len(source.tokens); i++ {
		if !oneOf(strings.Trim(source.text(i), `"'`), keys) || source.text(i+1) != ":" || source.text(i+2) == "{" && mentions(source.text(i), "require") {
			continue
		}
		// In package.json, "require" is also a condition of the exports.
		if path.Base(config) == "package.json" && source.text(i) == `"require"` && source.text(i+2) != "[" {
			continue
		}
		end := i + 2
		for end < len(source.tokens) && !oneOf(source.text(end), ", } ;") {
			end = source.after(end)
		}
		for i += 2; i < end; i++ {
			if value, isLiteral := source.literal(i); isLiteral {
				f.setting(path.Dir(config), value)
			}
		}
	}
}
