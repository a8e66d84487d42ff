//go:build linux || darwin

package proc

import (
	"hash/fnv"
	"os"
	"path/filepath"
	"strconv"
)

// A mark names one tree. It is laid out in decimal, so that the watchdog can
// match a host's trees by prefix: the digit 1, the host's pid in seven digits,
// its start time in five, and a serial number in six.
type mark uint64

const (
	markBase = 1e18
	pids     = 1e7
	births   = 1e5
	serials  = 1e6
)

// hostMark returns the mark with serial number zero of a living process.
func hostMark(pid int) (mark, bool) {
	birth, alive := startTime(pid)
	return mark(markBase + (uint64(pid)*births+birth%births)*serials), alive
}

func (m mark) valid() bool { return m >= markBase && m < 2*markBase }

func (m mark) host() mark { return m - m%serials }

// hostPrefix is the digits that all marks of one host start with.
func (m mark) hostPrefix() string { return strconv.FormatUint(uint64(m/serials), 10) }

// orphaned reports whether the process that started the tree is gone.
func (m mark) orphaned() bool {
	current, alive := hostMark(int(m / serials / births % pids))
	return m.valid() && (!alive || current != m.host())
}

// tempPrefix starts the path of every temporary directory of one host. It is
// short because the path of a Unix socket has about a hundred bytes.
func (m mark) tempPrefix() string {
	base := os.TempDir()
	if len(base) > 40 || !filepath.IsAbs(base) {
		base = "/tmp"
	}
	return filepath.Join(base, "mr"+strconv.FormatUint(uint64(m%markBase/serials), 36)+"-")
}

// hashTag returns a number too large to act as a limit on anything.
func hashTag(tag string) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(tag))
	return 1<<62 | hash.Sum64()>>2
}

// markVariable holds a tree's mark in the environment of its first process.
const markVariable = "MILLRUN_TREE="
