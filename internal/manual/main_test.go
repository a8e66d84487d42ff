package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestManPagesSayWhatHelpSays(t *testing.T) {
	dir := t.TempDir()
	if err := writeManPages(dir); err != nil {
		t.Fatal(err)
	}
	for _, tt := range []struct{ page, want string }{
		{"millrun-implement.1", "millrun/<name>"},
		{"millrun-implement.1", `\fB--check\fP COMMAND`},
		{"millrun-serve.1", "(default 127.0.0.1:7420)"},
		{"millrun.1", `\fB-C\fP, \fB--directory\fP DIR`},
	} {
		page, err := os.ReadFile(filepath.Join(dir, tt.page))
		if !strings.Contains(string(page), tt.want) || strings.Count(string(page), ".SH OPTIONS") != 1 {
			t.Errorf("%s lacks %q in one list of options: %v\n%s", tt.page, tt.want, err, page)
		}
	}
}
