package fspath

import (
	"path/filepath"
	"testing"
)

func TestRelative(t *testing.T) {
	for _, tt := range []struct{ dir, path, want string }{
		{"/a", "/a", "."},
		{"/a/", "/a/b/c", "b/c"},
		{"/", "/a", "a"},
		{"/a", "/a/..b", "..b"},
		{"/a", "/ab", ""},
		{"/a/b", "/a", ""},
		{"/a", "/a/../b", ""},
		{"/a", "b", ""},
		{"/a", "", ""},
		{"", "/a", ""},
	} {
		dir, path := filepath.FromSlash(tt.dir), filepath.FromSlash(tt.path)
		if got, inside := Relative(dir, path); filepath.ToSlash(got) != tt.want || inside != (tt.want != "") || Holds(dir, path) != inside {
			t.Errorf("Relative(%q, %q) = %q, %t, want %q", dir, path, got, inside, tt.want)
		}
	}
}
