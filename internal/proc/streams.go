package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"reflect"
	"sync"
	"sync/atomic"
	"time"
)

// abandonAfter is how long output may take to drain once the context has ended.
const abandonAfter = 2 * time.Second

// streams carries a process's input and output. It always uses pipes, even for
// an *os.File, which might be the user's terminal.
type streams struct {
	source    io.Reader
	input     *os.File
	outputs   []output
	childEnds []*os.File
	copied    chan error
	abandoned atomic.Bool
}

type output struct {
	pipe *os.File
	to   io.Writer
}

func connect(cmd *exec.Cmd, spec Spec) (*streams, error) {
	s := &streams{source: spec.Stdin, copied: make(chan error, 2)}
	if spec.Stdin != nil {
		r, w, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		cmd.Stdin, s.input, s.childEnds = r, w, append(s.childEnds, r)
	}
	stdout, stderr := spec.Stdout, spec.Stderr
	if stdout != nil && !reflect.ValueOf(stdout).Comparable() {
		// There is no telling whether the two are one writer.
		turn := new(sync.Mutex)
		stdout = &lockedWriter{turn, stdout}
		if stderr != nil {
			stderr = &lockedWriter{turn, stderr}
		}
	}
	var err error
	if cmd.Stdout, err = s.pipeTo(stdout); err == nil {
		if cmd.Stderr = cmd.Stdout; stderr != stdout {
			cmd.Stderr, err = s.pipeTo(stderr)
		}
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *streams) pipeTo(to io.Writer) (io.Writer, error) {
	if to == nil {
		return nil, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.outputs, s.childEnds = append(s.outputs, output{r, to}), append(s.childEnds, w)
	return w, nil
}

// flow starts copying, once the process has its ends of the pipes.
func (s *streams) flow() {
	s.closeChildEnds()
	if s.input != nil {
		go func() {
			// A process is free to leave its input unread.
			_, _ = io.Copy(s.input, s.source)
			_ = s.input.Close()
		}()
	}
	for _, out := range s.outputs {
		go func() {
			s.copied <- s.copy(out)
			_ = out.pipe.Close()
		}()
	}
}

// Waking for each line of a crowd of processes costs more than the lines do, so
// pipes that only trickle are then read together, on a beat.
const (
	crowd   = 32
	trickle = 4 << 10
	beat    = 30 * time.Millisecond
)

var pipesOpen atomic.Int64

func (s *streams) copy(out output) error {
	// The buffer grows with the traffic, so that many quiet processes are cheap.
	buffer := make([]byte, 2<<10)
	from := io.Reader(out.pipe)
	pipesOpen.Add(1)
	defer pipesOpen.Add(-1)
	for {
		n, err := from.Read(buffer)
		if s.abandoned.Load() {
			return nil
		}
		if n > 0 {
			if _, err := out.to.Write(buffer[:n]); err != nil {
				return fmt.Errorf("pass on output: %w", err)
			}
		}
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			from = remainder(out.pipe)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("read output: %w", err)
		case n == len(buffer) && n < 64<<10:
			buffer = make([]byte, 2*n)
		case n < len(buffer) && n < trickle && pipesOpen.Load() > crowd:
			time.Sleep(beat - time.Duration(time.Now().UnixNano())%beat)
		}
	}
}

// finish delivers what the dead tree wrote. It does not wait for the pipes to
// close, since a process outside the tree may have been handed one.
func (s *streams) finish(ctx context.Context) error {
	for _, out := range s.outputs {
		_ = out.pipe.SetReadDeadline(time.Now()) // fails if the copy is already over
	}
	var failure error
	var giveUp <-chan time.Time
	ended := ctx.Done()
	for open := len(s.outputs); open > 0; {
		select {
		case err := <-s.copied:
			failure = errors.Join(failure, err)
			open--
		case <-ended:
			ended, giveUp = nil, time.After(abandonAfter)
		case <-giveUp:
			s.abandoned.Store(true)
			return context.Cause(ctx)
		}
	}
	return failure
}

func (s *streams) closeChildEnds() {
	for _, end := range s.childEnds {
		_ = end.Close()
	}
	s.childEnds = nil
}

func (s *streams) close() {
	s.closeChildEnds()
	if s.input != nil {
		_ = s.input.Close()
	}
	for _, out := range s.outputs {
		_ = out.pipe.Close()
	}
}

type lockedWriter struct {
	turn *sync.Mutex
	to   io.Writer
}

func (w *lockedWriter) Write(p []byte) (int, error) {
	w.turn.Lock()
	defer w.turn.Unlock()
	return w.to.Write(p)
}
