//go:build linux || darwin

package proc

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// largestPipe is the most that an unprivileged process can make a pipe hold.
const largestPipe = 1 << 20

// remainder reads what a pipe holds now, without waiting for more.
func remainder(pipe *os.File) io.Reader { return io.LimitReader(readyReader{pipe}, largestPipe) }

type readyReader struct{ pipe *os.File }

func (r readyReader) Read(p []byte) (n int, err error) {
	raw, err := r.pipe.SyscallConn()
	if err != nil {
		return 0, err
	}
	if err := raw.Control(func(fd uintptr) { n, _ = unix.Read(int(fd), p) }); err != nil {
		return 0, err
	}
	if n <= 0 {
		return 0, io.EOF
	}
	return n, nil
}
