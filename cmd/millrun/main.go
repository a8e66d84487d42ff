// Command millrun turns a ticket into a reviewed, verified git branch.
package main

import (
	"os"

	"github.com/millrun/millrun/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
