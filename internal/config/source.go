package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

// Source is a TOML file's text, kept to find the line of a bad value.
type Source struct {
	path, text           string
	lines                func() map[string]int
	inRepository, ofUser bool
}

// Decode fills into from the content of the file at path. Bad syntax, an unknown
// key or a value of the wrong type is refused with its line.
func Decode[T any](path, content string, into *T) (*Source, error) {
	s := &Source{path: path, text: content, lines: sync.OnceValue(func() map[string]int { return keyLines(content) })}
	_, s.inRepository = any(into).(*Project)
	_, s.ofUser = any(into).(*User)
	if err := toml.NewDecoder(strings.NewReader(content)).DisallowUnknownFields().Decode(into); err != nil {
		return nil, s.explain(err)
	}
	return s, nil
}

// Line returns the line of a dotted key or, if it is missing, of its table.
func (s *Source) Line(key string) int {
	lines, key := s.lines(), strings.ToLower(key)
	for lines[key] == 0 && strings.Contains(key, ".") {
		key, _, _ = strings.CutLast(key, ".")
	}
	return max(lines[key], 1)
}

// explain puts the decoder's error in the file's terms rather than Go's.
func (s *Source) explain(err error) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		return s.unknownKey(&unknown.Errors[0])
	}
	decode, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return agent.Errorf(record.InvalidConfig, "%s: %v", s.path, err)
	}
	line, column := decode.Position()
	rest := s.lineText(line)
	rest = rest[min(max(column-1, 0), len(rest)):]
	// The decoder has no position for a list inside a list.
	line = max(line, s.lines()[strings.ToLower(strings.Join(decode.Key(), "."))])
	message := strings.TrimPrefix(decode.Error(), "toml: ")
	if lookalike := text.Lookalike(rest); lookalike != "" {
		message = lookalike
	} else if strings.HasPrefix(message, "invalid escape") {
		message += ": double a backslash, or use single quotes"
	} else if _, goType, ok := strings.Cut(message, " of type "); ok {
		message = "this value must be " + describe(goType)
	} else if strings.HasPrefix(message, "cannot store an array table") {
		message = "no key takes a [[list of tables]]: write [table], [table.NAME] or key = value"
	} else if strings.HasPrefix(message, "cannot store a table") {
		message = "this is not a [table]: write it as key = value"
	}
	return agent.Errorf(record.InvalidConfig, "%s:%d: %s", s.path, line, message).WithHint("%s", s.quote(line))
}

func (s *Source) unknownKey(at *toml.DecodeError) error {
	line, _ := at.Position()
	key := at.Key()
	table := strings.ToLower(key[0]) // The decoder ignores case.
	if s.inRepository && slices.Contains([]string{"agents", "prices", "sandbox", "mcp"}, table) {
		return agent.Errorf(record.InvalidConfig, "%s:%d: %s is allowed only in your user file, not in a repository", s.path, line, table).
			WithHint("move it to ~/.config/millrun/config.toml, or the file that MILLRUN_CONFIG names")
	}
	hint := "check its spelling, and that it stands above any [table] that it does not belong to"
	if s.ofUser && table == "prices" {
		hint = `the keys are input, cached and output; a model's name with a dot goes in quotes, such as [prices."gpt-5.5"]`
	}
	return agent.Errorf(record.InvalidConfig, "%s:%d: unknown key %s", s.path, line, strings.Join(key, ".")).WithHint("%s", hint)
}

func describe(goType string) string {
	switch goType {
	case "[]string":
		return `a list of strings, such as ["one", "two"]`
	case "string":
		return "a string in quotes"
	case "config.Duration":
		return durationForm
	case "int", "*int", "int64":
		return "a whole number, without quotes"
	case "float64", "*float64":
		return "a number, without quotes"
	case "bool", "*bool":
		return "true or false"
	}
	return "a [table]"
}

func (s *Source) quote(number int) string {
	return fmt.Sprintf("%d | %s", number, text.Cut(s.lineText(number), 200))
}

func (s *Source) lineText(number int) string {
	lines := strings.Split(s.text, "\n")
	return lines[min(max(number, 1), len(lines))-1]
}

// keyLines maps each dotted key in a file, in lower case, to its first line.
func keyLines(content string) map[string]int {
	lines, line, counted := map[string]int{}, 1, 0
	var parser unstable.Parser
	parser.Reset([]byte(content))
	var visit func(prefix []string, node *unstable.Node) []string
	visit = func(prefix []string, node *unstable.Node) []string {
		path := slices.Clone(prefix)
		for part := node.Key(); part.Next(); {
			// The parser would count from the file's start for each key.
			offset := int(part.Node().Raw.Offset)
			line, counted = line+strings.Count(content[counted:offset], "\n"), offset
			path = append(path, string(part.Node().Data))
			if key := strings.ToLower(strings.Join(path, ".")); lines[key] == 0 {
				lines[key] = line
			}
		}
		if node.Kind == unstable.KeyValue && node.Value().Kind == unstable.InlineTable {
			for child := node.Value().Children(); child.Next(); {
				visit(path, child.Node())
			}
		}
		return path
	}
	var table []string
	for parser.NextExpression() {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			visit(table, node)
		} else {
			table = visit(nil, node)
		}
	}
	return lines
}
