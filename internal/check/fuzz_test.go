package check

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/millrun/millrun/internal/redact"
)

func FuzzSplit(f *testing.F) {
	for _, line := range []string{`A=1 go test -run 'a b' "c\"d" e\ f`, `sh -c 'a && b'`, `a '' \`, "a\u00a0“b c”", `a $(b)`} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		words, err := Split(line)
		if err != nil {
			return
		}
		var written []string
		for _, word := range words {
			written = append(written, quoted(word))
		}
		if again, err := Split(strings.Join(written, " ")); err != nil || !slices.Equal(again, words) {
			t.Errorf("Split(%q) = %q, which reads back as %q, %v", line, words, again, err)
		}
	})
}

func FuzzOutput(f *testing.F) {
	const secret = "made-up-value-8412"
	f.Add("ok\n--- FAIL: TestA\n    a_test.go:3: é @\r\nerror: \x1b[31mred\x1b[0m\xff", uint8(2))
	f.Add("token: "+secret[:5]+"\x1b[1m"+secret[5:]+"\n", uint8(200))
	masker := redact.New([]string{"SERVICE_TOKEN=" + secret})
	f.Fuzz(func(t *testing.T, printed string, chunk uint8) {
		var live strings.Builder
		o := newOutput(masker, "", func(text string) { live.WriteString(text) })
		for piece := range slices.Chunk([]byte(strings.ReplaceAll(printed, "@", secret)), int(chunk)+1) {
			_, _ = o.Write(piece)
		}
		o.close()
		excerpt := o.excerpt.text("failed")
		for _, text := range []string{live.String(), excerpt} {
			if !utf8.ValidString(text) || strings.Contains(text, secret) {
				t.Errorf("%q is not UTF-8, or holds the secret", text)
			}
		}
		if len(excerpt) > maxExcerpt || strings.ContainsAny(excerpt, "\x1b\r\x00") {
			t.Errorf("the excerpt is long, or could act on a terminal: %q", excerpt)
		}
	})
}
