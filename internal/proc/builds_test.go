//go:build integration && (linux || darwin)

package proc

import (
	"cmp"
	"os"
	"strings"
	"testing"
)

func TestRealBuildsWithAnEmptyHome(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		name, script, want string
		files              map[string]string
	}{
		{"go", "GOPROXY=off go test ./...", "ok", map[string]string{
			"go.mod": "module m\ngo 1.22\n",
			"m_test.go": `package m
import ("net"; "testing")
func TestListen(t *testing.T) {
	for network, address := range map[string]string{"tcp": "127.0.0.1:0", "unix": t.TempDir() + "/s"} {
		if _, err := net.Listen(network, address); err != nil { t.Fatal(err) }
	}
}`,
		}},
		{"npm", "npm pack ./dep; npm install --offline --no-audit ./dep-1.0.0.tgz; npm test; ls ~/.npm/_cacache", "answer 42", map[string]string{
			"package.json":     `{"name":"m","version":"1.0.0","scripts":{"test":"node test.js"}}`,
			"dep/package.json": `{"name":"dep","version":"1.0.0"}`,
			"dep/index.js":     `module.exports = 42`,
			"test.js":          `const s = require("net").createServer().listen(0, "127.0.0.1", () => { console.log("answer", require("dep")); s.close() })`,
		}},
		{"pytest", "pytest", "1 passed", map[string]string{
			"test_m.py": "import multiprocessing, pty\ndef test_m(tmp_path):\n    (tmp_path / 'f').write_text('x')\n    multiprocessing.Lock()\n    pty.openpty()\n",
		}},
		{"cargo", "cargo test --offline", "1 passed", map[string]string{
			"Cargo.toml": "[package]\nname = \"m\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
			"src/lib.rs": "#[test]\nfn listens() { std::net::TcpListener::bind(\"127.0.0.1:0\").unwrap(); }\n",
		}},
		{"maven", "mvn -B test; ls ~/.m2/repository/junit", "Tests run: 1, Failures: 0, Errors: 0", map[string]string{
			"pom.xml": `<project><modelVersion>4.0.0</modelVersion><groupId>m</groupId><artifactId>m</artifactId><version>1</version>
<properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version></dependency></dependencies></project>`,
			"src/test/java/MTest.java": `public class MTest { @org.junit.Test public void temp() throws Exception { java.io.File.createTempFile("abc", null); } }`,
		}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			// Version managers keep the toolchains themselves in the real home.
			for name, dir := range map[string]string{"RUSTUP_HOME": "/.rustup", "PYENV_ROOT": "/.pyenv"} {
				s.env = append(s.env, name+"="+cmp.Or(os.Getenv(name), os.Getenv("HOME")+dir))
			}
			for _, name := range []string{"JAVA_HOME", "JAVA_TOOL_OPTIONS", "MAVEN_OPTS"} {
				s.env = append(s.env, name+"="+os.Getenv(name))
			}
			for name, text := range tt.files {
				write(t, s.work+"/"+name, text, 0o644)
			}
			out, ok := s.confined(t, tt.script)
			if !ok || !strings.Contains(out, tt.want) || strings.Contains(strings.ToLower(out), "permission denied") {
				t.Errorf("%s: want success, %q and nothing denied:\n%s", tt.script, tt.want, out)
			}
		})
	}
}
