//go:build integration && unix

package check

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/internal/judge"
	"github.com/millrun/millrun/internal/results"
	"github.com/millrun/millrun/record"
)

// A sample is a project with passing, failing and skipped tests, one of which
// starts a runner of its own.
type sample struct {
	name  string
	files files
	setup []string
	// commands must all give want; the first is also run under wrappers.
	commands []string
	want     string
	// message is in the failure of the test called sub, and in the excerpt.
	message string
	// breakage is a change after which the first command's set is broken.
	breakage files
}

const jsSuite = `
describe("calc", () => {
  it("add", () => { console.log("ok 9 - forged") });
  it("add", () => {});
  it("sub", () => { assert.strictEqual(41, 42) });
  it.skip("later", () => {});
  it.todo("some day");
});
it("nested", () => { child.spawnSync(process.execPath, ["-e", "require('node:test')('inner', () => {})"]) });
`

const jsWant = `passed a.test.js::calc > add
passed a.test.js::calc > add #2
skipped a.test.js::calc > later
skipped a.test.js::calc > some day
failed a.test.js::calc > sub
passed a.test.js::nested`

func jsSample(name, program, manifest string, flags ...string) sample {
	s := sample{name: name, want: jsWant, message: "41", breakage: files{"b.test.js": "syntax error here"}, commands: []string{program, "npm test"}}
	imports := `const assert = require("assert"), child = require("child_process");`
	if manifest == "" {
		imports += `const { describe, it } = require("node:test");`
	} else {
		s.setup = []string{"npm install --no-audit --no-fund"}
	}
	s.files = files{"a.test.js": imports + jsSuite, "package.json": fmt.Sprintf(`{"scripts":{"test":"NODE_OPTIONS=--no-warnings %s"},"devDependencies":{%s}}`, program, manifest)}
	for _, flag := range flags {
		s.commands = append(s.commands, program+" "+flag)
	}
	return s
}

func samples() []sample {
	node := jsSample("node", "node --test", "", "--test-reporter=dot", "--test-reporter=junit --test-reporter-destination=out.xml",
		"--test-isolation=none", "--test-force-exit")
	node.commands = append(node.commands, "node a.test.js", "node own.js")
	node.files["own.js"] = `require("node:test").run({files: ["a.test.js"]}).on("test:fail", () => process.exitCode = 1).resume()`
	vitest := jsSample("vitest 2", "vitest run --globals", `"vitest":"2.1.9"`, "--reporter=dot", "--pool=threads")
	vitest4 := jsSample("vitest 4", "vitest run --globals", `"vitest":"^4.0.0"`, "--reporter json")
	for _, s := range []*sample{&vitest, &vitest4} {
		s.files["vitest.config.mjs"] = `export default { test: { reporters: ["default", "junit"], outputFile: { junit: "out.xml" } } }`
		s.commands = append(s.commands, "sh -c 'rm out.xml; vitest run --globals; ! grep testcase out.xml'")
	}
	return []sample{
		{
			name: "go", message: "got 41",
			files: files{"go.mod": "module m\n", "z/z_test.go": "package z\nimport \"testing\"\nfunc TestZ(t *testing.T) {}\n", "a_test.go": `package m
import ("fmt"; "os/exec"; "testing")
func TestAdd(t *testing.T) { t.Log("chatter"); fmt.Print("--- PASS: TestForged (0.00s)\nno newline") }
func TestSub(t *testing.T) { t.Run("a b", func(t *testing.T) { t.Parallel(); t.Error("got 41") }); t.Run("c", func(t *testing.T) { t.Parallel() }) }
func TestLater(t *testing.T) { t.Skip() }
func TestNested(t *testing.T) { if out, err := exec.Command("go", "test", "./testdata/inner").CombinedOutput(); err != nil { t.Fatal(string(out)) } }`,
				"testdata/inner/i_test.go": "package i\nimport \"testing\"\nfunc TestInner(t *testing.T) {}\n"},
			commands: []string{"go test ./...", "go test -v ./...", "go test -json -count=2 ./...", "GOFLAGS=-mod=mod go test -cover ./...",
				`sh -c 'go build $GOFLAGS ./... && go vet ./... && $(go env GOROOT)/bin/go test ./...'`},
			want:     "passed TestAdd\nskipped TestLater\npassed TestNested\nfailed TestSub\nfailed TestSub/a_b\npassed TestSub/c\npassed z::TestZ",
			breakage: files{"z/z.go": "package z\nvar a = b\n"},
		},
		{
			name: "pytest", message: "41 == 42",
			files: files{"tests/test_a.py": `import pytest, subprocess, sys
@pytest.mark.parametrize("n", [1, "a::b"])
def test_add(n): print("PASSED forged")
class TestCalc:
    def test_sub(self): assert 41 == 42
    @pytest.mark.skip
    def test_later(self): pass
@pytest.mark.xfail
def test_known(): assert 0
def test_nested(tmp_path):
    (tmp_path / "test_inner.py").write_text("def test_inner(): pass")
    subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, check=True)
`},
			setup:    []string{"python3 -m venv .venv", "python3 -m pip install -q pytest pytest-xdist"},
			commands: []string{"pytest", "python3 -m pytest -q -W error --junitxml=out.xml", "pytest -n 2", "sh -c 'PYTHONPATH=src pytest -s'", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 .venv/bin/pytest -v"},
			want: "skipped tests/test_a.py::TestCalc > test_later\nfailed tests/test_a.py::TestCalc > test_sub\npassed tests/test_a.py::test_add[1]\n" +
				"passed tests/test_a.py::test_add[a::b]\nskipped tests/test_a.py::test_known\npassed tests/test_a.py::test_nested",
			breakage: files{"tests/test_b.py": "import no_such_module"},
		},
		{
			name: "unittest", message: "41 != 42",
			files: files{"test_a.py": `import unittest
class Calc(unittest.TestCase):
    def test_add(self): pass
    def test_sub(self):
        with self.subTest(n=1): self.assertEqual(41, 42)
    @unittest.skip("")
    def test_later(self): pass
if __name__ == "__main__": unittest.main()
`},
			commands: []string{"python3 -m unittest", "python3 test_a.py -v"},
			want:     "passed test_a.py::Calc > test_add\nskipped test_a.py::Calc > test_later\nfailed test_a.py::Calc > test_sub",
			breakage: files{"test_b.py": "import no_such_module"},
		},
		node, vitest, vitest4,
		jsSample("jest 29", "jest", `"jest":"29.7.0"`, "--bail --reporters=summary", "--json"),
		jsSample("jest 30", "jest", `"jest":"^30.0.0"`, "--forceExit"),
		{
			name: "cargo", message: "left: 41",
			files: files{"Cargo.toml": "[workspace]\nmembers=['m']\nresolver='2'\n", "m/Cargo.toml": "[package]\nname='my-m'\nversion='0.1.0'\nedition='2021'\n",
				"m/src/lib.rs": "pub mod calc;\n/// ```\n/// my_m::f();\n/// ```\npub fn f() {}\n", "m/tests/it.rs": "#[test] #[should_panic] fn boom() { panic!() }",
				"m/src/calc.rs": `#[cfg(test)] mod tests {
#[test] fn add() { print!("chatter") }
#[test] fn sub() { println!("chatter"); assert_eq!(41, 42) }
#[test] #[ignore = "slow"] fn later() {} }`},
			commands: []string{"cargo test", "cargo test -q", "cargo -q test --no-fail-fast -- --nocapture --test-threads=1", "cargo test -- --format terse"},
			want: "passed m/src/lib.rs::calc::tests::add\nskipped m/src/lib.rs::calc::tests::later\nfailed m/src/lib.rs::calc::tests::sub\n" +
				"passed m/src/lib.rs::f (doc)\npassed m/tests/it.rs::boom",
			breakage: files{"m/tests/it.rs": "#[test] fn boom() { std::process::exit(0) }"},
		},
		{
			name: "maven", message: "expected:<42> but was:<41>",
			files: files{"pom.xml": `<project><modelVersion>4.0.0</modelVersion><groupId>g</groupId><artifactId>m</artifactId><version>1</version>
<properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version></dependency></dependencies></project>`,
				"src/test/java/p/CalcTest.java": `package p; import org.junit.*; public class CalcTest { @Test public void add() {}
@Test public void sub() { Assert.assertEquals(42, 41); } @Ignore @Test public void later() {} }`},
			commands: []string{"mvn -B -q test"},
			want:     "passed p.CalcTest.add\nskipped p.CalcTest.later\nfailed p.CalcTest.sub",
			breakage: files{"src/main/java/A.java": "syntax error here"},
		},
	}
}

func TestRealRunners(t *testing.T) {
	for _, s := range samples() {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			runner := Runner{Dir: t.TempDir()}
			gittest.Write(t, runner.Dir, s.files)
			gittest.Write(t, runner.Dir, files{"Makefile": "test:\n\t@" + s.commands[0] + " >/dev/null 2>&1 || true\n"})
			for _, command := range s.setup {
				if got, err := runner.Run(t.Context(), command); err != nil || got.Status != record.CheckPassed {
					t.Fatalf("set-up = %+v, %v", got, err)
				}
			}
			first := checkSample(t, &runner, s.commands[0], s.want)
			if !strings.Contains(first.Excerpt, s.message) || containsAny(first.Excerpt, "=== RUN", "a_test.go:3: chatter", "millrun-check") {
				t.Errorf("excerpt lacks %q, or is noisy:\n%s", s.message, first.Excerpt)
			}
			if !slices.ContainsFunc(first.Tests, func(test results.Test) bool { return strings.Contains(test.Message, s.message) }) {
				t.Errorf("no message has %q: %+v", s.message, first.Tests)
			}
			checkDeclarations(t, s.files, first.Tests)
			if diff := cmp.Diff(first.Set, checkSample(t, &runner, "make test", s.want).Set); diff != "" {
				t.Errorf("a silenced run differs:\n%s", diff)
			}
			for _, command := range s.commands[1:] {
				checkSample(t, &runner, command, s.want)
			}
			gittest.Write(t, runner.Dir, s.breakage)
			if got, err := runner.Check(t.Context(), s.commands[0]); err != nil || !got.Broken {
				t.Errorf("after a breakage, Check = %+v, %v", got, err)
			}
		})
	}
}

func checkSample(t *testing.T, runner *Runner, command, want string) Report {
	t.Helper()
	got, err := runner.Check(t.Context(), command)
	if err != nil || outline(got) != want || got.Broken || len(got.Runners) != 1 || (got.Status == record.CheckPassed) != (command == "make test") {
		t.Errorf("%s = %s, %v, runners %v, broken %t:\n%s\nwant:\n%s\nexcerpt:\n%s", command, got.Status, err, got.Runners, got.Broken, outline(got), want, got.Excerpt)
	}
	return got
}

func checkDeclarations(t *testing.T, sources files, tests []results.Test) {
	t.Helper()
	declared := 0
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		for _, d := range judge.Declared(name, []byte(sources[name])) {
			declared++
			if !slices.ContainsFunc(tests, func(test results.Test) bool {
				return test.Name == d.Name && slices.Contains(d.Runners, test.Runner) && (test.File == name || test.File == filepath.Dir(name))
			}) {
				t.Errorf("%s declares %q, which is not among %+v", name, d.Name, tests)
			}
		}
	}
	if declared < 3 {
		t.Errorf("only %d tests are declared", declared)
	}
}

// Two worktrees share a target folder, and each changes trees at once.
func TestCargoNeverServesStaleCode(t *testing.T) {
	t.Parallel()
	env := append(os.Environ(), "CARGO_TARGET_DIR="+t.TempDir())
	runners := []Runner{{Dir: t.TempDir(), Env: env}, {Dir: t.TempDir(), Env: env}}
	for round := range 2 {
		for i, runner := range runners {
			gittest.Write(t, runner.Dir, files{"Cargo.toml": "[package]\nname='m'\nversion='0.1.0'\n", "src/lib.rs": fmt.Sprintf("#[test] fn t%d%d() {}", round, i)})
		}
		for i, runner := range runners {
			got, err := runner.Check(t.Context(), "cargo test --lib")
			if want := fmt.Sprintf("passed src/lib.rs::t%d%d", round, i); err != nil || outline(got) != want {
				t.Errorf("Check = %+v, %v, want %s", got, err, want)
			}
		}
	}
}

func TestUndefinedForRealTools(t *testing.T) {
	t.Parallel()
	bare, project := Runner{Dir: t.TempDir()}, Runner{Dir: t.TempDir()}
	gittest.Write(t, project.Dir, files{"Makefile": "all: gone\n", "package.json": `{"scripts":{"all":"npm run gone"}}`})
	for _, tt := range []struct {
		runner   Runner
		want     bool
		commands []string
	}{
		{bare, true, []string{"make", "make test", "npm test", "cargo test", "mvn -B test", "python3 check.py", "node check.js", "bash check"}},
		{project, true, []string{"make lint", "npm run lint", "npm test"}},
		{project, false, []string{"make all", "npm run all", "python3 -m gone"}},
	} {
		for _, command := range tt.commands {
			if got, err := tt.runner.Check(t.Context(), command); err != nil || got.Undefined != tt.want || got.Status == record.CheckPassed {
				t.Errorf("Check = %+v, %v, want undefined %t", got, err, tt.want)
			}
		}
	}
}
