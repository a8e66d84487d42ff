package results

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/redact"
)

// replay returns the set for files under old/, in the worktree before the
// command; new/, which it wrote there; and out/, which the hooks wrote.
func replay(t testing.TB, files []txtar.File) Set {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	place := func(prefix, folder string) {
		for _, file := range files {
			if name, found := strings.CutPrefix(file.Name, prefix); found {
				gittest.Write(t, folder, map[string]string{name: strings.ReplaceAll(string(file.Data), "$ROOT", filepath.ToSlash(dir))})
			}
		}
	}
	place("old/", dir)
	listener, err := Listen(dir, []string{}, redact.New([]string{"MY_TOKEN=made-up-value-1"}))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	place("new/", dir)
	place("out/", listener.Writable())
	return listener.Set(t.Context())
}

func outline(set Set) string {
	var text strings.Builder
	for _, test := range set.Tests {
		fmt.Fprintln(&text, test.Status, test.ID)
	}
	return text.String()
}

// Each archive was recorded from a real runner. Its comment lists the tests.
func TestRecordedRunners(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"go", "pytest", "node", "jest", "vitest", "cargo", "maven"} {
		archive, err := txtar.ParseFile("testdata/" + name + ".txtar")
		if err != nil {
			t.Fatal(err)
		}
		set := replay(t, archive.Files)
		if outline(set) != string(archive.Comment) || set.Broken || len(set.Runners) != 1 || !strings.Contains(fmt.Sprint(set.Tests), "41") {
			t.Errorf("%s: got %+v, want\n%s", name, set, archive.Comment)
		}
	}
}

func TestUnusualLogs(t *testing.T) {
	t.Parallel()
	const start = `{"runner":"jest"}` + "\n" + `{"key":1,"titles":["a made-up-value-1"]}` + "\n"
	for _, tt := range []struct {
		name, file, log, want string
		broken                bool
	}{
		{"go leaves in mid-test", "out/gotest.1", "$ROOT\n\x16=== RUN   TestA\n--- PASS: TestA (0s)\n\x16exit 0\n", "failed TestA\n", true},
		{"TestMain runs nothing", "out/gotest.1", "$ROOT\n\x16exit 0\n", "", false},
		{"TestMain fails afterwards", "out/gotest.1", "$ROOT\n\x16PASS\n\x16exit 1\n", "", true},
		{"one of two runs fails", "out/gotest.1", "$ROOT\n\x16=== RUN TestA\n\x16--- FAIL: TestA\n\x16=== RUN TestA\n\x16--- PASS: TestA\n\x16FAIL\n\x16exit 1\n", "failed TestA\n", false},
		{"go does not build", "out/gostatus.1", "1\n", "", true},
		{"a runner is killed", "out/events.1", start + `{"key":1,"sta`, "failed a [redacted]\n", true},
		{"a runner fails by itself", "out/events.1", start + `{"key":1,"status":"passed"}` + "\n" + `{"end":true,"failed":true}`, "passed a [redacted]\n", true},
		{"cargo does not build", "out/cargo.1", "error: could not compile\ncargo ended with 101\n", "", true},
		{"cargo within cargo", "out/cargo.1", "running 1 test\nrunning 1 test\ntest inner ... FAILED\ntest result: FAILED.\ntest a ... ok\ntest result: ok.\n", "passed a\n", false},
		{"a captured forgery", "out/cargo.1", "running 1 test\ntest a ... FAILED\nfailures:\n---- a stdout ----\ntest b ... ok\ntest result: FAILED.\n", "failed a\n", false},
		{"a report is cut short", "new/r.xml", `<testsuites><testcase name="a"/><testcase name="a"/><testc`, "passed a\npassed a #2\n", true},
		{"a class fails", "new/r.xml", `<testsuite><testcase name="" classname="C"><error/></testcase></testsuite>`, "", true},
		{"other XML", "new/r.xml", `<coverage><testcase name="a"/></coverage>`, "", false},
	} {
		if set := replay(t, []txtar.File{{Name: tt.file, Data: []byte(tt.log)}}); outline(set) != tt.want || set.Broken != tt.broken {
			t.Errorf("%s: got %+v, want %q, broken %t", tt.name, set, tt.want, tt.broken)
		}
	}
}

func TestSameFailureComparesEqual(t *testing.T) {
	t.Parallel()
	message := func(dir string, n, got int) string {
		return newTally(dir, redact.New([]string{})).message(fmt.Sprintf(
			"thread 'a' (%[2]d) panicked at %[1]s/a.rs:%[2]d:5:\n<A at 0x7f3a1c2b4%[2]d> took 0.%[2]ds on 127.0.0.1:4%[2]d in /tmp/x%[2]d/f\ngot %[3]d\n  at f%[2]d", dir, n, got))
	}
	first := message(t.TempDir(), 123, 1)
	if again, other := message(t.TempDir(), 456, 1), message(t.TempDir(), 123, 2); first != again || first == other {
		t.Errorf("the same failure is %q and %q; another is %q", first, again, other)
	}
}

func TestUserSettingsAreKept(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	gittest.Write(t, dir, map[string]string{"goenv": "GOFLAGS=-tags=mine\nGOPROXY=off\n"})
	listener, err := Listen(dir, []string{"GOENV=" + filepath.Join(dir, "goenv"), "NODE_OPTIONS=--mine", "PYTHONPATH=mine", "MAVEN_ARGS=-Pmine"}, redact.New([]string{}))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	for _, name := range []string{"NODE_OPTIONS", "PYTHONPATH", "MAVEN_ARGS"} {
		if got := proc.Getenv(listener.Env(), name); !strings.HasSuffix(got, "mine") {
			t.Errorf("%s = %q", name, got)
		}
	}
	if name := proc.Getenv(listener.Env(), "GOENV"); name != "" {
		if got, err := os.ReadFile(name); err != nil || !strings.Contains(string(got), "GOPROXY=off") || !strings.HasSuffix(string(got), " -tags=mine\n") {
			t.Errorf("go's settings = %q, %v", got, err)
		}
	}
}

func BenchmarkHundredThousandTests(b *testing.B) {
	log := []byte("$ROOT/calc\n")
	for i := range 100_000 {
		log = fmt.Appendf(log, "\x16=== RUN   TestA/%[1]d\n\x16--- PASS: TestA/%[1]d (0.00s)\n", i)
	}
	for b.Loop() {
		if set := replay(b, []txtar.File{{Name: "out/gotest.1", Data: log}}); len(set.Tests) != 100_000 {
			b.Fatal(len(set.Tests))
		}
	}
}
