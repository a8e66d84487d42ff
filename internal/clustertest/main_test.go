//go:build integration && linux

package clustertest

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/millrun/millrun/internal/pgtest"
	"github.com/millrun/millrun/postgres"
)

// These are set before any test starts.
var (
	binary string
	server *pgtest.Server
)

func TestMain(m *testing.M) {
	if err := runTests(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) error {
	// The tests mostly wait for leases to run out, so the cores are not the limit.
	if err := flag.Set("test.parallel", "14"); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "millrun-cluster-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if binary, err = build(dir); err != nil {
		return err
	}
	if server, err = pgtest.Start("fsync=off"); err != nil {
		return err
	}
	defer server.Close()
	// Each test's database is then born with its tables.
	template, err := postgres.Open(context.Background(), server.Template())
	if err != nil {
		return err
	}
	template.Close()
	m.Run()
	return nil
}

func build(dir string, flags ...string) (string, error) {
	path := filepath.Join(dir, "millrun")
	args := append(append([]string{"build", "-ldflags=-s", "-o", path}, flags...), "github.com/millrun/millrun/cmd/millrun")
	if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	return path, nil
}
