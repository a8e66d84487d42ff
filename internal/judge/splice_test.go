package judge

import (
	"strings"
	"testing"
	"testing/fstest"
)

// In each case, what says KEEP must be in the result, and what says DROP must not.
func spliceCases() []struct{ name, judging, judged string } {
	return []struct{ name, judging, judged string }{
		{"changed.rs", "fn f() { DROP }\n#[cfg(test)]\nmod tests { KEEP1 }", "fn f() { KEEP2 }\n#[cfg(test)]\nmod tests { DROP }\n#[test] fn new() { DROP }"},
		{"removed.rs", "mod a { fn f() {} #[test] fn t() { KEEP1 } }", "mod a { fn f() { KEEP2 } } // KEEP3"},
		{"regated.rs", "#[cfg(test)] mod tests { KEEP1 }\n#[test] fn t() { KEEP2 }", "#[cfg(any())] mod tests { DROP }\nfn t() { DROP }"},
		{"promoted.rs", "#[cfg(test)] fn helper() { DROP }", "fn helper() { KEEP1 }"},
		{"double.rs", "fn f() {}", "#[cfg(not(test))] fn f() { KEEP1 }\n#[cfg(test)] fn f() { DROP }"},
		{"docs.rs", "//! ```\n//! KEEP1\n//! ```\n\n/// DROP\n/// ```\n/// KEEP2\n/// ```\nfn f() {}", "//! KEEP3\n\n/// KEEP4\n/// ```ignore\n/// DROP\n/// ```\nfn f() {}"},
		{"package.json", `{"scripts":{"test":"KEEP1 && b"},"dependencies":{"DROP":"1"}}`, `{"scripts":{"test":"DROP"},"jest":{"DROP":1},"devDependencies":{"KEEP2":"1"},"type":"KEEP3"}`},
		{"pyproject.toml", "[tool.pytest.ini_options]\naddopts='KEEP1'", "[project]\ndependencies=['KEEP2']\n[project.entry-points.pytest11]\na='DROP'\n[tool.ruff]\nexclude=['DROP']\n[tool.poetry.dependencies]\nKEEP3='1'"},
		{"setup.cfg", "[flake8]\nselect=KEEP1\n[options]\ninstall_requires=DROP", "[tool:pytest]\naddopts=DROP\n[options]\ninstall_requires=KEEP2"},
		{"Cargo.toml", "[lints.rust]\nKEEP1='deny'\n[[bin]]\nname='b'", "[lib]\ntest='DROP'\npath='KEEP2'\n[[test]]\nname='DROP'\n[[bin]]\nname='b'\nharness='DROP'\npath='KEEP3'\n[dependencies]\nKEEP4='1'"},
		{"pom.xml", "<project><build><plugins><plugin><artifactId>maven-surefire-plugin</artifactId><version>KEEP1</version></plugin></plugins></build></project>",
			"<project><properties><skipTests>DROP</skipTests><maven.compiler.release>KEEP2</maven.compiler.release></properties><dependencies>KEEP3</dependencies>" +
				"<profiles><profile><build><plugins><plugin><artifactId>maven-surefire-plugin</artifactId>DROP</plugin><plugin><artifactId>KEEP4</artifactId>" +
				"<configuration><testExcludes>DROP</testExcludes></configuration></plugin></plugins></build></profile></profiles></project>"},
		{"m/pom.xml", "<project><properties><argLine>KEEP1</argLine></properties></project>", "<project><properties/><name>KEEP2</name></project>"},
		{"build.gradle.kts", "dependencies { DROP }\ntasks.test {\n KEEP1\n}\n", "dependencies {\n KEEP2\n}\ntasks.test { DROP }\nsubprojects {\n version = \"KEEP3\"\n tasks.withType<Test> { DROP }\n}\n"},
	}
}

func TestSplice(t *testing.T) {
	t.Parallel()
	for _, tt := range spliceCases() {
		mixed, ok := Splice(tt.name, []byte(tt.judging), []byte(tt.judged))
		if got := string(mixed); !ok || strings.Contains(got, "DROP") || strings.Count(got, "KEEP") != strings.Count(tt.judging+tt.judged, "KEEP") {
			t.Errorf("Splice(%s) = %t,\n%s", tt.name, ok, got)
		}
		if again, ok := Splice(tt.name, []byte(tt.judging), mixed); !ok || string(again) != string(mixed) {
			t.Errorf("%s has the same judging parts, yet\n%s\nbecame\n%s", tt.name, mixed, again)
		}
	}
	for _, name := range []string{"a.go", "tests/it.rs", "package.json", "pom.xml", "Cargo.toml"} {
		if mixed, ok := Splice(name, []byte("{"), []byte("{")); ok {
			t.Errorf("Splice(%s) = %q, want none", name, mixed)
		}
	}
}

func FuzzSources(f *testing.F) {
	for _, tt := range spliceCases() {
		f.Add(tt.judging, tt.judged)
	}
	f.Add(pythonSource, scriptSource)
	f.Add("A = $(B) x\ninclude $(A)\nall: b ; ./c $$d\n\t$(A)\n", "cd a && env B=1 python -m c")
	f.Add(javaSource, rustSource)
	f.Fuzz(func(t *testing.T, a, b string) {
		for name := range strings.FieldsSeq("a.rs pom.xml build.gradle setup.cfg Cargo.toml package.json test_a.py a.test.js ATest.java") {
			Splice(name, []byte(a), []byte(b))
			if same, ok := Splice(name, []byte(b), []byte(b)); ok && string(same) != b {
				t.Errorf("%s, spliced with itself, became %q", name, same)
			}
			for _, d := range Declared(name, []byte(b)) {
				if !strings.Contains(b, d.Body) {
					t.Errorf("%s declares %+v", name, d)
				}
			}
		}
		file := &fstest.MapFile{Data: []byte(a)}
		NewMap(fstest.MapFS{"Makefile": file, "x": file, "jest.config.js": file}, []string{b, "make", "sh x", "jest"})
	})
}
