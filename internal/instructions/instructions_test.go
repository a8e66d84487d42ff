package instructions_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/millrun/millrun/internal/instructions"
)

func TestRead(t *testing.T) {
	t.Parallel()
	top := t.TempDir()
	for name, content := range map[string]string{
		"FIRST.md":           "word-above",
		"repo/.git":          "",
		"repo/FIRST.md":      "word-root @docs/a.md, @../FIRST.md @" + filepath.Join(top, "FIRST.md"),
		"repo/SECOND.md":     "word-second",
		"repo/docs/a.md":     "word-imported @../FIRST.md",
		"repo/sub/SECOND.md": "word-sub " + strings.Repeat("x", 1<<20),
	} {
		path := filepath.Join(top, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink(filepath.Join(top, "FIRST.md"), filepath.Join(top, "repo/sub/FIRST.md")); err != nil {
		t.Log("without a link:", err)
	}
	text := instructions.Read(filepath.Join(top, "repo", "sub"), "FIRST.md", "SECOND.md")
	got := strings.Join(regexp.MustCompile(`word-\w+|cut here`).FindAllString(text, -1), " ")
	if want := "word-root word-imported word-sub cut here"; got != want {
		t.Errorf("read %s, want %s", got, want)
	}
}
