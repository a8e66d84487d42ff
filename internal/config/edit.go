package config

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

// ParseProject is [LoadProject] for text that is not yet in the file at path.
func ParseProject(path, content string) (*Project, error) {
	if _, err := text.Read(strings.NewReader(content), maxFileBytes); err != nil {
		return nil, agent.Errorf(record.InvalidConfig, "%s %v", path, err)
	}
	project := &Project{}
	file, err := Decode(path, content, project)
	if err != nil {
		return nil, err
	}
	return project, file.report(project.problems())
}

// Edit returns the text of a repository's file, changed to say what wanted does.
// Only the values that differ are touched, and every comment stays.
func Edit(path, content string, wanted *Project) (string, error) {
	for _, problem := range wanted.problems() {
		if !problem.onlyIfSet {
			return "", agent.Errorf(record.InvalidConfig, "%s %s", problem.key, problem.message)
		}
	}
	current, err := ParseProject(path, content)
	if current == nil {
		return "", err
	}
	if content != "" && !strings.HasSuffix(content, "\n") {
		content += "\n"
	}
	old, values := current.values(), wanted.values()
	keys := slices.Concat(slices.Collect(maps.Keys(old)), slices.Collect(maps.Keys(values)))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if old[key] != values[key] || err != nil && values[key] == "" { // A zero that is written out may be the file's fault.
			content = setKey(content, key, values)
		}
	}
	return content, nil
}

// values maps each dotted key to its value as TOML, or to nothing if it is unset.
func (p *Project) values() map[string]string {
	values := map[string]string{
		"agent": quote(p.Agent), "checks": quoteAll(p.Checks), "setup": quoteAll(p.Setup), "copy": quoteAll(p.Copy),
		"limits.attempts": whole(p.Limits.Attempts), "limits.turns": whole(p.Limits.Turns), "limits.tokens": whole(p.Limits.Tokens),
		"limits.timeout": quote(p.Limits.Timeout), "limits.idle": quote(p.Limits.Idle), "limits.check_timeout": quote(p.Limits.CheckTimeout),
		"review.min_score": whole(p.Review.MinScore), "review.min_security": whole(p.Review.MinSecurity), "review.min_aspect": whole(p.Review.MinAspect),
		"gates.approve_before": quoteAll(p.Gates.ApproveBefore), "gates.low_confidence": quote(p.Gates.LowConfidence),
	}
	values["parallel_checks"], values["limits.cost_usd"] = "", ""
	if p.ParallelChecks != nil {
		values["parallel_checks"] = strconv.FormatBool(*p.ParallelChecks)
	}
	if p.Limits.CostUSD != 0 {
		values["limits.cost_usd"] = strconv.FormatFloat(p.Limits.CostUSD, 'g', -1, 64)
	}
	for name, role := range p.Roles {
		table := "roles." + name + "."
		values[table+"agent"], values[table+"model"], values[table+"effort"] = quote(role.Agent), quote(role.Model), quote(role.Effort)
		values[table+"stronger_model"], values[table+"fallback"] = quote(role.StrongerModel), quoteAll(role.Fallback)
	}
	return values
}

func whole[T int | int64](n T) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(int64(n), 10)
}

// quote relies on TOML having JSON's escapes.
func quote[T ~string](s T) string {
	if s == "" {
		return ""
	}
	quoted, _ := jsontext.AppendQuote(nil, string(s)) // What is not UTF-8 is replaced.
	return strings.ReplaceAll(string(quoted), "\x7f", `\u007f`)
}

func quoteAll(list []string) string {
	if list == nil {
		return ""
	}
	quoted := make([]string, len(list))
	for i, item := range list {
		quoted[i] = cmp.Or(quote(item), `""`)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// statement is a [table] header or a key = value, with its place in the text.
type statement struct {
	// table is the header in force, or the statement's own; key is empty for a
	// header, and else includes the table.
	table, key string
	// The line begins at line and the next at next. The value lies from value to end.
	line, value, end, next int
	// comments are those inside the value, a line each.
	comments string
}

func statements(content string) (all []statement) {
	parser := unstable.Parser{KeepComments: true}
	parser.Reset([]byte(content))
	table := ""
	for parser.NextExpression() {
		node := parser.Expression()
		if node.Kind == unstable.Comment {
			continue
		}
		var parts [][]byte
		var keyEnd int
		for part := node.Key(); part.Next(); {
			parts, keyEnd = append(parts, part.Node().Data), int(part.Node().Raw.Offset+part.Node().Raw.Length)
		}
		name := strings.ToLower(string(bytes.Join(parts, []byte(".")))) // The decoder ignores case.
		s := statement{line: strings.LastIndexByte(content[:keyEnd], '\n') + 1, end: keyEnd}
		if node.Kind == unstable.KeyValue {
			s.key, s.end, s.comments = strings.TrimPrefix(table+"."+name, "."), int(node.Raw.Offset+node.Raw.Length), commentsIn(node)
			s.value = len(content) - len(strings.TrimLeft(content[keyEnd:], " \t="))
		} else {
			table = name
		}
		s.table, s.next = table, s.end+strings.IndexByte(content[s.end:], '\n')+1
		all = append(all, s)
	}
	return all
}

func commentsIn(node *unstable.Node) (comments string) {
	if node.Kind == unstable.Comment {
		comments = string(node.Data) + "\n"
	}
	for child := node.Children(); child.Next(); {
		comments += commentsIn(child.Node())
	}
	return comments
}

// setKey gives one key its value in values, or removes it if it has none there.
func setKey(content, key string, values map[string]string) string {
	table := key[:max(strings.LastIndexByte(key, '.'), 0)]
	var neighbour *statement
	for _, s := range statements(content) {
		switch {
		case s.key == key:
			return s.replace(content, values[key])
		case strings.HasPrefix(key, s.key+"."):
			return s.replace(content, inlineTable(s.key, values))
		case s.table == table, len(s.table) < len(table) && strings.HasPrefix(s.key, table+"."):
			neighbour = &s
		}
	}
	assign := func(within string) string { return strings.TrimPrefix(key, within+".") + " = " + values[key] + "\n" }
	switch {
	case values[key] == "":
		return content
	case neighbour != nil:
		return content[:neighbour.next] + assign(neighbour.table) + content[neighbour.next:]
	case table == "":
		return assign("") + content
	}
	return strings.TrimPrefix(content+"\n", "\n") + "[" + table + "]\n" + assign(table)
}

// replace gives the statement another value, or with none removes it.
func (s statement) replace(content, value string) string {
	before := content[:s.line] + s.comments
	if value != "" {
		return before + content[s.line:s.value] + value + content[s.end:]
	}
	return before + strings.TrimLeft(content[s.end:s.next], " \t\r\n") + content[s.next:]
}

func inlineTable(table string, values map[string]string) string {
	var members []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if member, ok := strings.CutPrefix(key, table+"."); ok && values[key] != "" {
			members = append(members, member+" = "+values[key])
		}
	}
	if members == nil {
		return ""
	}
	return "{ " + strings.Join(members, ", ") + " }"
}

// ReadProject returns the text of the file at path; none if there is no file.
func ReadProject(path string) (string, error) {
	content, err := readText(path, true)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return content, err
}
