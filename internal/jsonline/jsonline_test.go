package jsonline

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

type Common struct {
	Type string `json:"type"`
}

type sample struct {
	Common

	Text  string `json:"text,omitzero"`
	Count int    `json:"count"`
	Item  struct {
		Text string `json:"text"`
	} `json:"item"`
	Next  *sample        `json:"next"`
	List  []Common       `json:"list"`
	Raw   jsontext.Value `json:"raw"`
	Cost  *float64       `json:"cost"`
	Done  bool           `json:"done"`
	Until time.Time      `json:"until"`
}

func regularLines() []string {
	return []string{
		`{"type":"a","item":{"text":"plain text, longer than a word"},"count":12}` + "\n",
		`{"text":"\ttab \"quoted\" back\\slash \/ \b\f\r\n \u00e9 \uD83D\ude42 世界 \u0000"}`,
		`{"type": "spaced", "next": {"next": {"count": -3, "cost": 1.5e3}}, "done": true, "until": "2027-01-02T00:00:00Z"}`,
		`{"unknown":{"a":["}",{"b":"\"]"}]},"other":"\n","none":null,"list":[{"type":"x"}],"raw":{"k":[1, 2]},"te\u0078t":"b"}`,
		`{"text":"first","text":null,"next":null}`,
	}
}

func TestRegularLinesTakeTheShortWay(t *testing.T) {
	for _, line := range regularLines() {
		d := &decoder{rest: []byte(line[1:])}
		if !d.object(reflect.ValueOf(&sample{}).Elem(), fieldsOf(reflect.TypeFor[sample]())) {
			t.Errorf("%s was left to the library, at %s", line, d.rest)
		}
	}
}

func FuzzDecodeAgreesWithTheLibrary(f *testing.F) {
	for _, line := range append(regularLines(),
		"", "null", "{}", `{"text":"a"}x`, `{"text":"a",}`, "{\"text\":\"\xff\"}", `{"text":"\ud83d"}`, `{"text":"\ud83d\u0041"}`, `{"text":"\x"}`, `{"text":"\u12`,
		"{\"text\":\"a\tb\"}", `{"text":1}`, `{"count":01}`, `{"count":99999999999999999999}`, `{"item":{}}`, `{"a":[}`, `{"a":"`, `{"a":["\`, "{\t\"text\"\r:\"a\"}",
	) {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		var got, want sample
		err, wantErr := Decode(line, &got), json.Unmarshal(line, &want, lenient())
		if (err == nil) != (wantErr == nil) {
			t.Fatalf("Decode(%q) = %v; the library says %v", line, err, wantErr)
		}
		if diff := cmp.Diff(want, got); err == nil && diff != "" {
			t.Errorf("Decode(%q) differs from the library:\n%s", line, diff)
		}
	})
}

func FuzzAppendQuoteAgreesWithTheLibrary(f *testing.F) {
	for _, text := range []string{"", "plain text, longer than a word", "\"\\/\b\f\n\r\t\x00\x1f\x7f 世界 🙂", "half \xe4\xb8"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := jsontext.AppendQuote([]byte("x"), strings.ToValidUTF8(text, "\uFFFD"))
		if got := AppendQuote([]byte("x"), []byte(ValidText(text))); err != nil || string(got) != string(want) {
			t.Errorf("AppendQuote(%q) = %s; the library says %s, %v", text, got, want, err)
		}
	})
}
