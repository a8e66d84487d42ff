// Package docs holds the manual, and the tests that keep it true.
package docs

import (
	"encoding/json"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/internal/cli"
	"github.com/millrun/millrun/internal/config"
)

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(content), "\r\n", "\n")
}

// matches yields each page's name with every match of a pattern in it. There must be some.
func matches(t *testing.T, pattern string) iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		pages, _ := filepath.Glob("*.md") // The pattern is valid.
		found := 0
		for _, page := range append(pages, "../README.md") {
			for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(read(t, page), -1) {
				if found++; !yield(page, match) {
					return
				}
			}
		}
		if found == 0 {
			t.Errorf("no page matches %s", pattern)
		}
	}
}

func block(language string) string { return "(?s)```" + language + "\n(.*?)```" }

// commandsIn returns the arguments of each call of millrun in a script.
func commandsIn(script string) (commands [][]string, err error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, err
	}
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 1 && call.Args[0].Lit() == "millrun" {
			words, err := expand.Fields(nil, call.Args[1:]...)
			if err != nil {
				return nil, err
			}
			commands = append(commands, words)
		}
	}
	return commands, nil
}

func TestCommandsParse(t *testing.T) {
	for page, match := range matches(t, block("sh")+"|(?m:^\\$ (millrun [^\n]*))") {
		commands, err := commandsIn(match[1] + match[2])
		if err != nil {
			t.Errorf("%s: %v", page, err)
		}
		for _, words := range commands {
			command, rest, err := cli.Command().Find(words)
			if err == nil {
				err = command.ParseFlags(rest)
			}
			if err == nil {
				err = command.ValidateArgs(command.Flags().Args())
			}
			if err != nil {
				t.Errorf("%s: millrun %q: %v", page, words, err)
			}
		}
	}
}

func TestEveryCommandIsListed(t *testing.T) {
	page := read(t, "commands.md")
	for _, command := range cli.Command().Commands() {
		if !regexp.MustCompile("`" + command.Name() + "[` ]").MatchString(page) {
			t.Errorf("commands.md does not list %s", command.Name())
		}
	}
}

func TestSettingsLoad(t *testing.T) {
	for page, match := range matches(t, block("toml")) {
		if page == "eval.md" || page == "mcp.md" {
			continue // Theirs are a suite, which package eval tests, and Codex's own file.
		}
		file := filepath.Join(t.TempDir(), "config.toml")
		if err := os.WriteFile(file, []byte(match[1]), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := config.LoadUser([]string{"MILLRUN_CONFIG=" + file}); err != nil {
			t.Errorf("%s: %v", page, err)
		}
	}
}

func TestJSONIsValid(t *testing.T) {
	for page, match := range matches(t, block("json")) {
		if !json.Valid([]byte(match[1])) {
			t.Errorf("%s: this is not JSON:\n%s", page, match[1])
		} else if _, err := millrun.ParseGraph(match[1]); page == "goals.md" && err != nil {
			t.Errorf("%s: %v", page, err)
		}
	}
}

func TestGoIsQuotedFromCodeThatRuns(t *testing.T) {
	squeezed := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	running := squeezed(read(t, "../examples/implement/main.go") + read(t, "../example_adapter_test.go"))
	for page, match := range matches(t, block("go")) {
		if !strings.Contains(running, squeezed(match[1])) {
			t.Errorf("%s: no example holds\n%s", page, match[1])
		}
	}
}

func TestLinksLead(t *testing.T) {
	for page, match := range matches(t, `\]\(([^):#]*)(?:#([^)]*))?\)`) {
		target := page
		if match[1] != "" {
			target = filepath.Join(filepath.Dir(page), match[1])
		}
		var anchors []string
		for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(read(t, target), -1) {
			anchors = append(anchors, strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
		}
		if match[2] != "" && !slices.Contains(anchors, match[2]) {
			t.Errorf("%s: %s has no heading %s", page, target, match[2])
		}
	}
}
