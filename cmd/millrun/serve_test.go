//go:build unix

package main

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/millrun/millrun/internal/gittest"
)

// TestServe tells the stories in testdata/serve, on the stage of [TestScripts].
func TestServe(t *testing.T) {
	stage, err := txtar.ParseFile("testdata/stage.txtar")
	if err != nil {
		t.Fatal(err)
	}
	toolEnv := gittest.Env(t)
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/serve",
		RequireExplicitExec: true,
		Setup:               func(env *testscript.Env) error { return setStage(env, stage, toolEnv) },
		Condition:           condition,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "field": field, "save": save, "waitfile": waitFile, "gone": gone,
			"connect": connect, "api": callAPI, "waitlines": waitLines, "terminate": terminate, "expire": expire,
		},
	})
}

// connect FILE: waits for what `serve --json` prints, notes its address and any token, and removes the file.
func connect(ts *testscript.TestScript, _ bool, args []string) {
	var where struct{ URL, Token string }
	await(ts, "the server", func() bool {
		content, _ := os.ReadFile(ts.MkAbs(args[0]))
		return json.Unmarshal(content, &where) == nil
	})
	ts.Check(os.Remove(ts.MkAbs(args[0])))
	ts.Setenv("URL", where.URL)
	ts.Setenv("TOKEN", where.Token+ts.Getenv("MILLRUN_TOKEN"))
}

// api STATUS METHOD PATH [BODY [IDEMPOTENCY-KEY]]: wants that status, and puts the response on stdout.
func callAPI(ts *testscript.TestScript, _ bool, args []string) {
	args = append(args, "", "")
	request, err := http.NewRequest(args[1], ts.Getenv("URL")+"/api/v1"+args[2], strings.NewReader(args[3]))
	ts.Check(err)
	request.Header = http.Header{"Authorization": {"Bearer " + ts.Getenv("TOKEN")}, "Content-Type": {"application/json"}, "Idempotency-Key": {args[4]}}
	response, err := (&http.Client{Timeout: 2 * time.Minute}).Do(request)
	ts.Check(err)
	defer response.Body.Close()
	_, err = io.Copy(ts.Stdout(), response.Body)
	ts.Check(err)
	if strconv.Itoa(response.StatusCode) != args[0] {
		ts.Fatalf("status %d, want %s", response.StatusCode, args[0])
	}
}

// waitlines FILE COUNT: waits until a file has at least so many lines.
func waitLines(ts *testscript.TestScript, _ bool, args []string) {
	count, err := strconv.Atoi(args[1])
	ts.Check(err)
	await(ts, args[1]+" lines in "+args[0], func() bool {
		content, _ := os.ReadFile(ts.MkAbs(args[0]))
		return strings.Count(string(content), "\n") >= count
	})
}

// terminate: sends SIGTERM to the script's background commands.
func terminate(ts *testscript.TestScript, _ bool, _ []string) {
	for _, command := range ts.BackgroundCmds() {
		ts.Check(command.Process.Signal(syscall.SIGTERM))
	}
}
