package millrun

import (
	"context"

	"github.com/millrun/millrun/record"
)

// StoreHealth reads the whole store and reports its damage, each with what
// [Runtime.RepairStore] would do about it. It changes nothing.
func (r *Runtime) StoreHealth(ctx context.Context) (*record.StoreHealth, error) {
	return r.store.Health(ctx)
}

// Owners lists the processes that drive runs now, and those that died doing so.
func (r *Runtime) Owners(ctx context.Context) ([]record.Owner, error) { return r.store.Owners(ctx) }

// Repair is what [Runtime.RepairStore] did.
type Repair struct {
	Mended []record.Damage `json:"mended"`
	// Backup is a copy of the store as it was. It is empty if nothing was damaged.
	Backup string `json:"backup,omitempty"`
}

// RepairStore backs the store up, then mends its damage. A second call finds
// nothing to do. While any run is live the error is [ErrBusy].
func (r *Runtime) RepairStore(ctx context.Context) (*Repair, error) {
	mended, backup, err := r.store.Repair(ctx)
	if err != nil {
		return nil, err
	}
	return &Repair{Mended: mended, Backup: backup}, nil
}

// Remember stores a short text under a key that has none, and returns the key's
// text: the first write wins, in any process, and is kept for a week. It lets
// servers that share a store tell a repeated request from another with its key.
func (r *Runtime) Remember(ctx context.Context, key, value string) (stored string, err error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	return r.store.Remember(key, value)
}

// Forget frees a key of [Runtime.Remember], if it still has this text.
func (r *Runtime) Forget(ctx context.Context, key, value string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return r.store.Forget(key, value)
}
