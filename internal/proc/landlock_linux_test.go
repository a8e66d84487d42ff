package proc

import (
	"errors"
	"io/fs"
	"os"
	"testing"
)

func TestLandlockRenameAndTruncate(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	from, outside := write(t, s.work+"/file", "x", 0o644), write(t, s.checkout+"/file", "x", 0o644)
	var renameErr, truncateErr error
	err := confined([]string{s.work, s.home}, func() error {
		renameErr, truncateErr = os.Rename(from, s.home+"/file"), os.Truncate(outside, 0)
		return nil
	})
	if err != nil || renameErr != nil || !errors.Is(truncateErr, fs.ErrPermission) {
		t.Errorf("confine: %v, rename: %v, truncate: %v; want only the last refused", err, renameErr, truncateErr)
	}
}
