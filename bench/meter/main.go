//go:build linux

// Command meter runs a command, and writes its CPU time in nanoseconds and its
// peak memory in KiB to a file. Linux counts a parent's memory towards its
// child's peak, so the benchmark has this small program be the parent.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

func main() {
	cmd := exec.Command(os.Args[2], os.Args[3:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	if err := cmd.Start(); err != nil {
		log.Fatal(err)
	}
	go func() { _ = cmd.Process.Signal(<-stop) }()
	_ = cmd.Wait() // Its status becomes ours.
	ended := cmd.ProcessState
	figures := fmt.Appendln(nil, int64(ended.UserTime()+ended.SystemTime()), ended.SysUsage().(*syscall.Rusage).Maxrss)
	if err := os.WriteFile(os.Args[1], figures, 0o600); err != nil {
		log.Fatal(err)
	}
	os.Exit(ended.ExitCode())
}
