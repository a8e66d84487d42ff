package proc

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// shortRange is the most pids that are tried one by one, rather than listed. It
// is far below the fewest forks after which pids can come round again.
const shortRange = 4096

// scan returns the living processes among the candidates that match. One that
// exits during the scan may have left a child behind, so scan looks again until
// no new candidate has vanished.
func scan(candidates func() ([]int, error), match func(pid int) bool) ([]int, error) {
	var found, seen []int
	for vanished := true; vanished && found == nil; {
		pids, err := candidates()
		if err != nil {
			return nil, err
		}
		vanished = false
		for _, pid := range pids {
			if _, old := slices.BinarySearch(seen, pid); old {
				continue
			}
			if !match(pid) {
				vanished = vanished || !inUse(pid)
			} else if status, ok := readStatus(pid); !ok || status.dead {
				vanished = true
			} else if !status.thread {
				found = append(found, pid)
			}
		}
		seen = pids
	}
	return found, nil
}

func inUse(pid int) bool {
	_, err := unix.Getsid(pid)
	return !errors.Is(err, unix.ESRCH)
}

// pidsFrom returns, in order, pids that include first and every process that
// started after it, provided that pids have not come full circle since.
func pidsFrom(first int) ([]int, error) {
	last, _ := strconv.Atoi(string(bytes.TrimSpace(readProc("/proc/sys/kernel/ns_last_pid", make([]byte, 16)))))
	count := last - first + 1
	if count < 1 || count > shortRange {
		return allPids()
	}
	pids := make([]int, count)
	for i := range pids {
		pids[i] = first + i
	}
	return pids, nil
}

// allPids returns every process's pid, in order.
func allPids() ([]int, error) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	var pids []int
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

// forkCount returns how many processes and threads the machine has started, or
// zero if it does not say.
func forkCount() int {
	stat := readProc("/proc/stat", make([]byte, 8<<10)) // with very many processors, listing is the cheaper way
	_, rest, _ := bytes.Cut(stat, []byte("\nprocesses "))
	digits, _, whole := bytes.Cut(rest, []byte("\n"))
	if !whole {
		return 0
	}
	count, _ := strconv.Atoi(string(digits))
	return count
}

type status struct {
	// exiting is set before a process gives up its files and locks, dead after.
	exiting, dead bool
	// thread says that the id is that of a thread other than the first.
	thread bool
	start  uint64
}

func readStatus(pid int) (status, bool) {
	line := readProc("/proc/"+strconv.Itoa(pid)+"/stat", make([]byte, 1024))
	// Positions after the name; proc_pid_stat(5) numbers them three higher.
	const state, flags, threads, start, exitSignal = 0, 6, 17, 19, 35
	const exitingFlag = 0x4
	fields := strings.Fields(string(line[bytes.LastIndexByte(line, ')')+1:]))
	if len(fields) <= exitSignal {
		return status{}, false
	}
	bits, _ := strconv.ParseUint(fields[flags], 10, 64)
	ticks, _ := strconv.ParseUint(fields[start], 10, 64)
	return status{
		exiting: bits&exitingFlag != 0,
		dead:    fields[state] == "X" || fields[state] == "Z" && fields[threads] == "1",
		thread:  fields[exitSignal] == "-1",
		start:   ticks,
	}, true
}

func startTime(pid int) (uint64, bool) {
	status, ok := readStatus(pid)
	return status.start, ok && !status.exiting
}

// inOtherNamespace reports a process in a container, whose mark holds a pid
// that means something else here.
func inOtherNamespace(pid int) bool {
	ours, _ := os.Readlink("/proc/self/ns/pid")
	theirs, err := os.Readlink("/proc/" + strconv.Itoa(pid) + "/ns/pid")
	return err == nil && theirs != ours
}

// readProc reads the start of a file in half the calls of [os.ReadFile]. The
// result is empty on failure.
func readProc(path string, buffer []byte) []byte {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	n, _ := unix.Read(fd, buffer)
	return buffer[:max(n, 0)]
}
