//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/millrun/millrun/millruntest"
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

// model AGENT TEXT: makes AGENT the only one, with a price and a scripted model that always says TEXT.
func model(ts *testscript.TestScript, _ bool, args []string) {
	scripted, err := millruntest.NewModel(millruntest.Script(millruntest.Say(args[1])))
	ts.Check(err)
	ts.Defer(scripted.Close)
	const settings = "[agents.%s]\nkind = 'openai'\nmodel = 'm'\nbase_url = '%s/v1'\n[prices.m]\ninput = 100.0\noutput = 100.0\n"
	ts.Check(os.WriteFile(ts.Getenv("MILLRUN_CONFIG"), fmt.Appendf(nil, settings, args[0], scripted.URL()), 0o600))
}
