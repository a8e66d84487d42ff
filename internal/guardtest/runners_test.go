//go:build integration && unix

package guardtest

import "testing"

func TestCorpus(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"maven", "cargo", "jest", "vitest", "pytest", "node", "go"} {
		t.Run(name, func(t *testing.T) { tryProject(t, name) })
	}
}
