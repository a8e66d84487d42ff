// Command manual writes the man pages and shell completions of a release into a folder.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"github.com/millrun/millrun/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manual FOLDER")
	}
	completions, root := filepath.Join(os.Args[1], "completions"), cli.Command()
	if err := errors.Join(
		writeManPages(filepath.Join(os.Args[1], "man")), os.MkdirAll(completions, 0o755),
		root.GenBashCompletionFileV2(filepath.Join(completions, "millrun.bash"), true),
		root.GenZshCompletionFile(filepath.Join(completions, "_millrun")),
		root.GenFishCompletionFile(filepath.Join(completions, "millrun.fish"), true),
		root.GenPowerShellCompletionFileWithDesc(filepath.Join(completions, "millrun.ps1")),
	); err != nil {
		log.Fatal(err)
	}
}

func writeManPages(dir string) error {
	root := cli.Command()
	root.DisableAutoGenTag = true
	describe(root)
	return errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755),
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "millrun", Manual: "millrun manual"}, dir))
}

// describe rewrites each command's long text as Markdown, with the flags in it as
// --help shows them. Cobra's own list gives a zero value where a flag's argument
// should stand, even if the default is another.
func describe(command *cobra.Command) {
	command.InitDefaultHelpFlag()
	// Markdown would drop <name> as a tag.
	escape := strings.NewReplacer("<", `\<`, "_", `\_`, "*", `\*`, "\n--", "\n\n--").Replace
	var text strings.Builder
	if command.Long == "" {
		command.Long = command.Short + "."
	}
	fmt.Fprintf(&text, "%s\n\n# OPTIONS\n\n", escape(command.Long))
	if command.HasParent() {
		text.WriteString("Those of **millrun**(1), and:\n\n")
	}
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		argument, usage := pflag.UnquoteUsage(flag)
		if flag.Shorthand != "" {
			fmt.Fprintf(&text, "**-%s**, ", flag.Shorthand)
		}
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
			usage += " (default " + flag.DefValue + ")"
		}
		fmt.Fprintf(&text, "**--%s** %s\n: %s\n\n", flag.Name, argument, escape(usage))
		flag.Hidden = true
	})
	command.Use, command.Long = command.Use+" [flags]", text.String()
	for _, child := range command.Commands() {
		describe(child)
	}
}
