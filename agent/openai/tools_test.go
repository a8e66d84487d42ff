//go:build unix

package openai

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/millrun/millrun/agent"
	mt "github.com/millrun/millrun/millruntest"
)

func TestFileTools(t *testing.T) {
	t.Parallel()
	const refused = "Error: "
	for _, tt := range []struct {
		tool, arguments, want string
		// file then holds text.
		file, text string
	}{
		{tool: "read", arguments: `{"path":"f","offset":"2","limit":1}`, want: "two\n[cut: continue at offset 3]"},
		{tool: "read", arguments: `{"path":"f","offset":9}`, want: refused + "f has only 3 lines"},
		{tool: "read", arguments: `{"path":"alias"}`, want: "one\n"},
		{tool: "read", arguments: `{"path":"long"}`, want: "[cut: continue at offset"},
		{tool: "read", arguments: `{"path":"wide"}`, want: "[cut: line 1 is too long"},
		{tool: "read", arguments: `{"path":"binary"}`, want: refused + "binary is a binary file"},
		{tool: "read", arguments: `{"path":"fifo"}`, want: refused},
		{tool: "read", arguments: `{"path":"out/private"}`, want: "outside the workspace"},
		{tool: "read", arguments: `{"path":"$OUT/private"}`, want: "outside the workspace"},
		{tool: "list", arguments: ``, want: ".git/\nalias\nbinary\n"},
		{tool: "list", arguments: `{"path":"fifo"}`, want: refused},
		{tool: "list", arguments: `{"path":".."}`, want: "outside the workspace"},
		{tool: "search", arguments: `{"pattern":"^tw."}`, want: "f:2:two\n"},
		{tool: "search", arguments: `{"pattern":"main("}`, want: "crlf:1:main(\n"},
		{tool: "search", arguments: `{"pattern":"kept"}`, want: "No line matches."},
		{tool: "search", arguments: `{"pattern":"x","path":"fifo"}`, want: "No line matches."},
		{tool: "search", arguments: `{"pattern":"x","path":"missing"}`, want: refused},
		{tool: "search", arguments: `{"pattern":"line","path":"long"}`, want: "[cut: more lines match"},
		{"write", `{"path":"alias","content":"new"}`, "Saved f", "f", "new"},
		{"write", `{"path":"$EXTRA/d/g","content":"new"}`, "Saved", "$EXTRA/d/g", "new"},
		{"write", `{"path":"hard","content":"new"}`, "Saved", "$OUT/private", "kept"},
		{"write", `{"path":"f"}`, refused, "f", "one\ntwo\nthree\n"},
		{"write", `{"path":"out/private","content":"new"}`, refused, "$OUT/private", "kept"},
		{"write", `{"path":"dangling","content":"new"}`, refused, "$OUT/new", ""},
		{"write", `{"path":".git/config","content":"new"}`, refused, ".git/config", "kept"},
		{"write", `{"path":"meta/hooks/pre-commit","content":"new"}`, refused, ".git/hooks/pre-commit", ""},
		{"write", `{"path":"sub/.GIT","content":"new"}`, refused, "sub/.GIT", ""},
		{tool: "write", arguments: `{"path":"fifo","content":"new"}`, want: refused},
		{"edit", `{"path":"f","old":"two\n","new":""}`, "Saved", "f", "one\nthree\n"},
		{"edit", `{"path":"crlf","old":"(\n)","new":"(\nx\n)"}`, "Saved", "crlf", "main(\r\nx\r\n)\r\n"},
		{"edit", `{"path":"f","old":"o","new":"0"}`, "more than once", "f", "one\ntwo\nthree\n"},
		{"edit", `{"path":"f","old":"four","new":""}`, "does not occur", "f", "one\ntwo\nthree\n"},
		{"edit", `{"path":"meta/config","old":"kept","new":""}`, refused, ".git/config", "kept"},
	} {
		t.Run(tt.tool+tt.arguments, func(t *testing.T) {
			t.Parallel()
			outside, extra := t.TempDir(), t.TempDir()
			expand := strings.NewReplacer("$OUT", outside, "$EXTRA", extra).Replace
			r := scripted(t, mt.Script(mt.Call(tt.tool, expand(tt.arguments)), mt.Say("done")))
			r.req.AddDirs, r.req.StateDir = []string{extra}, ""
			dir := r.req.Dir + "/"
			for name, text := range map[string]string{
				"f": "one\ntwo\nthree\n", "crlf": "main(\r\n)\r\n", "binary": "a\x00", ".git/config": "kept",
				"long": strings.Repeat("a line\n", 9000), "wide": strings.Repeat("w ", maxOutput),
			} {
				put(t, dir+name, text)
			}
			put(t, outside+"/private", "kept")
			err := errors.Join(os.Chmod(dir+"f", 0o775), syscall.Mkfifo(dir+"fifo", 0o644), os.Symlink(dir+"f", dir+"alias"),
				os.Symlink(outside, dir+"out"), os.Symlink(outside+"/new", dir+"dangling"), os.Symlink(".git", dir+"meta"))
			if strings.Contains(tt.arguments, "hard") {
				err = errors.Join(err, os.Link(outside+"/private", dir+"hard"))
			}
			if err != nil {
				t.Fatal(err)
			}

			r.mustRun(t)
			got := r.seen(agent.ToolResult)[0]
			if !strings.Contains(got.Output, tt.want) || len(got.Output) > maxOutput+100 || got.Truncated != strings.Contains(tt.want, "[cut") {
				t.Errorf("got %.200q, want %q", got.Output, tt.want)
			}
			if path := expand(tt.file); path != "" {
				if path == tt.file {
					path = dir + path
				}
				if text := content(path); text != tt.text {
					t.Errorf("%s holds %q, want %q", tt.file, text, tt.text)
				}
			}
			if info, err := os.Stat(dir + "f"); err != nil || info.Mode() != 0o775 {
				t.Errorf("f lost its mode: %v", err)
			}
		})
	}
}
