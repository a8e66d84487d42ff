//go:build unix

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// examples PAGE: runs the millrun commands of a page of the manual, in order, but
// for those that need GitHub or never end. Each must succeed, or wait for a person.
func examples(ts *testscript.TestScript, _ bool, args []string) {
	page, err := os.ReadFile(filepath.Join("..", "..", "docs", args[0]))
	ts.Check(err)
	ran, needsMore := 0, regexp.MustCompile(`^[^#]*(--pr|serve|--follow)`)
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		for line := range strings.Lines(block[1]) {
			if strings.HasPrefix(line, "millrun ") && !needsMore.MatchString(line) {
				ts.Logf("$ %s", line)
				ts.Check(ts.Exec("sh", "-c", line+"status=$?; [ $status = 2 ] || exit $status"))
				ran++
			}
		}
	}
	if ran == 0 {
		ts.Fatalf("%s has no command to run", args[0])
	}
}
