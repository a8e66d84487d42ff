package millrun

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/spec"
	"github.com/millrun/millrun/record"
)

type (
	// SpecItem is the validation of one change or spec: its Name, its Kind
	// ("change" or "spec"), whether it is Valid, and its Problems.
	SpecItem = spec.Item
	// SpecProblem has a Level ("error", "warning" or "info"), a Path from the
	// project's root, a Line and a Message.
	SpecProblem = spec.Problem
)

// SpecRefused is the code of an error that says why a change cannot be archived.
const SpecRefused = spec.Refused

// ValidateSpecsOptions configures [ValidateSpecs]. Every field may be left zero.
type ValidateSpecsOptions struct {
	// Name is one change or capability; all of them by default.
	Name string
	// Strict makes warnings fail too.
	Strict bool
}

// SpecReport is the result of [ValidateSpecs].
type SpecReport struct {
	// Root is the folder that holds openspec/.
	Root  string     `json:"root"`
	Valid bool       `json:"valid"`
	Items []SpecItem `json:"items"`
}

// ValidateSpecs checks the changes and specs of the nearest openspec/ folder at
// or above dir, after settling any archive that was interrupted there. It needs
// neither git nor a store. An invalid item is not an error: see
// [SpecReport.Valid]. A nil opts means the defaults.
func ValidateSpecs(dir string, opts *ValidateSpecsOptions) (*SpecReport, error) {
	opts = cmp.Or(opts, &ValidateSpecsOptions{})
	root, err := specRoot(dir)
	if err == nil {
		err = spec.Recover(root)
	}
	if err != nil {
		return nil, err
	}
	failing := []spec.Level{spec.Error}
	if opts.Strict {
		failing = append(failing, spec.Warning)
	}
	items, err := spec.Validate(os.DirFS(root), opts.Name, failing...)
	if err != nil {
		return nil, err
	}
	valid := !slices.ContainsFunc(items, func(item SpecItem) bool { return !item.Valid })
	return &SpecReport{Root: root, Valid: valid, Items: items}, nil
}

// ArchiveChangeOptions configures [ArchiveChange]. Every field may be left zero.
type ArchiveChangeOptions struct {
	// AllowOpenTasks archives a change even if some of its tasks are not done.
	AllowOpenTasks bool
}

// ArchivedChange is the result of [ArchiveChange]. Its paths start at Root.
type ArchivedChange struct {
	Root string `json:"root"`
	// Path is where the change's folder is now.
	Path string `json:"path"`
	// Updated are the specs that were written, and Retired those that were deleted.
	Updated   []string      `json:"updated"`
	Retired   []string      `json:"retired"`
	OpenTasks int           `json:"openTasks"`
	Warnings  []SpecProblem `json:"warnings"`
}

// ArchiveChange merges a change into the specs of the nearest openspec/ folder at
// or above dir, and moves it to the archive: all of that or nothing. It needs
// neither git nor a store. A refusal has the code [SpecRefused], and names each
// problem's file and line. A nil opts means the defaults.
func ArchiveChange(ctx context.Context, dir, name string, opts *ArchiveChangeOptions) (*ArchivedChange, error) {
	opts = cmp.Or(opts, &ArchiveChangeOptions{})
	root, err := specRoot(dir)
	if err != nil {
		return nil, err
	}
	today := time.Now()
	result := &ArchivedChange{Root: root, Path: spec.ArchivePath(name, today), Updated: []string{}, Retired: []string{}}
	err = spec.Update(ctx, root, func(tree fs.FS) ([]spec.Write, error) {
		change, err := spec.ReadChange(tree, name)
		if err != nil {
			return nil, err
		}
		writes, warnings, err := spec.Archive(tree, change, today)
		if err != nil {
			return nil, err
		}
		if result.OpenTasks = len(change.Draft().Tasks); result.OpenTasks > 0 && !opts.AllowOpenTasks {
			return nil, agent.Errorf(SpecRefused, "change %s has open tasks: %d", name, result.OpenTasks).
				WithHint("tick them in tasks.md, or archive it anyway with --yes")
		}
		result.Warnings = append([]SpecProblem{}, warnings...)
		for _, w := range writes {
			switch {
			case !strings.HasPrefix(w.Path, spec.Dir+"/specs/"):
			case w.Content == nil:
				result.Retired = append(result.Retired, w.Path)
			default:
				result.Updated = append(result.Updated, w.Path)
			}
		}
		return writes, nil
	})
	if err != nil {
		return nil, err
	}
	return result, nil
}

// InitSpecs starts an openspec/ folder in root, in a form that git tracks. It
// returns the files that it wrote, and leaves alone those that exist.
func InitSpecs(ctx context.Context, root string) ([]string, error) {
	written := []string{}
	err := spec.Update(ctx, root, func(tree fs.FS) ([]spec.Write, error) {
		writes := spec.Starter(tree)
		for _, w := range writes {
			written = append(written, w.Path)
		}
		return writes, nil
	})
	if err != nil {
		return nil, err
	}
	return written, nil
}

func specRoot(dir string) (string, error) {
	start, err := filepath.Abs(dir)
	if err == nil {
		_, err = os.Stat(start)
	}
	if err != nil {
		return "", agent.AsError(err, record.InvalidInput)
	}
	for root := start; ; root = filepath.Dir(root) {
		if spec.Present(os.DirFS(root)) {
			return root, nil
		}
		if root == filepath.Dir(root) {
			return "", agent.Errorf(record.InvalidInput, "there is no openspec/ folder in %s or above it", start).WithHint("start one: millrun init --specs")
		}
	}
}
