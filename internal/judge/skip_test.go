package judge

import "testing"

func TestSkipCondition(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ file, body, want string }{
		{"a.py", `@pytest.mark.skipif(os.name != "nt", reason="mac")`, `os.name != "nt"`},
		{"a.py", `@pytest.mark.skipif(True, reason="windows")`, ""},
		{"a.py", "@skip\ndef test_skip_mac():\n    if x == 'win':\n        f()", ""},
		{"a.py", "def test_a():\n    if not WINDOWS:\n        pytest.skip()", "not WINDOWS"},
		{"a.go", `func TestA(t *testing.T) { if runtime.GOOS != "windows" { t.Skip() } }`, `runtime.GOOS != "windows"`},
		{"a.go", `func TestMac(t *testing.T) { t.Skip("windows") }`, ""},
		{"a.js", `test("mac", { skip: "windows" }, () => {})`, ""},
		{"a.js", `test("a", { skip: process.platform !== "win32" }, () => {})`, `process.platform !== "win32"`},
		{"a.rs", "#[cfg(windows)]\n#[test]\nfn a() {}", "windows"},
		{"A.java", "@EnabledOnOs(OS.MAC) @Test void a() {}", "OS.MAC"},
	} {
		if got := SkipCondition(tt.file, tt.body); got != tt.want {
			t.Errorf("SkipCondition(%q) = %q, want %q", tt.body, got, tt.want)
		}
	}
}
