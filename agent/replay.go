package agent

import (
	"context"

	"github.com/millrun/millrun/internal/proc"
)

// Replayed returns an adapter that starts no process. Where adapter would, it
// reads a recording of one that printed stdout and ended with status. The
// adapter's program must still be found.
func Replayed(adapter Adapter, stdout []byte, status int) Adapter {
	return replayed{adapter, stdout, status}
}

type replayed struct {
	Adapter
	stdout []byte
	status int
}

func (r replayed) Invoke(ctx context.Context, req *Request, host *Host) (Result, error) {
	host.launch = func(_ context.Context, spec proc.Spec) (proc.Exit, error) {
		_, err := spec.Stdout.Write(r.stdout)
		return proc.Exit{Code: r.status}, err
	}
	return r.Adapter.Invoke(ctx, req, host)
}
