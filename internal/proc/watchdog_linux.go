package proc

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// watchdogScript takes the digits that start the host's marks, and the prefix of
// its temporary directories. It confirms each mark again just before the kill,
// and stops after three passes in a row that find nothing alive.
//
// A child whose host died during the fork has no mark, and is held at its exec
// for good, with init as its tracer. It is known by its environment.
const watchdogScript = `
trap '' HUP INT TERM
while read -r line; do state=$line; done
[ "$state" = armed ] || exit 0
marked() {
	while read -r _ kind name soft _; do
		case "$kind $name $soft" in "file locks $2"??????) return 0 ;; esac
	done <"$1/limits"
	return 1
}
quiet=0 passes=0
while [ $((quiet += 1)) -le 3 ] && [ $((passes += 1)) -le 500 ]; do
	for limits in $(grep -ls "^Max file locks  *$1" /proc/[0-9]*/limits); do
		process=${limits%/limits}
		read -r stat <"$process/stat"
		marked "$process" "$1" && kill -KILL "${process#/proc/}"
		case ${stat##*) } in Z*) ;; *) quiet=0 ;; esac
	done
done
for status in $(grep -ls '^State:.t' /proc/[0-9]*/status); do
	process=${status%/status}
	grep -qsF "` + markVariable + `${1:?}" "$process/environ" && kill -KILL "${process#/proc/}"
done
rm -rf -- "${2:?}"*
`

// watchdog ends a host's trees if the host dies while it is armed.
type watchdog struct {
	orders io.WriteCloser
}

// arm starts the watchdog if it is not running.
func (w *watchdog) arm(host mark) error {
	if w.tell("armed\n") {
		return nil
	}
	cmd := exec.Command("/bin/sh", "-c", watchdogScript, "watchdog", host.hostPrefix(), host.tempPrefix())
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=" + strings.Join(append([]string{"/usr/bin", "/bin"}, searchPath(nil)...), ":")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	orders, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return fmt.Errorf("start the process watchdog: %w", err)
	}
	// If the host is itself part of a tree, the watchdog has to survive its end.
	_ = setSoftLimit(cmd.Process.Pid, markLimit, unix.RLIM_INFINITY)
	go func() { _ = cmd.Wait() }()
	w.orders = orders
	if !w.tell("armed\n") {
		return errors.New("the process watchdog exited at once")
	}
	return nil
}

// disarm spares an orderly exit the search for survivors.
func (w *watchdog) disarm() { w.tell("idle\n") }

func (w *watchdog) tell(order string) bool {
	if w.orders == nil {
		return false
	}
	_, err := io.WriteString(w.orders, order)
	return err == nil
}
