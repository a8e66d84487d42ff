//go:build integration && unix

package check

import (
	"os"
	"strings"
	"testing"

	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

const (
	jsNoise = `const noise = () => { for (let i = 0; i < 3000; i++) console.log("error: retry " + i) };` + "\n"
	jsTests = jsNoise + `test("a", noise); test("sub", () => { expect(41).toBe(42) }); test("z", noise);`
	pyTests = "def test_sub():\n    for i in range(50000): print('error: retry', i)\n    assert 40 + 1 == 42\n"
)

// TestRealProjects detects, sets up and runs small projects with the real
// tools. Each has one failure, in the midst of noise.
func TestRealProjects(t *testing.T) {
	for _, tt := range []struct {
		name   string
		files  files
		status record.CheckStatus
		want   string
	}{
		{"go test", files{"go.mod": "module m\n", "a_test.go": `package m
import ("fmt"; "testing")
func noise() { for i := range [50000]int{} { fmt.Println("error: retry", i) } }
func TestA(t *testing.T) { noise() }
func TestSub(t *testing.T) { t.Error("got 41, want 42") }
func TestZ(t *testing.T) { noise() }`}, record.CheckFailed, "a_test.go:5: got 41, want 42"},
		{"go compiler", files{"go.work": "use ./m\n", "m/go.mod": "module m\n", "m/a.go": "package m\nvar a = b\n"}, record.CheckFailed, "a.go:2:9: undefined: b"},
		{"node:test", files{"package.json": `{"scripts":{"test":"node --test"}}`, "a.test.js": jsNoise +
			`const test = require("node:test"); test("a", noise); test("sub", () => require("assert").strictEqual(41, 42)); test("z", noise);`}, record.CheckFailed, "41 !== 42"},
		{"jest", files{"package.json": `{"scripts":{"test":"jest"},"devDependencies":{"jest":"29.7.0"}}`, "a.test.js": strings.Replace(jsTests, "3000", "200", 1)}, record.CheckFailed, "Received: 41"},
		{"vitest", files{"package.json": `{"scripts":{"test":"vitest --globals"},"devDependencies":{"vitest":"2.1.9"}}`, "a.test.js": jsTests}, record.CheckFailed, "expected 41 to be 42"},
		{"pytest", files{"requirements.txt": "six\n", "test_a.py": "import six\n" + pyTests}, record.CheckFailed, "assert (40 + 1) == 42"},
		{"python package", files{"pyproject.toml": "[build-system]\nrequires=['setuptools']\n[project]\nname='calc'\nversion='1'\ndependencies=['six']\n",
			"src/calc/__init__.py": "import six\n", "tests/test_a.py": "import calc\n" + pyTests}, record.CheckFailed, "assert (40 + 1) == 42"},
		{"cargo test", files{"Cargo.toml": "[package]\nname='m'\nversion='0.1.0'\nedition='2021'\n",
			"src/lib.rs": `#[test] fn sub() { for i in 0..50000 { println!("error: retry {i}") } assert_eq!(41, 42) }`}, record.CheckFailed, "left: 41"},
		{"rustc", files{"Cargo.toml": "[package]\nname='m'\nversion='0.1.0'\nedition='2021'\n", "src/lib.rs": `pub fn f() -> u8 { "" }`}, record.CheckFailed, "mismatched types"},
		{"maven", files{"pom.xml": `<project><modelVersion>4.0.0</modelVersion><groupId>g</groupId><artifactId>m</artifactId><version>1</version>
<properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version></dependency></dependencies></project>`,
			"src/test/java/SubTest.java": `public class SubTest { @org.junit.Test public void sub() {
for (int i = 0; i < 50000; i++) System.out.println("error: retry " + i); org.junit.Assert.assertEquals(42, 41); } }`}, record.CheckFailed, "expected:<42> but was:<41>"},
		{"npm lacks a tool", files{"package.json": `{"scripts":{"test":"no-such-tool"}}`}, record.CheckUnavailable, "no-such-tool"},
		{"make lacks a tool", files{"Makefile": "test:\n\tno-such-tool\n"}, record.CheckUnavailable, "no-such-tool"},
		{"python lacks a module", files{"Makefile": "test:\n\tpython3 -m no_such_tool\n"}, record.CheckUnavailable, "no_such_tool"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			runner := Runner{Dir: t.TempDir()}
			gittest.Write(t, runner.Dir, tt.files)
			found := Detect(os.DirFS(runner.Dir))
			for _, command := range found.Setup {
				if got, err := runner.Run(t.Context(), command); err != nil || got.Status != record.CheckPassed {
					t.Fatalf("set-up = %+v, %v", got, err)
				}
			}
			if len(found.Checks) != 1 {
				t.Fatalf("Detect = %q, want one check", found)
			}
			got, err := runner.Run(t.Context(), found.Checks[0])
			t.Log(got.Excerpt)
			if err != nil || got.Status != tt.status || !strings.Contains(text.Cut(got.Excerpt, maxExcerpt/4), tt.want) {
				t.Errorf("%s = %s, %v, want %s with %q near the top", got.Command, got.Status, err, tt.status, tt.want)
			}
		})
	}
}
