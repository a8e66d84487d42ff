//go:build unix

package check

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/record"
)

func outline(report Report) string {
	var lines []string
	for _, test := range report.Tests {
		lines = append(lines, string(test.Status)+" "+test.ID)
	}
	return strings.Join(lines, "\n")
}

func TestCheckHearsSilencedGo(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	runner := Runner{Dir: dir, Boundary: &proc.Boundary{Writable: []string{dir}}}
	gittest.Write(t, dir, files{"go.mod": "module m\n", "a_test.go": "package m\nimport \"testing\"\nfunc TestA(t *testing.T) {}\nfunc TestB(t *testing.T) { panic(7) }"})
	got, err := runner.Check(t.Context(), "sh -c 'go test ./... >/dev/null || true'")
	if err != nil || got.Status != record.CheckPassed || outline(got) != "passed TestA\nfailed TestB" || !got.Broken || !strings.Contains(got.Tests[1].Message, "panic: 7") {
		t.Fatalf("Check = %+v, %v", got, err)
	}
	var back Report
	if text, err := json.Marshal(got); err != nil || json.Unmarshal(text, &back) != nil || !cmp.Equal(got, back) {
		t.Errorf("%s, %v came back as %+v", text, err, back)
	}
}

func TestCheckBlame(t *testing.T) {
	t.Parallel()
	runner := Runner{Dir: t.TempDir()}
	if err := os.WriteFile(filepath.Join(runner.Dir, "plain"), []byte("exit 1"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, tt := range []struct {
		command   string
		status    record.CheckStatus
		undefined bool
	}{
		{"./check", record.CheckFailed, true},
		{"sh -e check.sh", record.CheckFailed, true},
		{"go test ./...", record.CheckFailed, true},
		{"./plain", record.CheckFailed, false},
		{"sh plain", record.CheckFailed, false},
		{"sh -c no-such-tool", record.CheckUnavailable, false},
		{".venv/bin/pytest", record.CheckUnavailable, false},
		{"/no/such/tool", record.CheckUnavailable, false},
		{"a && b", record.CheckUnavailable, false},
	} {
		if got, err := runner.Check(t.Context(), tt.command); err != nil || got.Status != tt.status || got.Undefined != tt.undefined {
			t.Errorf("Check = %+v, %v, want %s, undefined %t", got, err, tt.status, tt.undefined)
		}
	}
}

func TestCheckReadsOnlyFreshReports(t *testing.T) {
	t.Parallel()
	report := func(name string) string {
		return `<testsuite><testcase classname="C" name="` + name + `"/></testsuite>`
	}
	runner := Runner{Dir: t.TempDir(), Env: gittest.Env(t)}
	gittest.Write(t, runner.Dir, files{"committed.xml": report("committed"), "stale.xml": report("stale"), "fresh": report("fresh")})
	got, err := runner.Check(t.Context(), "sh -c 'git init -q && git add committed.xml && touch -t 203701010000 committed.xml && cp committed.xml copy.xml && cp fresh fresh.xml'")
	if err != nil || outline(got) != "passed C.fresh" {
		t.Errorf("Check = %+v, %v", got, err)
	}
}
