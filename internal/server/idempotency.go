package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2/maybe"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
)

func digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:16])
}

// queueOnce starts at most one run for a key. The run's id comes from the key, so
// the store itself refuses a second. A file, written first, holds the id and a
// digest of the request; it counts only once the run exists.
func (s *Server) queueOnce(ctx context.Context, key string, request newRun) (*millrun.Run, error) {
	if key == "" {
		return s.queue(ctx, request)
	}
	canonical, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	name, asked := digest([]byte(key)), digest(canonical)
	request.ID = cmp.Or(request.ID, "r"+name[:16])

	folder := filepath.Join(s.options.StateDir, "keys", name[:2])
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(folder, "lock"))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, err
	}
	defer lock.Close()

	path := filepath.Join(folder, name)
	noted, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	askedBefore, id, _ := strings.Cut(string(noted), " ")
	switch run, err := s.rt.Get(ctx, cmp.Or(id, request.ID)); {
	case errors.Is(err, millrun.ErrNotFound):
	case err != nil || askedBefore == asked:
		return run, err
	default:
		return nil, agent.Errorf(keyReused, "the key or the id belongs to run %s, which another request started", run.ID).WithHint("use a new one for each run")
	}

	if err := maybe.WriteFile(path, []byte(asked+" "+request.ID), 0o600); err != nil {
		return nil, err
	}
	run, err := s.queue(ctx, request)
	if errors.Is(err, millrun.ErrInvalidInput) {
		os.Remove(path) // The id may be another run's.
	}
	return run, err
}
