package workspace

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrun/millrun/internal/proc"
)

// Fingerprint records the parts of a repository that no agent may change, each
// under a name for people. It holds no setting's value, so it can be stored.
type Fingerprint map[string]string

// Guard fingerprints the branches, tags, remote-tracking refs, HEAD,
// configuration and hooks. Our own refs and branches are left out, since other
// runs move them.
func (r *Repo) Guard(ctx context.Context) (Fingerprint, error) {
	tips, err := r.tips(ctx, "%(HEAD)", branches, "refs/tags/", "refs/remotes/")
	if err != nil {
		return nil, err
	}
	settings, err := r.config(ctx)
	if err != nil {
		return nil, err
	}
	f := Fingerprint{"HEAD": readLine(filepath.Join(r.checkoutDir, "HEAD"))}
	for _, t := range tips {
		if t.extra == "*" {
			f["HEAD"] = "ref: " + t.Name
		}
		switch kind, name, _ := strings.Cut(strings.TrimPrefix(t.Name, "refs/"), "/"); {
		case kind == "tags":
			f["tag "+name] = t.Commit
		case kind == "remotes":
			f["remote-tracking branch "+name] = t.Commit
		case !strings.HasPrefix(t.Name, ownBranches+"/"):
			f["branch "+name] = t.Commit
		}
	}
	for key, values := range settings {
		// A subsection may be a URL with a password in it.
		section, _, _ := strings.Cut(key, ".")
		name := key
		if strings.Contains(key, "@") {
			name = section + "." + digest([]byte(key)) + filepath.Ext(key)
		}
		f["git setting "+name] = digest([]byte(joinZ(values)))
	}
	dir := r.hooksDir(last(settings["core.hookspath"]))
	hooks, _ := os.ReadDir(dir) // A repository may have none.
	for _, hook := range hooks {
		if path := filepath.Join(dir, hook.Name()); !strings.HasSuffix(path, ".sample") {
			f["hook "+hook.Name()] = fileDigest(path)
		}
	}
	return f, nil
}

func (r *Repo) hooksDir(configured string) string {
	switch {
	case configured == "":
		return filepath.Join(r.GitDir, "hooks")
	case strings.HasPrefix(configured, "~/"):
		return filepath.Join(proc.Getenv(r.env, "HOME"), configured[2:])
	case filepath.IsAbs(configured):
		return configured
	}
	return filepath.Join(r.Root, configured)
}

// Diff says what is different in later, a sorted sentence for each part.
func (f Fingerprint) Diff(later Fingerprint) []string {
	var changes []string
	for name, before := range f {
		if after, ok := later[name]; !ok {
			changes = append(changes, name+" was removed")
		} else if after != before {
			changes = append(changes, name+" was changed")
		}
	}
	for name := range later {
		if _, ok := f[name]; !ok {
			changes = append(changes, name+" was added")
		}
	}
	slices.Sort(changes)
	return changes
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%x", sum[:8])
}
