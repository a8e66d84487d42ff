package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/internal/config"
)

func (a *app) initCommand() *cobra.Command {
	var withSpecs bool
	command := &cobra.Command{
		Use:   "init",
		Short: "Write a millrun.toml with the checks that were detected",
		Long:  "No configuration is needed. This shows what millrun would run here, in a file that you can edit. An existing file is left alone.",
		Args:  cobra.NoArgs,
		RunE: a.withRuntime(func(ctx context.Context, rt *millrun.Runtime, _ []string) error {
			project, err := rt.Project(ctx, a.dir)
			if err != nil {
				return err
			}
			path := filepath.Join(project.Root, config.FileName)
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
			created := err == nil
			if created {
				err = errors.Join(write(file, starterFile(project)), file.Close())
			} else if errors.Is(err, fs.ErrExist) {
				_, err = config.LoadProject(project.Root)
			}
			var specFiles []string
			if err == nil && withSpecs {
				specFiles, err = millrun.InitSpecs(ctx, project.Root)
			}
			switch {
			case err != nil:
				return err
			case a.json:
				return writeJSON(a, struct {
					*millrun.Project
					Path      string   `json:"path"`
					Created   bool     `json:"created"`
					SpecFiles []string `json:"specFiles,omitzero"`
				}{project, path, created, specFiles})
			}
			var r report
			if created {
				r.linef("wrote %s", path)
			} else {
				r.linef("%s exists and is valid; it was left as it is", path)
			}
			r.field("detected", strings.Join(append(project.Setup, project.Checks...), "\n"))
			if len(project.Checks) == 0 && created {
				r.field("checks", "none was detected: add yours to the file, or runs may end unverified")
			}
			r.field("specs", strings.Join(specFiles, "\n"))
			r.linef("\nnext:")
			if len(specFiles) > 0 {
				r.linef("  commit openspec/, since a run starts from a commit")
			}
			r.linef(`  millrun implement "what you want done"`)
			return write(a.stdout, r.String())
		}),
	}
	command.Flags().BoolVar(&withSpecs, "specs", false, "also start an openspec/ folder")
	return command
}

func starterFile(project *millrun.Project) string {
	list := func(items []string) string {
		quoted := make([]string, len(items))
		for i, item := range items {
			quoted[i] = strconv.Quote(item)
		}
		return "[" + strings.Join(quoted, ", ") + "]"
	}
	checks, setup := `# checks = ["make test"]`, `["make deps"]`
	if len(project.Checks) > 0 {
		checks = "checks = " + list(project.Checks)
	}
	if len(project.Setup) > 0 {
		setup = list(project.Setup)
	}
	return fmt.Sprintf(`# Commands that must pass, on a clean copy. One command each, with no shell.
%s

# What readies a fresh worktree. Left out, it is detected from the lockfiles.
# setup = %s

# Ignored files that the checks need.
# copy = [".env"]

# [roles.developer]    # also architect and reviewer
# agent = "codex"
# fallback = ["claude"]

# [limits]
# attempts = 3
# cost_usd = 5

# [gates]
# approve_before = ["plan"]
`, checks, setup)
}
