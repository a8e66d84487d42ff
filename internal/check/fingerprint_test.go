//go:build unix

package check

import (
	"testing"

	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/internal/workspace"
)

func TestSetupFingerprint(t *testing.T) {
	setup := []string{"./bootstrap.sh"}
	for path, want := range map[string]bool{"web/package.json": true, "uv.lock": true, "requirements/dev.txt": true, "bootstrap.sh": true, "main.go": false} {
		before := SetupFingerprint(setup, []workspace.File{{Path: path, Blob: "1"}})
		if got := before != SetupFingerprint(setup, []workspace.File{{Path: path, Blob: "2"}}); got != want {
			t.Errorf("editing %s changes the fingerprint: %v, want %v", path, got, want)
		}
	}
	if SetupFingerprint(setup, nil) == SetupFingerprint([]string{"npm ci"}, nil) {
		t.Error("different commands have one fingerprint")
	}
}

func TestToolchain(t *testing.T) {
	for _, tt := range []struct {
		command, upgraded, variable string
		want                        bool
	}{
		{"npm test", "npm", "", true},
		{"A=1 npm test", "node", "", true},
		{"sh -c 'true && npm test'", "npm", "", true},
		{"./check.sh", "node", "", true},
		{"cargo test", ".rustup/settings.toml", "", true},
		{"cargo test", "other", "RUSTUP_TOOLCHAIN=beta", true},
		{"npm test", "cargo", "RUSTUP_TOOLCHAIN=beta", false},
		{"npm test", "other", "EDITOR=ed", false},
	} {
		dir := t.TempDir()
		gittest.Write(t, dir, files{"npm": "#!", "node": "#!", "cargo": "#!", "sh": "#!"})
		before := Toolchain([]string{tt.command}, []string{"HOME=" + dir, "PATH=" + dir})
		gittest.Write(t, dir, files{tt.upgraded: "#!newer"})
		after := Toolchain([]string{tt.command}, []string{"HOME=" + dir, "PATH=/unrelated:" + dir, tt.variable})
		if got := before != after; got != tt.want {
			t.Errorf("%+v: changed = %v", tt, got)
		}
	}
}
