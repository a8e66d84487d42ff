//go:build linux

package main

import (
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/millrun/millrun/internal/conformance"
)

// agents probes the five pinned CLIs, with a made-up key, a temporary home and no network.
func agents(s *stage) {
	unshare, err := exec.LookPath("unshare")
	if err != nil || exec.Command(unshare, "--map-root-user", "--net", "true").Run() != nil {
		log.Print("the agents are not measured, since no network namespace can be made for them")
		return
	}
	p := s.newPlace()
	defer p.remove()
	home := filepath.Join(p.folder, "user")
	check(os.Mkdir(home, 0o700))
	p = p.with(must(conformance.PointAt("http://127.0.0.1:1", home))...).with("HOME=" + home)
	names := []string{"claude", "codex", "gemini", "opencode", "kimi"}
	for _, name := range names {
		p = p.with(strings.ToUpper(name) + "_BIN=" + s.tool("agents/bin/"+name))
	}
	probe := func(args ...string) func() cost {
		return p.timing(append([]string{unshare, "--map-root-user", "--net", "millrun", "agents"}, args...)...)
	}
	inTurn := func() (sum cost) {
		for _, name := range names {
			sum.wall += probe("--refresh", name)().wall
		}
		return sum
	}
	took := s.medians(inTurn, probe("--refresh"), probe())
	within("`agents`, five CLIs, wall time", "CLI", took[1].wall, "one after another", took[0].wall, 1)
	under("The same, once cached", "CLI", took[2].wall, 50*time.Millisecond)
}
