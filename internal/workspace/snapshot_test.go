package workspace

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/millrun/millrun/internal/gittest"
)

func TestSnapshot(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		name string
		// Each script is followed by a snapshot.
		scripts []string
		want    string
	}{
		{"untouched", []string{"true"}, ""},
		{"same size, same second", []string{"printf A >a"}, "modified a"},
		{"mode", []string{"chmod +x a"}, "modified a"},
		{"ignored", []string{"echo >new.log; echo >kept.log"}, "modified kept.log"},
		{"litter", []string{"mkdir -p node_modules dir/__pycache__ target dir/target; touch dir/.millrun-X.tmp node_modules/x dir/__pycache__/x target/x dir/target/x"}, "added dir/target/x"},
		{"litter taken back", []string{"printf '!node_modules\n!.venv\n' >>.gitignore; mkdir node_modules .venv; touch node_modules/x .venv/x"}, "modified .gitignore, added node_modules/x"},
		{"nested repositories", []string{"git init -q n; git init -q n/m; git init -q empty; echo 1 >n/x; echo 2 >n/m/y; echo >n/z.log", "echo 3 >n/w"}, "added n/m/y, added n/w, added n/x"},
		{"nested with a commit", []string{"git init -q n; cd n; echo 1 >x; git add x; git commit -qm x"}, "added n/x"},
		{"file becomes a repository", []string{"rm a; git init -q a; echo 1 >a/x"}, "deleted a, added a/x"},
		{"folder becomes a file", []string{"rm -r dir; echo 1 >dir"}, "added dir, deleted dir/b"},
		{"folder becomes a link", []string{"mv dir real; echo 1234 >real/b; ln -s real dir"}, "added dir, deleted dir/b, added real/b"},
		{"the agent's own repository", []string{"rm .git; git init -q; echo 1 >c"}, "added c"},
		{"the agent's own commit", []string{"echo 1 >c; git add c; git commit -qm c"}, "added c"},
		{"ignored later", []string{"echo 1 >out", "echo out >>.gitignore"}, "modified .gitignore"},
		{"tracked, ignored, deleted and back", []string{"rm kept.log", "printf k >kept.log"}, ""},
		{"odd names", []string{`touch -- -x '*' "$(printf 'n\nl')"`}, "added *, added -x, added n\nl"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, files{"a": "a", "dir/b": "b", "kept.log": "k", ".gitignore": "*.log\n", "Cargo.toml": ""})
			w, tree := f.worktree(), ""
			for _, script := range tt.scripts {
				cmd := exec.Command("sh", "-ec", script)
				cmd.Dir, cmd.Env = w.Path, f.env
				if out, err := cmd.CombinedOutput(); err != nil {
					t.Fatalf("%s: %v\n%s", script, err, out)
				}
				index := fileDigest(w.index)
				peeked, err := w.Peek(t.Context())
				f.ok(err)
				want(t, "index after Peek", fileDigest(w.index), index)
				tree = f.snapshot(w)
				want(t, "Peek", peeked, tree)
			}
			f.wantChanges(tree, tt.want)
			want(t, "the agent's git dir", gittest.Git(t, w.Path, "rev-parse", "--absolute-git-dir"), w.admin(""))

			f.ok(w.Restore(t.Context(), f.base.Tree))
			want(t, "after Restore", f.snapshot(w), f.base.Tree)
			f.ok(w.Restore(t.Context(), tree))
			want(t, "after Restore forward", f.snapshot(w), tree)
			want(t, "the user's status", f.user("status", "--porcelain"), "")
		})
	}
}

func TestSnapshotWithConversions(t *testing.T) {
	t.Parallel()
	dir := gittest.New(t, files{"crlf.txt": "a\r\n", "mixed.bat": "a\r\nb\n", "x.up": "quiet\n"})
	gittest.Write(t, dir, files{".gitattributes": "*.txt text\n*.bat eol=crlf\n*.up filter=up\n"})
	gittest.Git(t, dir, "add", ".gitattributes")
	gittest.Git(t, dir, "commit", "--quiet", "--message=Convert")
	gittest.Git(t, dir, "config", "filter.up.smudge", "tr a-z A-Z")
	f := openFixture(t, dir)
	w := f.worktree()
	want(t, "untouched", f.snapshot(w), f.base.Tree)
	gittest.Write(t, w.Path, files{"crlf.txt": "b\r\n"})
	f.wantChanges(f.snapshot(w), "modified crlf.txt")
}

func TestSubmodules(t *testing.T) {
	t.Parallel()
	dir := gittest.New(t, files{"a": "a"})
	gittest.Git(t, dir, "-c", "protocol.file.allow=always", "submodule", "--quiet", "add", gittest.New(t, files{"m": "m"}), "lib")
	gittest.Git(t, dir, "update-index", "--add", "--cacheinfo", "160000,"+gittest.Git(t, dir, "rev-parse", "HEAD")+",absent")
	gittest.Git(t, dir, "commit", "--quiet", "--message=Modules")
	f := openFixture(t, dir)
	w := f.worktree()
	list, err := f.Files(t.Context(), f.base.Tree)
	f.ok(err)
	empty, err := w.FillSubmodules(t.Context(), list)
	f.ok(err, w.Reset(t.Context(), f.base.Commit))
	want(t, "all, then empty", fmt.Sprint(f.Submodules(list), empty), "[absent lib] [absent]")
	f.wantFiles(w, ".gitmodules a lib/m")

	gittest.Git(t, w.file("lib"), "init", "--quiet")
	gittest.Git(t, w.file("lib"), "commit", "--quiet", "--allow-empty", "--message=Elsewhere")
	want(t, "tree", f.snapshot(w), f.base.Tree)
}

func BenchmarkSnapshot(b *testing.B) {
	content := files{}
	for i := range 50_000 {
		content[fmt.Sprintf("pkg%d/file%d.go", i/50, i)] = fmt.Sprint(i % 50)
	}
	f := newFixture(b, content)
	w := f.worktree()
	// Git reads files that are as new as the index; let that second pass.
	later := time.Now().Add(time.Second)
	time.Sleep(time.Until(later))
	f.ok(os.Chtimes(w.index, later, later), os.Chtimes(w.admin("index"), later, later))

	b.Run("git status", func(b *testing.B) {
		for b.Loop() {
			gittest.Git(b, w.Path, "status", "--porcelain")
		}
	})
	b.Run("unchanged", func(b *testing.B) {
		for b.Loop() {
			f.snapshot(w)
		}
	})
	b.Run("one edit", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			gittest.Write(b, w.Path, files{"pkg0/file0.go": fmt.Sprint("edit ", i)})
			f.snapshot(w)
		}
	})
}
