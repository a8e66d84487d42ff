package shape_test

import (
	"encoding/json"
	"testing"
	"unicode/utf8"

	"github.com/millrun/millrun/internal/shape"
)

func FuzzExtract(f *testing.F) {
	const object = `{"type":"object","required":["a"],"properties":{"a":{"type":"integer"},"b":{"type":"array","items":{"$ref":"#"}}}}`
	f.Add(object, "So: ```json\n{\"a\":1,\"b\":null}\n```")
	f.Add(object, `{"a":1,"b":[{"a":2},],} {"a":"é"}`)
	f.Add(`{"$defs":{"x":{"enum":[1,"é"]}},"anyOf":[{"$ref":"#/$defs/x"},{"pattern":"^a"}]}`, `"a"`)
	f.Add(`{"properties":{"a":{"$ref":"#/properties/a"}}}`, `{"a":1}`)
	f.Add(`{"$anchor":"a","allOf":[{"$ref":"#a"}]}`, `{"a":1}`)
	f.Add(`{"properties":{"a":null},"allOf":[null]}`, `{"a":1}`)
	f.Fuzz(func(t *testing.T, source, answer string) {
		schema, err := shape.Compile([]byte(source))
		if err != nil {
			return
		}
		value, err := schema.Extract(answer)
		if err != nil {
			if message := err.Error(); len(message) > 500 || !utf8.ValidString(message) {
				t.Errorf("the error is long, or not UTF-8: %q", message)
			}
			return
		}
		if !json.Valid(value) || !utf8.Valid(value) || len(value) > len(answer) {
			t.Errorf("Extract(%q) = %q", answer, value)
		}
		if again, err := schema.Extract("```json\n" + string(value) + "\n```"); err != nil || string(again) != string(value) {
			t.Errorf("%s, extracted again, is %s, %v", value, again, err)
		}
	})
}
