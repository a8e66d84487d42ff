//go:build unix

package main

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/storetest"
)

func TestMain(m *testing.M) { testscript.Main(suite{m}, map[string]func(){"millrun": main}) }

type suite struct{ *testing.M }

func (s suite) Run() int { return storetest.Run(s.M) }

// condition answers [postgres] and [confined].
func condition(name string) (bool, error) {
	if name == "postgres" {
		return storetest.OnPostgres, nil
	}
	return proc.Confinement() != "none", nil
}

// TestScripts tells the stories in testdata/script through the real command.
// Each starts in $WORK/repo, with the files of testdata/stage.txtar that it does
// not replace.
func TestScripts(t *testing.T) {
	stage, err := txtar.ParseFile("testdata/stage.txtar")
	if err != nil {
		t.Fatal(err)
	}
	goCache, err := exec.Command("go", "env", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	toolEnv := append(gittest.Env(t), "GOCACHE="+strings.TrimSpace(string(goCache)))
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup:               func(env *testscript.Env) error { return setStage(env, stage, toolEnv) },
		Condition:           condition,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "field": field, "save": save, "waitfile": waitFile, "gone": gone, "collect": collect, "examples": examples, "model": model, "expire": expire,
		},
	})
}

func setStage(env *testscript.Env, stage *txtar.Archive, toolEnv []string) error {
	work := env.WorkDir
	for _, file := range stage.Files {
		path := filepath.Join(work, file.Name)
		if _, err := os.Stat(path); err == nil {
			continue
		}
		content := strings.ReplaceAll(string(file.Data), "@WORK@", work)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
			return err
		}
	}
	// Only the first entry, which holds millrun, is kept: the rest may hold real agents.
	own, _, _ := strings.Cut(env.Getenv("PATH"), ":")
	env.Vars = append(env.Vars, toolEnv...)
	env.Setenv("PATH", own+":"+env.Getenv("PATH"))
	env.Setenv("TMPDIR", filepath.Join(work, ".tmp"))
	env.Setenv("MILLRUN_HOME", filepath.Join(work, "home"))
	env.Setenv("MILLRUN_CONFIG", filepath.Join(work, "config.toml"))
	address, err := storetest.Address(work)
	if err != nil {
		return err
	}
	env.Setenv("MILLRUN_DATABASE_URL", address)
	env.Cd = filepath.Join(work, "repo")

	commit := exec.Command("sh", "-c", "git init -q -b main && git add -A && git commit -qm Start")
	commit.Dir, commit.Env = env.Cd, env.Vars
	return commit.Run()
}

// expire: ends the leases of a killed process, which on Postgres outlast it.
func expire(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(storetest.ExpireLeases(ts.Getenv("WORK")))
}

// exits STATUS COMMAND...: runs a command, and wants that exit status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

// lookup follows a dotted path through the JSON on stdout. In an array, a word
// is an index or the id of an element.
func lookup(ts *testscript.TestScript, path string) string {
	value := json.RawMessage(ts.ReadFile("stdout"))
	for word := range strings.SplitSeq(path, ".") {
		members := map[string]json.RawMessage{}
		var elements []json.RawMessage
		if json.Unmarshal(value, &elements) != nil {
			ts.Check(json.Unmarshal(value, &members))
		}
		for i, element := range elements {
			var named struct{ ID string }
			_ = json.Unmarshal(element, &named) // Not every element has an id.
			members[strconv.Itoa(i)], members[named.ID] = element, element
		}
		if value = members[word]; value == nil {
			return "absent"
		}
	}
	text := string(value)
	if strings.HasPrefix(text, `"`) {
		ts.Check(json.Unmarshal(value, &text))
	}
	return text
}

// [!] field PATH WANT: compares a value in the JSON on stdout.
func field(ts *testscript.TestScript, neg bool, args []string) {
	if got := lookup(ts, args[0]); (got == args[1]) == neg {
		ts.Fatalf("%s is %q; compared with %q", args[0], got, args[1])
	}
}

// save NAME [PATH]: puts stdout, or a value in its JSON, in a variable.
func save(ts *testscript.TestScript, _ bool, args []string) {
	if len(args) == 1 {
		ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
		return
	}
	ts.Setenv(args[0], lookup(ts, args[1]))
}

func await(ts *testscript.TestScript, what string, holds func() bool) {
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("gave up waiting for %s", what)
		}
	}
}

// waitfile FILE: waits until a file has content.
func waitFile(ts *testscript.TestScript, _ bool, args []string) {
	await(ts, args[0], func() bool {
		info, err := os.Stat(ts.MkAbs(args[0]))
		return err == nil && info.Size() > 0
	})
}

// gone FILE: waits until the process whose id a file holds has ended.
func gone(ts *testscript.TestScript, _ bool, args []string) {
	id := strings.TrimSpace(ts.ReadFile(args[0]))
	pid, err := strconv.Atoi(id)
	ts.Check(err)
	await(ts, "the end of process "+id, func() bool {
		stat, _ := os.ReadFile("/proc/" + id + "/stat")
		return syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ")
	})
}
