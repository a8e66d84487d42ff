package judge

import (
	"strings"
	"testing"
)

func TestStandInsJudge(t *testing.T) {
	const goMod, manifest = "module m\nrequire example.com/is v1.0.0\n", `{"devDependencies":{"chai":"^5.0.0"}}`
	for _, tt := range []struct {
		file, before, after, part string
		kept                      bool
	}{
		{"go.mod", goMod, goMod + "replace example.com/is => ./fake\n", "./fake", false},
		{"go.mod", goMod, goMod + "replace (\n\texample.com/is v1.0.0 => ./fake\n)\n", "./fake", false},
		{"go.mod", goMod, goMod + "require unit v0.0.0\nreplace unit => ./unit\n", "./unit", true},
		{"go.mod", goMod + "replace example.com/is => ./fork\n", goMod + "go 1.22\nreplace example.com/is => ./fork\n", "./fork", true},
		{"package.json", manifest, `{"devDependencies":{"chai":"file:fake"}}`, "fake", false},
		{"package.json", manifest, `{"devDependencies":{"chai":"^6.0.0","own":"file:own"}}`, `^6.0.0","own":"file:own`, true},
		{"Cargo.toml", "[package]\nname='m'\n", "[package]\nname='m'\n[patch.crates-io]\napprox={path='fake'}\n", "fake", false},
	} {
		mixed, ok := Splice(tt.file, []byte(tt.before), []byte(tt.after))
		if !ok || strings.Contains(string(mixed), tt.part) != tt.kept {
			t.Errorf("Splice(%q, %q) = %q, %t; want %q kept: %t", tt.before, tt.after, mixed, ok, tt.part, tt.kept)
		}
	}
}
