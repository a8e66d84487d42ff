package spec

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

const (
	lockFile    = Dir + "/.millrun-lock"
	lockTimeout = 30 * time.Second
)

// Apply makes writes, which must lie in openspec/, to the folder root: all of
// them or none. If the process dies meanwhile, the next [Apply], [Update] or
// [Recover] completes or undoes them. It never writes through a symbolic link.
func Apply(root string, writes []Write) error {
	return Update(context.Background(), root, func(fs.FS) ([]Write, error) { return writes, nil })
}

// Recover completes or undoes an interrupted [Apply]. If there was none, it
// writes nothing.
func Recover(root string) error {
	if !exists(os.DirFS(root), journalDir) {
		return nil
	}
	return Apply(root, nil)
}

// Update is [Apply] for writes that depend on what the folder holds: no other
// update comes between plan's reading and the writing.
func Update(ctx context.Context, root string, plan func(tree fs.FS) ([]Write, error)) error {
	if err := update(ctx, root, plan); err != nil {
		return agent.AsError(err, record.IOFailed)
	}
	return nil
}

func update(ctx context.Context, dir string, plan func(tree fs.FS) ([]Write, error)) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, own := range []string{lockFile, journalDir} {
		if err := checkPath(root, own); err != nil {
			return err
		}
	}
	if err := root.MkdirAll(Dir, 0o777); err != nil {
		return err
	}
	unlock, err := lock(ctx, filepath.Join(dir, lockFile))
	if err != nil {
		return err
	}
	defer unlock()
	if err := settle(root); err != nil {
		return err
	}
	writes, err := plan(os.DirFS(dir))
	if err != nil || len(writes) == 0 {
		return err
	}
	steps, err := journalled(root, writes)
	for i := 0; err == nil && i < len(steps); i++ {
		err = steps[i]()
	}
	return errors.Join(err, settle(root))
}

// checkPath refuses a path that is outside openspec/ or has a link on its way.
func checkPath(root *os.Root, name string) error {
	if _, err := filepath.Localize(name); err != nil || !strings.HasPrefix(name, Dir+"/") {
		return fmt.Errorf("%q is not a path inside %s/", name, Dir)
	}
	for ; name != "."; name = path.Dir(name) {
		if info, err := root.Lstat(name); err == nil && !info.IsDir() && !info.Mode().IsRegular() {
			return agent.Errorf(Refused, "%s is a link or a special file, and millrun does not write through one", name).WithHint("put the real file or folder in its place")
		}
	}
	return nil
}

// lock takes a lock whose file is gone again afterwards, since it lies among the
// project's own.
func lock(ctx context.Context, name string) (unlock func(), _ error) {
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	for {
		file := flock.New(name)
		if _, err := file.TryLockContext(ctx, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
			return nil, agent.Errorf(record.Busy, "another process is changing %s", filepath.Dir(name)).WithHint("try again when it has ended")
		} else if err != nil {
			return nil, err
		}
		held, _ := file.Stat()
		if named, err := os.Stat(name); err == nil && os.SameFile(held, named) {
			return func() {
				err := os.Remove(name)
				_ = file.Unlock()
				if err != nil { // Windows removes only a file that nobody has open.
					_ = os.Remove(name)
				}
			}, nil
		}
		_ = file.Unlock() // Its last holder removed it.
	}
}
