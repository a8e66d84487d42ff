//go:build integration && !linux

package realcli

import (
	"os"
	"testing"
)

// Main runs the tests and exits. Only Linux can confine them to loopback.
func Main(m *testing.M) { os.Exit(m.Run()) }
