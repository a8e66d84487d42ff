//go:build linux || darwin

package proc

import (
	"errors"
	"os"
	"sync"
)

// host is what the Runs of one process share.
type host struct {
	mu       sync.Mutex
	mark     mark
	serial   mark
	running  map[mark]bool
	watchdog watchdog
}

var thisHost = sync.OnceValues(func() (*host, error) {
	m, ok := hostMark(os.Getpid())
	if !ok {
		return nil, errors.New("cannot supervise processes: the process table is not readable")
	}
	return &host{mark: m, running: map[mark]bool{}}, nil
})

// enter returns a mark that no running tree has, with the watchdog on guard.
func (h *host) enter() (mark, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.watchdog.arm(h.mark); err != nil {
		return 0, err
	}
	for {
		h.serial = (h.serial + 1) % serials
		if m := h.mark + h.serial; !h.running[m] {
			h.running[m] = true
			return m, nil
		}
	}
}

func (h *host) leave(m mark) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.running, m)
	if len(h.running) == 0 {
		h.watchdog.disarm()
	}
}
