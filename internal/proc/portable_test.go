package proc

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestSeatbeltKeepsPathsOutOfTheProfile(t *testing.T) {
	t.Parallel()
	const path = `/a "b") (allow default`
	args := seatbeltArgs([]string{path}, "/bin/sh")
	profile := args[3]
	if !slices.Equal(args, []string{"-D", "W0=" + path, "-p", profile, "/bin/sh"}) || strings.Contains(profile, path) {
		t.Fatalf("seatbeltArgs = %q", args)
	}
	// The last rule that matches wins.
	deny, allow := strings.Index(profile, "(deny file-write*)"), strings.Index(profile, `(subpath (param "W0"))`)
	if deny < strings.Index(profile, "(allow default)") || allow < deny {
		t.Errorf("the rules are out of order:\n%s", profile)
	}
}

func TestBypassBatch(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	node, batch := filepath.Join(dir, "node"), filepath.Join(dir, "tool.CMD")
	if os.WriteFile(node, nil, 0o755) != nil || os.WriteFile(node+".exe", nil, 0o755) != nil {
		t.Fatal("cannot write an interpreter")
	}
	node, _ = LookPath(node, dir, nil)
	const text = "a & b\n%PATH%"
	for _, tt := range []struct {
		name, script, arg string
		want              []string
	}{
		{
			"script shim", `SET "_prog=%dp0%\node.exe"` + "\r\n" + `SET "_prog=node"` + "\r\n" + `endLocal & "%_prog%" --flag "%dp0%\lib\cli.js" %*`,
			text, []string{node, "--flag", filepath.Join(dir, "lib", "cli.js"), text},
		},
		{"native shim", "@ECHO off\r\n" + `"%dp0%\lib\cli.exe"   %*`, text, []string{filepath.Join(dir, "lib", "cli.exe"), text}},
		{"other batch file", "java %*", "test", []string{batch, "test"}},
		{"other batch file with free text", "java %*", text, nil},
	} {
		if err := os.WriteFile(batch, []byte(tt.script), 0o644); err != nil {
			t.Fatal(err)
		}
		cmd := &exec.Cmd{Path: batch, Args: []string{"tool", tt.arg}}
		if err := bypassBatch(cmd); (err != nil) != (tt.want == nil) || err == nil && !slices.Equal(cmd.Args, tt.want) {
			t.Errorf("%s: %q, %v; want %q", tt.name, cmd.Args, err, tt.want)
		}
	}
}
