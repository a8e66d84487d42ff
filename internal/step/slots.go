package step

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// occupantMark names the note in which a slot remembers the attempt that works
// in it, so that a crash's partial edits can be found.
const occupantMark = "occupant"

// slot is a worktree that a goal's tasks take turns in, so that set-up is paid
// for once a slot, not once a task.
type slot struct {
	*workspace.Worktree

	port int
	// holds is the tree that its files are known to be, or "".
	holds string
	busy  bool
}

type slots struct {
	mu  sync.Mutex
	all []*slot
}

func slotsFolder(home string, state *flow.State) string {
	return filepath.Join(Folder(home, state), "slots")
}

// slotsIn returns the worktrees that a goal's tasks have used.
func slotsIn(repo *workspace.Repo, home string, state *flow.State) []*workspace.Worktree {
	entries, _ := os.ReadDir(slotsFolder(home, state)) // No folder, no slots.
	var worktrees []*workspace.Worktree
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".state"); ok {
			worktrees = append(worktrees, repo.Worktree(filepath.Join(slotsFolder(home, state), name)))
		}
	}
	return worktrees
}

// takeSlot returns a free slot, if possible one that holds tree already. The
// flow bounds how many are taken at once.
func (w *work) takeSlot(tree string) (taken *slot, release func(), err error) {
	pool := &w.slots
	pool.mu.Lock()
	defer pool.mu.Unlock()
	for _, s := range pool.all {
		if !s.busy && (taken == nil || s.holds == tree) {
			taken = s
		}
	}
	if taken == nil {
		taken = &slot{Worktree: w.Repo.Worktree(filepath.Join(slotsFolder(w.Home, w.State), strconv.Itoa(len(pool.all)+1)))}
		for taken.port == 0 || slices.ContainsFunc(pool.all, func(s *slot) bool { return s.port == taken.port }) {
			if taken.port, err = freePort(); err != nil {
				return nil, nil, err
			}
		}
		pool.all = append(pool.all, taken)
	}
	taken.busy = true
	return taken, func() {
		pool.mu.Lock()
		defer pool.mu.Unlock()
		taken.busy = false
	}, nil
}

func freePort() (int, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	return int(listener.Addr().(*net.TCPAddr).AddrPort().Port()), nil
}

// occupy makes a slot's files equal tree, for work that will then change them.
func (w *work) occupy(ctx context.Context, s *slot, tree string) error {
	holds := s.holds
	s.holds, w.dir = "", s.Path
	port := strconv.Itoa(s.port)
	w.env = []string{"PORT=" + port, "MILLRUN_PORT=" + port}
	// What the slot holds from here on is not the work of the attempt that it names.
	if err := s.DropMark(occupantMark); err != nil || holds == tree {
		return err
	} else if holds != "" {
		return s.Restore(ctx, tree)
	}
	created, err := w.ensure(ctx, s.Worktree, tree)
	if err != nil || created {
		return err
	}
	if edited, err := w.editedSubmodules(ctx, s); err != nil {
		return err
	} else if len(edited) == 0 {
		return s.Restore(ctx, tree)
	}
	if err := s.Remove(ctx); err != nil {
		return err
	}
	_, err = w.ensure(ctx, s.Worktree, tree)
	return err
}

func (w *work) editedSubmodules(ctx context.Context, s *slot) ([]string, error) {
	files, err := w.files(ctx, w.State.Base.Tree)
	if err != nil {
		return nil, err
	}
	return s.EditedSubmodules(ctx, files)
}

func occupant(step string, attempt int) string { return fmt.Sprint(step, " ", attempt) }

// rescueSlots keeps the edits of the tasks that a crash cut short, before
// another task is given their slot.
func (w *work) rescueSlots(ctx context.Context) error {
	interrupted := map[string]string{}
	for _, step := range w.Steps() {
		if step.Status == record.StepInterrupted {
			interrupted[occupant(step.ID, len(step.Attempts))] = step.ID
		}
	}
	w.outcome.Partial = map[string]string{}
	for _, worktree := range slotsIn(w.Repo, w.Home, w.State) {
		step, ok := interrupted[worktree.Mark(occupantMark)]
		if !ok {
			continue
		}
		tree, err := worktree.Snapshot(ctx)
		if err == nil {
			_, err = w.keep(ctx, "discarded/"+tree[:12], tree)
		}
		if err != nil {
			return err
		}
		w.outcome.Partial[step] = tree
	}
	return nil
}

// removeSlots frees the disk once every result is safe under a ref.
func (w *work) removeSlots(ctx context.Context) error {
	w.slots.mu.Lock()
	defer w.slots.mu.Unlock()
	w.slots.all = nil
	var err error
	for _, worktree := range slotsIn(w.Repo, w.Home, w.State) {
		err = errors.Join(err, worktree.Remove(ctx))
	}
	return errors.Join(err, os.RemoveAll(slotsFolder(w.Home, w.State)))
}
