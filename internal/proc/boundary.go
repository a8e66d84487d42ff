package proc

import (
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrun/millrun/internal/fspath"
)

const unconfined = "none"

// Boundary limits where a process tree may write. Besides Writable it may write
// to a private TMPDIR, harmless devices, the system's temporary directory and
// the caches of the usual build tools. A git push to another machine fails.
type Boundary struct {
	// Writable are directories or single files, granted even inside a protected
	// path. Missing ones are skipped. Relative ones start from [Spec.Dir].
	Writable []string
	// Protected are paths that no default grant may contain or lie in.
	Protected []string
}

// Confinement names what enforces a [Boundary] here: "landlock", "seatbelt" or
// "none".
func Confinement() string { return mechanism() }

// prepare adjusts cmd's environment to the boundary, and returns every path that
// may be written, free of symbolic links.
func (b *Boundary) prepare(cmd *exec.Cmd, temp string) ([]string, error) {
	g := grants{paths: resolver{}}
	explicit := g.paths.all(cmd.Dir, b.Writable)
	g.protected = g.paths.all(cmd.Dir, b.Protected)
	g.granted = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts"}
	g.addCaches(cmd)
	for _, shared := range []string{"/dev/shm", "/tmp", Getenv(cmd.Env, "TMPDIR")} {
		if filepath.IsAbs(shared) && !g.opensProtected(g.paths.resolve(shared)) {
			g.granted = append(g.granted, g.paths.resolve(shared))
		}
	}

	noPush, err := blockPush(cmd.Env, append([]string{g.paths.resolve(cmd.Dir)}, explicit...), temp)
	cmd.Env = slices.Concat(cmd.Env, noPush, g.javaEnv(cmd.Env, temp), []string{"TMPDIR=" + temp})
	return slices.Concat(g.granted, explicit, []string{g.paths.resolve(temp)}), err
}

// grants collects what is writable by default.
type grants struct {
	paths     resolver
	protected []string
	granted   []string
}

func (g *grants) opensProtected(path string) bool {
	return holdsAny(path, g.protected) || insideAny(path, g.protected)
}

// javaEnv points the JVM, which ignores TMPDIR and HOME, at granted directories.
// It is used only when needed, because every JVM then says so on stderr.
func (g *grants) javaEnv(env []string, temp string) []string {
	var options []string
	if !slices.Contains(g.granted, g.paths.resolve("/tmp")) {
		options = append(options, `-Djava.io.tmpdir="`+temp+`"`)
	}
	home := Getenv(env, "HOME")
	if account, err := user.Current(); home != "" && (err != nil || account.HomeDir != home) {
		options = append(options, `-Duser.home="`+home+`"`)
	}
	if options == nil {
		return nil
	}
	const name = "JAVA_TOOL_OPTIONS"
	return []string{name + "=" + strings.TrimSpace(strings.Join(options, " ")+" "+Getenv(env, name))}
}

// resolver removes symbolic links from absolute paths, which need not exist. It
// remembers each directory, since most paths share their parents.
type resolver map[string]string

func (r resolver) resolve(path string) string {
	if resolved, ok := r[path]; ok {
		return resolved
	}
	clean := filepath.Clean(path)
	parent := filepath.Dir(clean)
	if parent == clean {
		return clean
	}
	resolved := filepath.Join(r.resolve(parent), filepath.Base(clean))
	if _, err := os.Readlink(resolved); err == nil {
		if target, err := filepath.EvalSymlinks(resolved); err == nil {
			resolved = target
		}
	}
	r[path] = resolved
	return resolved
}

func (r resolver) all(dir string, paths []string) []string {
	var resolved []string
	for _, path := range paths {
		if path != "" {
			resolved = append(resolved, r.resolve(absolute(dir, path)))
		}
	}
	return resolved
}

func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func holdsAny(dir string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return fspath.Holds(dir, path) })
}

func insideAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return fspath.Holds(dir, path) })
}
