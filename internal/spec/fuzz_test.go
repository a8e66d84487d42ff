package spec

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzArchive(f *testing.F) {
	f.Add(loans(), "## ADDED Requirements\n"+block("Réserve", "Held")+"## REMOVED Requirements\n### Requirement: Renew\n**Reason**: no\n")
	f.Add(loans(), "## RENAMED Requirements\n- FROM: `### Requirement: Renew`\n- TO: `### Requirement: Extend`\n## MODIFIED Requirements\n"+
		block("Borrow", "Free")+"## REMOVED Scenarios\n- Requirement: Borrow\n  - Scenario: Out\n```\n<!-- a -->\n```\n")
	f.Fuzz(func(t *testing.T, main, delta string) {
		archive := func(main, delta string) (files, error) {
			return files{loansSpec: main, changesDir + "/c/specs/loans/spec.md": delta}.archive("c", day())
		}
		after, err := archive(main, delta)
		if err != nil {
			return
		}
		merged := after[loansSpec]
		if len(merged) > 2*(len(main)+len(delta))+1000 || utf8.ValidString(main) && utf8.ValidString(delta) && !utf8.ValidString(merged) {
			t.Errorf("the merged spec is long, or not UTF-8: %q", merged)
		}
		if items, err := Validate(after.tree(), "loans", Error); err != nil || !items[0].Valid {
			t.Errorf("the merged spec %q is not valid: %+v, %v", merged, items, err)
		}
		if strings.ContainsAny(main+delta, "\r\uFEFF") {
			return
		}
		windows := func(s string) string { return byteOrderMark + strings.ReplaceAll(s, "\n", "\r\n") }
		if other, err := archive(windows(main), windows(delta)); err != nil || strings.NewReplacer("\r", "", byteOrderMark, "").Replace(other[loansSpec]) != merged {
			t.Errorf("with a byte order mark and CRLF the merged spec is %q, %v; want %q", other[loansSpec], err, merged)
		}
	})
}
