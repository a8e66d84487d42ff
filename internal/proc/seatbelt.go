package proc

import (
	"fmt"
	"strings"
)

// seatbeltArgs returns the arguments with which sandbox-exec runs program, able
// to write only to writable. Paths are parameters, never text in the profile.
func seatbeltArgs(writable []string, program string) []string {
	var args []string
	var profile strings.Builder
	profile.WriteString(`(version 1)
(allow default)
(deny file-write*)
(allow file-write* (regex #"^/dev/ttys[0-9]+$") (subpath "/dev/fd") (literal "/dev/dtracehelper"))
`)
	for i, path := range writable {
		args = append(args, "-D", fmt.Sprintf("W%d=%s", i, path))
		fmt.Fprintf(&profile, "(allow file-write* (subpath (param \"W%d\")))\n", i)
	}
	return append(args, "-p", profile.String(), program)
}
