package results

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/millrun/millrun/internal/redact"
)

func FuzzLogs(f *testing.F) {
	const secret = "made-up-value-8412"
	names, _ := filepath.Glob("testdata/*.txtar")
	for _, name := range names {
		archive, err := txtar.ParseFile(name)
		if err != nil {
			f.Fatal(err)
		}
		for _, file := range archive.Files {
			f.Add(string(file.Data))
		}
	}
	f.Add(".\n\x16=== RUN   Test@\xff\n    a_test.go:1: @\n\x16--- FAIL: Test@\xff (0s)\n")
	dir, masker := f.TempDir(), redact.New([]string{"SERVICE_TOKEN=" + secret})
	f.Fuzz(func(t *testing.T, log string) {
		log = strings.ReplaceAll(log, "@", secret)
		all := newTally(dir, masker)
		for _, p := range []parser{&goLog{tally: all}, &eventLog{tally: all}, &cargoLog{tally: all, crates: []string{"."}}} {
			feed(strings.NewReader(log), p)
		}
		found, _ := all.parseReport(strings.NewReader(log), ".")
		for _, test := range found.tests {
			all.add(test)
		}
		for _, test := range all.set().Tests {
			if len(test.ID) > 2*maxID || len(test.Name) > maxID || len(test.Message) > maxMessage || !slices.Contains([]Status{Passed, Failed, Skipped}, test.Status) {
				t.Errorf("%+v is too long, or has no status", test)
			}
			for _, text := range []string{test.ID, test.Name, test.Message} {
				if !utf8.ValidString(text) || strings.Contains(text, secret) {
					t.Errorf("%q is not UTF-8, or holds the secret", text)
				}
			}
		}
	})
}
