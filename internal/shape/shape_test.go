package shape_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/millrun/millrun/internal/shape"
)

const review = `{"type":"object","required":["verdict"],"properties":{"verdict":{"type":"string","enum":["yes","no"]},` +
	`"n":{"type":"integer"},"notes":{"type":"array","items":{"$ref":"#/$defs/note"}}},` +
	`"$defs":{"note":{"type":"object","properties":{"text":{"type":"string","minLength":1}}}}}`

func compile(tb testing.TB, source string) *shape.Schema {
	tb.Helper()
	schema, err := shape.Compile([]byte(source))
	if err != nil {
		tb.Fatal(err)
	}
	return schema
}

func TestExtract(t *testing.T) {
	t.Parallel()
	const yes = `{"verdict":"yes"}`
	schema := compile(t, review)
	for _, tt := range []struct{ name, text, want, problem string }{
		{"alone", ` { "verdict": "yes" } `, yes, ""},
		{"fenced", "Here:\n```json\n" + yes + "\n```\nDone.", yes, ""},
		{"braces in prose", `In f() { x[0] = {} } I saw "{". ` + yes + ` See [1] {`, yes, ""},
		{"a repeat", `{"n":1,"verdict":"no"} {"verdict":"no","n":1}`, `{"n":1,"verdict":"no"}`, ""},
		{"optional nulls", `{"verdict":"yes","n":null,"notes":[{"text":null}]}`, `{"verdict":"yes","notes":[{}]}`, ""},
		{"digits are kept", `{"verdict":"yes","n":9007199254740993}`, `{"verdict":"yes","n":9007199254740993}`, ""},
		{"two answers", yes + ` or {"verdict":"no"}`, "", "two different"},
		{"a required null", `{"verdict":null}`, "", "verdict"},
		{"a wrong value", `See [1]: {"verdict":"maybe"}`, "", "maybe"},
		{"a long wrong value", `{"verdict":"` + strings.Repeat("é ", 5000) + `"}`, "", "verdict"},
		{"prose", "Looks fine.", "", "no JSON"},
		{"a repeated name", `{"verdict":"no","verdict":"yes"}`, "", "duplicate"},
		{"a part of a cut answer", `{"verdict":"no","before":` + yes + `,"n":`, "", "not well-formed"},
		{"a part of a wrong answer", `{"before":` + yes + `}`, "", "verdict"},
		{"open brackets without end", strings.Repeat("[", 1<<20) + yes, "", "not well-formed"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			got, err := schema.Extract(tt.text)
			if string(got) != tt.want || err != nil && (!strings.Contains(err.Error(), tt.problem) || len(err.Error()) > 500) {
				t.Errorf("Extract = %s, %v; want %s or a short error with %q", got, err, tt.want, tt.problem)
			}
		})
	}
}

func TestExtractAfterAnyStalePrefix(t *testing.T) {
	t.Parallel()
	const answer = `{"verdict":"yes","notes":[{"text":"a {b}"}],"n":12}`
	schema := compile(t, review)
	for cut := range len(answer) + 1 {
		if got, err := schema.Extract(answer[:cut] + answer); string(got) != answer {
			t.Errorf("after %s: Extract = %s, %v", answer[:cut], got, err)
		}
	}
}

func TestCompileRefuses(t *testing.T) {
	t.Parallel()
	for _, source := range []string{
		`{`, `[]`, `{"type":"text"}`, `{"required":1}`, `{"pattern":"("}`, `{"$ref":"#"}`, `{"$ref":"other.json"}`,
		`{"$defs":{"a":{"allOf":[{"$ref":"#/$defs/a"}]}}}`, `{"$schema":"http://json-schema.org/draft-04/schema#"}`,
		`{"$id":"https://example.com/a","not":{"$ref":"a"}}`, `{"$dynamicAnchor":"a","$dynamicRef":"#a"}`, `{"dependentSchemas":{"a":{"$ref":"#"}}}`,
		strings.Repeat(`{"not":`, 200) + "{}" + strings.Repeat("}", 200),
	} {
		if _, err := shape.Compile([]byte(source)); err == nil {
			t.Errorf("Compile(%s) succeeded", source)
		}
	}
}

func TestReferencesThatMultiplyAreRefused(t *testing.T) {
	t.Parallel()
	doubling := func(levels int) []byte {
		source := []byte(`{"$ref":"#/$defs/0","$defs":{`)
		for i := range levels {
			source = fmt.Appendf(source, `"%d":{"allOf":[{"$ref":"#/$defs/%d"},{"$ref":"#/$defs/%[2]d"}]},`, i, i+1)
		}
		return fmt.Appendf(source, `"%d":{"type":"object"}}}`, levels)
	}
	if _, err := shape.Compile(doubling(10)); err != nil {
		t.Errorf("10 levels: %v", err)
	}
	if _, err := shape.Compile(doubling(60)); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("60 levels: %v, want the limit named", err)
	}
}

func TestEveryKindOfReferenceIsFollowed(t *testing.T) {
	t.Parallel()
	for _, source := range []string{
		`{"$defs":{"a/b c":{"type":"integer"}},"items":{"$ref":"#/$defs/a~1b%20c"}}`,
		`{"$defs":{"a":{"$anchor":"n","type":"integer"}},"items":{"$ref":"#n"}}`,
		`{"$id":"https://example.com/list","$defs":{"a":{"$id":"n","$ref":"#/$defs/a","$defs":{"a":{"type":"integer"}}}},"items":{"$ref":"n"}}`,
		`{"$id":"urn:example:list","type":["array","integer"],"items":{"$ref":"urn:example:list"}}`,
		`{"$dynamicAnchor":"a","type":["array","integer"],"items":{"$dynamicRef":"#a"}}`,
		`{"$schema":"http://json-schema.org/draft-07/schema#","definitions":{"a":{"$id":"#n","type":"integer"}},"items":{"$ref":"#n"}}`,
	} {
		schema := compile(t, source)
		_, good := schema.Extract(`[1]`)
		if _, bad := schema.Extract(`["a"]`); good != nil || bad == nil {
			t.Errorf("%s: a number gave %v, and a string %v", source, good, bad)
		}
	}
}

func TestDialects(t *testing.T) {
	t.Parallel()
	const open = `{"type":"object","additionalProperties":{"type":"string"}}`
	for _, tt := range []struct{ source, portable, strict string }{
		{
			`{"$schema":"https://json-schema.org/draft/2020-12/schema",` + review[1:], review,
			`{"type":"object","$defs":{"note":{"type":"object","properties":{"text":{"anyOf":[{"type":"string"},{"type":"null"}]}},"required":["text"],"additionalProperties":false}},` +
				`"properties":{"verdict":{"type":"string","enum":["yes","no"]},"n":{"anyOf":[{"type":"integer"},{"type":"null"}]},` +
				`"notes":{"anyOf":[{"type":"array","items":{"$ref":"#/$defs/note"}},{"type":"null"}]}},"required":["verdict","n","notes"],"additionalProperties":false}`,
		},
		{open, open, ""},
		{`{"type":"array"}`, "", ""},
		{`{"type":"object","properties":{"a":{"type":"string","x-own":1}}}`, "", ""},
	} {
		schema := compile(t, tt.source)
		if portable, strict := string(schema.Portable()), string(schema.Strict()); portable != tt.portable || strict != tt.strict {
			t.Errorf("%s\nportable: %s\n    want: %s\nstrict: %s\n  want: %s", tt.source, portable, tt.portable, strict, tt.strict)
		}
	}
}
