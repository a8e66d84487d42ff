//go:build linux

package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrun/millrun/internal/proc"
)

// stage is a folder with the built programs, and nothing of the user's.
type stage struct {
	dir, root string
	rounds    int
}

func newStage(rounds int) *stage {
	module := must(exec.Command("go", "env", "GOMOD").Output())
	s := &stage{dir: must(os.MkdirTemp("", "millrun-bench-")), root: filepath.Dir(string(module)), rounds: rounds}
	if _, err := os.Stat(s.tool("peers/installed")); err != nil {
		log.Fatal("the peers are not installed: run scripts/install-peers")
	}
	if proc.Confinement() == "none" {
		log.Fatal("this kernel has no Landlock, and the figures are to be taken with the write boundary on")
	}
	for name, path := range map[string]string{"millrun": "cmd/millrun", "codex": "millruntest/fakeagent", "host": "bench/host", "meter": "bench/meter"} {
		build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", s.path("bin", name), "./"+path)
		build.Dir, build.Env, build.Stderr = s.root, append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		check(build.Run())
	}
	for _, name := range []string{"git", "sh", "sleep", "cat", "grep", "test"} {
		check(os.Symlink(must(exec.LookPath(name)), s.path("bin", name)))
	}
	check(os.Symlink(s.tool("agents/bin/node"), s.path("bin", "node")))
	check(os.CopyFS(s.path("peers"), os.DirFS(filepath.Join(s.root, "bench", "peers"))))
	check(os.Symlink(s.tool("peers/node_modules"), s.path("peers", "node_modules")))
	s.write("log/cpu", "")
	s.write("tmp/.keep", "")
	s.write("user/.gitconfig", "[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n")
	s.write("config.toml", fmt.Sprintf("[sandbox]\nwritable = [%q]\n[agents.roles]\nkind = 'command'\ncommand = ['sh', %q]\n", s.path("log"), s.write("roles.sh", rolesScript)))
	return s
}

func (s *stage) path(names ...string) string { return filepath.Join(s.dir, filepath.Join(names...)) }
func (s *stage) tool(name string) string     { return filepath.Join(s.root, ".tools", name) }

func (s *stage) write(name, content string) (path string) {
	path = s.path(name)
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// place is where commands run: a repository, and a home whose store exists.
type place struct {
	*stage

	folder, repo string
	env          []string
}

// newPlace returns a place whose repository has a README and what fill adds.
func (s *stage) newPlace(fill ...func(repo string)) *place {
	folder := must(os.MkdirTemp(s.dir, "place-"))
	p := &place{stage: s, folder: folder, repo: filepath.Join(folder, "repo"), env: []string{
		"PATH=" + s.path("bin"), "HOME=" + s.path("user"), "TMPDIR=" + s.path("tmp"), "GIT_CONFIG_NOSYSTEM=1", "CODEX_BIN=" + s.path("bin", "codex"),
		"MILLRUN_HOME=" + filepath.Join(folder, "home"), "MILLRUN_CONFIG=" + s.path("config.toml"), "MILLRUN_TOKEN=" + token, "FAKE_CPU=" + s.path("log", "cpu"),
		"BENCH_LOG=" + s.path("log"), "EXAMPLE_API_KEY=a-secret-for-the-masker-to-look-for", "OPENSPEC_TELEMETRY=0", "DO_NOT_TRACK=1",
	}}
	check(os.Mkdir(p.repo, 0o700))
	check(os.WriteFile(filepath.Join(p.repo, "README"), []byte("A project.\n"), 0o600))
	check(os.WriteFile(filepath.Join(p.repo, "millrun.toml"), []byte("checks = ['test -e README']\nsetup = []\n"), 0o600))
	for _, add := range fill {
		add(p.repo)
	}
	p.run(nil, "sh", "-c", "git init -qb main && git add -Af && git commit -qm Start && millrun list")
	return p
}

// with returns the place with more variables.
func (p *place) with(env ...string) *place {
	more := *p
	more.env = slices.Concat(p.env, env)
	return &more
}

func (p *place) remove() { check(os.RemoveAll(p.folder)) }

// started is a command under the meter.
type started struct {
	*exec.Cmd

	figures, agents string
	began           time.Time
	stderr          bytes.Buffer
}

func (p *place) start(stdout io.Writer, args ...string) *started {
	c := &started{figures: filepath.Join(p.folder, "figures"), agents: p.write("log/cpu", ""), began: time.Now()}
	c.Cmd = exec.Command(p.path("bin", "meter"), append([]string{c.figures}, args...)...)
	c.Dir, c.Env, c.Stdout, c.Stderr = p.repo, p.env, stdout, &c.stderr
	check(c.Start())
	return c
}

// cost waits for the command, which must succeed.
func (c *started) cost() cost {
	if err := c.Wait(); err != nil {
		log.Panicf("%v: %v\n%.2000s", c.Args[2:], err, &c.stderr)
	}
	took := cost{wall: time.Since(c.began)}
	must(fmt.Sscan(string(must(os.ReadFile(c.figures))), &took.cpu, &took.peakKiB))
	for agent := range strings.FieldsSeq(string(must(os.ReadFile(c.agents)))) {
		took.cpu -= time.Duration(must(strconv.ParseInt(agent, 10, 64)))
	}
	return took
}

func (p *place) run(stdout io.Writer, args ...string) cost { return p.start(stdout, args...).cost() }

// timing returns a contender that runs a command.
func (p *place) timing(args ...string) func() cost { return func() cost { return p.run(nil, args...) } }

// counting is timing for a command that prints how much work it did. Doing less than asked would look fast.
func (p *place) counting(want int, args ...string) func() cost {
	return func() cost {
		var out strings.Builder
		took := p.run(&out, args...)
		requireCount(args, must(strconv.Atoi(strings.TrimSpace(out.String()))), want)
		return took
	}
}

func requireCount(who []string, got, want int) {
	if got < want {
		log.Panicf("%v did %d of %d", who, got, want)
	}
}
