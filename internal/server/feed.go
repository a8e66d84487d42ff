package server

import (
	"bytes"
	"context"
	"sync"

	"github.com/millrun/millrun"
)

// feeds has the store followed once for each run, however many watch it.
type feeds struct {
	rt   *millrun.Runtime
	mu   sync.Mutex
	open map[feedKey]*feed
}

type feedKey struct {
	run      string
	omitText bool
}

// feed holds only the newest blocks of a run's events. A watcher that has missed
// one reads the store, so a slow watcher costs the others nothing.
type feed struct {
	stop context.CancelFunc
	// watchers is guarded by feeds.mu.
	watchers int

	mu     sync.Mutex
	newest block
	// earlier are the few before it, since a burst comes as many blocks at once.
	earlier []block
}

// block is the events that follow the one numbered after, up to last.
type block struct {
	after, last int64
	lines       []byte
	// next is closed when there is a newer block. It is nil once the feed has ended.
	next chan struct{}
}

// join returns the feed of a run whose log is known to reach after.
func (fs *feeds) join(key feedKey, after int64) (_ *feed, leave func()) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	f := fs.open[key]
	if f == nil || f.look().next == nil {
		ctx, stop := context.WithCancel(context.Background())
		f = &feed{stop: stop, newest: block{after: after, last: after, next: make(chan struct{})}}
		if fs.open == nil {
			fs.open = map[feedKey]*feed{}
		}
		fs.open[key] = f
		go func() {
			// Each watcher reads the store once more, and meets any error itself.
			_ = fs.rt.Replay(ctx, f, key.run, &millrun.EventsOptions{After: after, Follow: true, OmitText: key.omitText})
			f.publish(block{})
		}()
	}
	f.watchers++
	return f, func() {
		fs.mu.Lock()
		defer fs.mu.Unlock()
		if f.watchers--; f.watchers == 0 {
			f.stop()
			if fs.open[key] == f {
				delete(fs.open, key)
			}
		}
	}
}

func (f *feed) look() block {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.newest
}

func (f *feed) publish(b block) {
	f.mu.Lock()
	defer f.mu.Unlock()
	const kept = 16
	close(f.newest.next)
	f.earlier, f.newest = append(f.earlier[max(len(f.earlier)-kept, 0):], f.newest), b
}

// following returns the lines of the block that holds the event after seen, if that is still here.
func (f *feed) following(seen int64) []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, b := range append(f.earlier, f.newest) {
		if b.after <= seen && seen < b.last {
			return b.lines
		}
	}
	return nil
}

// Write takes whole lines from [millrun.Runtime.Replay].
func (f *feed) Write(lines []byte) (int, error) {
	lastLine := lines[bytes.LastIndexByte(lines[:len(lines)-1], '\n')+1:]
	f.publish(block{after: f.look().last, last: sequenceOf(lastLine), lines: bytes.Clone(lines), next: make(chan struct{})})
	return len(lines), nil
}

// sequenceOf reads a stored event's number, which comes before anything that an agent wrote.
func sequenceOf(line []byte) (sequence int64) {
	_, rest, _ := bytes.Cut(line, []byte(`"sequence":`))
	for _, digit := range rest {
		if digit < '0' || digit > '9' {
			break
		}
		sequence = sequence*10 + int64(digit-'0')
	}
	return sequence
}
