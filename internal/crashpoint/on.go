//go:build crashpoints

package crashpoint

import (
	"fmt"
	"os"
	"sync"
)

var (
	mu   sync.Mutex
	seen = map[string]int{}
)

// Around names each side of an effect on standard error, and kills the process
// at the one that MILLRUN_CRASH_AT names.
func Around(effect string) (after func()) {
	mu.Lock()
	seen[effect]++
	name := fmt.Sprintf("%s %d", effect, seen[effect])
	mu.Unlock()
	pass("before " + name)
	return func() { pass("after " + name) }
}

func pass(point string) {
	fmt.Fprintln(os.Stderr, "crashpoint:", point)
	if point == os.Getenv("MILLRUN_CRASH_AT") {
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
		select {}
	}
}
