package proc

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	sandboxExec = "/usr/bin/sandbox-exec"
	zombie      = 5 // SZOMB
)

// mechanism tries a profile, because sandboxes do not nest.
var mechanism = sync.OnceValue(func() string {
	if exec.Command(sandboxExec, seatbeltArgs(nil, "/usr/bin/true")...).Run() != nil {
		return unconfined
	}
	return "seatbelt"
})

// watchdog does nothing here: a crashed host's trees last until [Reap].
type watchdog struct{}

func (watchdog) arm(mark) error { return nil }
func (watchdog) disarm()        {}

// root is the first process of a tree.
type root struct {
	process *os.Process
	state   *os.ProcessState
	waitErr error
}

// start launches cmd, marked. A nil writable means no boundary.
func (t *tree) start(cmd *exec.Cmd, writable []string) error {
	if writable != nil {
		cmd.Args = slices.Concat([]string{sandboxExec}, seatbeltArgs(writable, cmd.Path), cmd.Args[1:])
		cmd.Path = sandboxExec
	}
	cmd.Env = append(cmd.Env, fmt.Sprintf("%s%d:%d", markVariable, t.mark, hashTag(t.tag)))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err := cmd.Start()
	t.process = cmd.Process
	return err
}

func (r *root) awaitRoot() { r.state, r.waitErr = r.process.Wait() }

func (r *root) exit() (Exit, error) { return exitOf(r.state, r.waitErr) }

func (t *tree) members() group {
	return family(func(p *unix.KinfoProc) bool {
		m, _ := readMark(p)
		return m == t.mark || int(p.Eproc.Pgid) == t.process.Pid
	})
}

func orphans(tag string) group {
	return family(func(p *unix.KinfoProc) bool {
		m, hash := readMark(p)
		return hash == hashTag(tag) && m.orphaned()
	})
}

// family is the processes that match and their descendants. It remembers each
// by pid and start time, since a child outlives the link to its parent.
func family(match func(*unix.KinfoProc) bool) group {
	known := map[int]uint64{}
	list := func() ([]int, error) {
		table, err := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Geteuid())
		slices.SortFunc(table, func(a, b unix.KinfoProc) int { return cmp.Compare(birth(&a), birth(&b)) })
		var living []int
		for i := range table {
			p, pid := &table[i], int(table[i].Proc.P_pid)
			if p.Proc.P_stat != zombie && (known[pid] == birth(p) || slices.Contains(living, int(p.Eproc.Ppid)) || match(p)) {
				known[pid], living = birth(p), append(living, pid)
			}
		}
		return living, err
	}
	return group{list: list, has: func(pid int) bool {
		start, alive := startTime(pid)
		return alive && known[pid] == start
	}}
}

func readMark(p *unix.KinfoProc) (m mark, tagHash uint64) {
	args, _ := unix.SysctlRaw("kern.procargs2", int(p.Proc.P_pid))
	if _, value, ok := bytes.Cut(args, []byte("\x00"+markVariable)); ok {
		_, _ = fmt.Sscanf(string(value), "%d:%d", &m, &tagHash) // zero matches nothing
	}
	return m, tagHash
}

func birth(p *unix.KinfoProc) uint64 { return uint64(p.Proc.P_starttime.Nano() / 1e3) }

func startTime(pid int) (uint64, bool) {
	p, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return 0, false
	}
	return birth(p), p.Proc.P_stat != zombie
}
