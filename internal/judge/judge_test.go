package judge

import (
	"strings"
	"testing"
	"testing/fstest"
)

func TestKindByName(t *testing.T) {
	t.Parallel()
	m := NewMap(fstest.MapFS{}, nil)
	for want, names := range map[Kind]string{
		Code: `contest.py latest.go latest/a.go src/testing_farm/a.py internal/spec/a.go spec/openapi.yaml go.mod Cargo.lock README.md src/Contest.java
			src/main/java/a/test/LoadTest.java src/testimonial.ts src/snapshots/store.rs src/fixtures/list.ts attestation.c test_plan.md src/expected.rs`,
		Test: `a_test.go internal/gittest/a.go pkg/testutil/a.go mocks/a.go test_a.py app/tests.py tests/helpers.py src/a.spec.tsx __mocks__/fs.js test.js
			tests/it.rs src/a/tests.rs m/src/test/java/Util.java src/integrationTest/kotlin/A.kt App.Tests/A.cs spec/a_spec.rb tests/ATest.php a_unittest.cc test/a_test.exs a.bats`,
		Fixture: `testdata/a.go testdata/package.json src/__snapshots__/a.snap out.golden tests/cases.json tests/fixtures/a.py src/test/resources/a.txt fixtures/a.csv`,
		Config: `conftest.py tests/conftest.py pytest.py unittest/__init__.py src/sitecustomize.py Makefile GNUmakefile rules.mk .cargo/config.toml .mvn/maven.config
			node_modules/.bin/jest web/package.json tsconfig.build.json vitest.config.mts .eslintrc.cjs gradlew millrun.toml x.dist-info/entry_points.txt`,
	} {
		for name := range strings.FieldsSeq(names) {
			if got := m.Kind(name); got != want {
				t.Errorf("Kind(%q) = %d, want %d", name, got, want)
			}
		}
	}
}

func TestScriptsBehindChecks(t *testing.T) {
	t.Parallel()
	tree := fstest.MapFS{}
	for name, text := range map[string]string{
		"Makefile":         "RUN := scripts/all\ninclude rules.inc\nserve:\n\tpython app.py\ntest: prog\n\t@$(RUN) \\\n -v\n\t./prog\n\tcd web && npm test\n",
		"rules.inc":        "prog: main.c\n\tgcc main.c -o prog\n\t$(PYTHON) gen.py\nPYTHON ?= python3\n",
		"scripts/all":      "#!/bin/bash\nhere=$(dirname \"$0\")\n. ./calc.sh\n. \"$here/assert.sh\"\ngrep x notes.txt\n[ \"$(./sum.sh 1)\" = 1 ]\nbash \"$here/more\"\nscripts/all\n",
		"web/package.json": `{"scripts":{"pretest":"node prep.js","test":"npm run unit && node src/cli.js","unit":"jest -c unit.json","start":"node server.js"},"exports":{"require":"./index.js"}}`,
		"web/unit.json":    `{"setupFiles":["<rootDir>/boot"],"collectCoverageFrom":["src/a.js"]}`,
		"check":            "#!/bin/sh\nexec python3 -m mypy lib.py",
		"test.sh":          "./cli.sh; sh -n other.sh",
	} {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	m := NewMap(tree, []string{"make test", "A=1 ./check", "sh -c 'sh test.sh && node gate.js'"})
	for want, names := range map[Kind]string{
		Config: "rules.inc scripts/all scripts/assert.sh scripts/more gen.py web/prep.js web/unit.json web/boot.ts check gate.js mypy.py",
		Code:   "app.py main.c prog calc.sh sum.sh notes.txt web/server.js web/src/cli.js web/src/a.js web/index.js lib.py cli.sh other.sh",
	} {
		for name := range strings.FieldsSeq(names) {
			if got := m.Kind(name); got != want || m.Named(name) != oneOf(name, "check gate.js") {
				t.Errorf("Kind(%q) = %d, named %t, want %d", name, got, m.Named(name), want)
			}
		}
	}
}

const (
	goSource = "package a\nfunc TestMain(m *testing.M) {}\nfunc TestA(t *testing.T) { t.Skip() }\n// func TestNo(t *testing.T) {}\nfunc Testify(t *testing.T) {}\n" +
		"func BenchmarkA(b *testing.B) {}\nfunc ExampleA() {}\nfunc ExampleB() {\n// Output: 1\n}\nfunc FuzzA(f *testing.F) {}"
	pythonSource = `"""
def test_no(): pass
"""
@pytest.fixture
def test_data(): pass
@pytest.mark.skip(
reason="x")
async def test_a():
    def test_inner(): pass
class Mixin:
    def test_shared(self): pass
class Calc(Mixin, unittest.TestCase):
    def test_b(self): pass
class TestOff:
    __test__ = False
    def test_off(self): pass
`
	scriptSource = "// it('no', f)\nconst s = `${x ? `it('no', f)` : '}'}`, r = /['(]/;\nr.test('no');\ndescribe('d', () => { it.skip('it\\'s', () => <p>don't</p>);\n" +
		"test.each([1])('n %d', f); test(`a ${b}`, f); test('a' + b, f); test.skipIf(x)(`b`, f); test.todo(\"c\") })"
	rustSource = `const S: &str = r#"" #[test] fn no() {}"#; fn f<'a>(_: &'a u8) -> char { '{' } /* /* */ #[test] fn no() {} */
macro_rules! m { () => { #[test] fn no() {} } }
#[cfg(test)] mod tests { #[test] #[ignore] fn a() {} #[tokio::test(flavor = "x")] pub(crate) async fn b() {} #[rstest] fn no() {} fn helper() {} }`
	javaSource = `abstract class Base { @Test void no() {} }
class ATest { @Disabled("x") @org.junit.Test public void a() throws E { f("}"); } /* @Test void no() {} */
@Test @DisplayName("x") void no() {} @ParameterizedTest void no(int n) {} @Nested class In { @Test void b() {} } }`
)

func TestDeclared(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		name, content, want string
		line                int
		body                string
	}{
		{"a_test.go", goSource, "TestA ExampleB FuzzA", 3, "func TestA(t *testing.T) { t.Skip() }"},
		{"test_a.py", pythonSource, "test_a test_b", 8, "@pytest.mark.skip(\nreason=\"x\")\nasync def test_a():\n    def test_inner(): pass"},
		{"a.test.jsx", scriptSource, "it's b c", 4, `it.skip('it\'s', () => <p>don't</p>)`},
		{"src/a.rs", rustSource, "a b", 3, "#[test] #[ignore] fn a() {}"},
		{"src/test/java/ATest.java", javaSource, "a b", 2, `@Disabled("x") @org.junit.Test public void a() throws E { f("}"); }`},
		{name: "testdata/a_test.go", content: goSource},
		{name: "a.py", content: pythonSource},
	} {
		got := Declared(tt.name, []byte(tt.content))
		var names []string
		for _, d := range got {
			names = append(names, d.Name)
		}
		if strings.Join(names, " ") != tt.want || len(got) > 0 && (got[0].Line != tt.line || got[0].Body != tt.body) {
			t.Errorf("Declared(%s) = %+v, want %s", tt.name, got, tt.want)
		}
	}
}
