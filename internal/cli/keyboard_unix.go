//go:build unix

package cli

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// canAsk reports whether a person can type to this process. Reading the terminal
// from the background would stop it instead.
func canAsk(keyboard *os.File) bool {
	foreground, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err == nil && foreground == own
}

// takeTyped removes and returns what has been typed or pasted but not read,
// an unfinished line included.
func takeTyped(keyboard *os.File) string {
	const quietMS = 50
	fd := int(keyboard.Fd())
	cooked, err := term.MakeRaw(fd)
	if err != nil {
		return ""
	}
	defer term.Restore(fd, cooked) //nolint:errcheck // It has just worked the other way.

	var typed strings.Builder
	buffer := make([]byte, 4096)
	for {
		// Select, since macOS cannot poll a terminal.
		var readable unix.FdSet
		readable.Set(fd)
		ready, err := unix.Select(fd+1, &readable, nil, nil, &unix.Timeval{Usec: quietMS * 1000})
		if err == unix.EINTR {
			continue
		}
		if ready <= 0 {
			break
		}
		n, _ := keyboard.Read(buffer)
		if n <= 0 {
			break
		}
		typed.Write(buffer[:n])
	}
	return strings.ReplaceAll(typed.String(), "\r", "\n")
}
