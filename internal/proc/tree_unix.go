//go:build linux || darwin

package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// tree is one process and its descendants.
type tree struct {
	host *host
	mark mark
	tag  string
	root
}

func newTree(tag string) (*tree, error) {
	h, err := thisHost()
	if err != nil {
		return nil, err
	}
	m, err := h.enter()
	return &tree{host: h, mark: m, tag: tag}, err
}

func (t *tree) close() { t.host.leave(t.mark) }

func (t *tree) makeTemp() (string, error) { return os.MkdirTemp(filepath.Split(t.mark.tempPrefix())) }

func (t *tree) end(grace time.Duration) error {
	return t.members().end(context.Background(), grace)
}

// Reap ends what a process that has died left running with this tag, and
// returns once that is dead. The trees of a living process are left alone,
// whatever their tag.
func Reap(ctx context.Context, tag string) error {
	if tag == "" {
		return nil
	}
	return orphans(tag).end(ctx, leftoverGrace)
}

// group is a changing set of processes.
type group struct {
	// list returns the living members.
	list func() ([]int, error)
	// has confirms that a pid still belongs to a member.
	has func(pid int) bool
}

// end asks the members to stop, kills those that have not after grace, and
// returns when there are none.
func (g group) end(ctx context.Context, grace time.Duration) error {
	living, err := g.list()
	if len(living) == 0 {
		return err
	}
	g.signal(living, unix.SIGTERM)
	g.signal(living, unix.SIGCONT)

	deadline := time.Now().Add(grace)
	ctx, cancel := context.WithTimeout(ctx, grace+killLimit)
	defer cancel()
	err = pollUntil(ctx, func() (bool, error) {
		living, err = g.list()
		if time.Now().After(deadline) {
			g.signal(living, unix.SIGKILL)
		}
		return len(living) == 0, err
	})
	if err != nil {
		return fmt.Errorf("end processes %v: %w", living, err)
	}
	return nil
}

func (g group) signal(pids []int, signal syscall.Signal) {
	for _, pid := range pids {
		// On Linux the handle pins the process, so a pid that is reused after
		// the check is not signalled.
		process, err := os.FindProcess(pid)
		if err != nil {
			continue
		}
		if g.has(pid) {
			_ = process.Signal(signal) // a survivor is listed again
		}
		_ = process.Release()
	}
}

func exitOf(state *os.ProcessState, err error) (Exit, error) {
	if state == nil {
		return Exit{Code: -1}, errors.Join(errors.New("the exit status is lost"), err)
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return Exit{Code: -1, Signal: unix.SignalName(status.Signal())}, nil
	}
	return Exit{Code: state.ExitCode()}, nil
}
