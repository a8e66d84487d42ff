package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/pause"
)

// twinPatience is how long a request waits for an earlier copy of itself to store
// the run. After that, the earlier one's server is taken to have died.
const twinPatience = 5 * time.Second

func digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:16])
}

// queueOnce starts at most one run for a key, whichever server is asked. The store
// remembers a digest of the first request. The run's id comes from that request or
// from the key, so the store itself refuses a second run.
func (s *Server) queueOnce(ctx context.Context, key string, request newRun) (*millrun.Run, error) {
	if key == "" {
		return s.queue(ctx, request)
	}
	canonical, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	key, asked, call := digest([]byte(key)), digest(canonical), rand.Text()
	request.ID = cmp.Or(request.ID, "r"+key[:16])

	for began := time.Now(); ; {
		run, err := s.rt.Get(ctx, request.ID)
		claim := asked + " " + call
		if err == nil {
			claim = call // A key that is still free did not start this run.
		} else if !errors.Is(err, millrun.ErrNotFound) {
			return nil, err
		}
		holder, err := s.rt.Remember(ctx, "start "+key, claim)
		if err != nil {
			return nil, err
		}
		switch {
		case !strings.HasPrefix(holder, asked):
			run, err = nil, agent.Errorf(keyReused, "the key or the id belongs to another request").WithHint("use a new one for each run")
		case run != nil:
		case holder == claim || time.Since(began) > twinPatience:
			run, err = s.queue(ctx, request)
		default:
			if err := pause.For(ctx, 20*time.Millisecond); err != nil {
				return nil, err
			}
			continue
		}
		// A refusal frees the key. Any other failure may have come after the run was stored.
		if err != nil && failureOf(err).status < http.StatusInternalServerError {
			_ = s.rt.Forget(context.WithoutCancel(ctx), "start "+key, claim) // At worst the key stays this request's.
		}
		return run, err
	}
}
