// Command manual writes the man pages and shell completions of a release into a folder.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra/doc"

	"github.com/millrun/millrun/internal/cli"
)

func main() {
	man, completions := filepath.Join(os.Args[1], "man"), filepath.Join(os.Args[1], "completions")
	root := cli.Command()
	root.DisableAutoGenTag = true
	if err := errors.Join(
		os.RemoveAll(man), os.MkdirAll(man, 0o755), os.MkdirAll(completions, 0o755),
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "millrun", Manual: "millrun manual"}, man),
		root.GenBashCompletionFileV2(filepath.Join(completions, "millrun.bash"), true),
		root.GenZshCompletionFile(filepath.Join(completions, "_millrun")),
		root.GenFishCompletionFile(filepath.Join(completions, "millrun.fish"), true),
		root.GenPowerShellCompletionFileWithDesc(filepath.Join(completions, "millrun.ps1")),
	); err != nil {
		log.Fatal(err)
	}
}
