package cli

import (
	"bytes"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// concealCredentials keeps millrun's own credentials from its agents and checks,
// which are not handed them, but could read them in /proc. Where the kernel
// refuses, they are as exposed as any other program's.
func concealCredentials() {
	names := []string{"MILLRUN_DATABASE_URL", "MILLRUN_TOKEN"}
	if !slices.ContainsFunc(names, func(name string) bool { return os.Getenv(name) != "" }) {
		return
	}
	_ = blankVariables(names)
	// This closes our memory to our own user too, so it comes last.
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
}

// blankVariables overwrites variables in the block that /proc/PID/environ shows,
// which [os.Unsetenv] leaves alone. [os.Getenv] reads a copy.
func blankVariables(names []string) error {
	stat, err := os.ReadFile("/proc/self/stat")
	if err != nil {
		return err
	}
	// env_start is field 50 in proc_pid_stat(5), and field 3 follows the program's name.
	const envStart = 50 - 3
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= envStart {
		return unix.ENOTSUP
	}
	address, err := strconv.ParseInt(string(fields[envStart]), 10, 64)
	if err != nil {
		return err
	}
	block, err := os.ReadFile("/proc/self/environ")
	if err != nil {
		return err
	}
	for entry := range bytes.SplitSeq(block, []byte{0}) {
		if name, _, _ := bytes.Cut(entry, []byte("=")); slices.Contains(names, string(name)) {
			clear(entry)
		}
	}
	memory, err := os.OpenFile("/proc/self/mem", os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer memory.Close()
	_, err = memory.WriteAt(block, address)
	return err
}
