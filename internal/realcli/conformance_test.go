//go:build integration

package realcli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrun/millrun"
	check "github.com/millrun/millrun/internal/agenttest"
	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/realcli"
)

// conform checks a pinned CLI behind a script, in which $cli is that CLI.
func conform(t *testing.T, name, script string) (result millrun.AgentConformance, details string) {
	t.Helper()
	env, variable := realcli.Programs(t), strings.ToUpper(name)+"_BIN"
	wrapper := filepath.Join(t.TempDir(), name)
	check.Must(t, os.WriteFile(wrapper, []byte("#!/bin/sh\ncli='"+proc.Getenv(env, variable)+"'\n"+script), 0o700))
	t.Parallel() // Only now: a process that starts during the write would keep the script busy.
	rt, err := millrun.Open(t.Context(), &millrun.Options{Env: append(env, "HOME="+t.TempDir(), variable+"="+wrapper)})
	check.Must(t, err)
	defer rt.Close()
	report, err := rt.Conformance(t.Context(), &millrun.ConformanceOptions{Mode: millrun.ConformanceReal, Agents: []string{name}})
	check.Must(t, err)
	result = report.Agents[0]
	check.Equal(t, "ok", report.OK, result.Status == millrun.ConformancePassed)
	for _, made := range result.Checks {
		details += strings.Join(made.Details, "\n")
	}
	return result, details
}

func TestConformancePasses(t *testing.T) {
	if got, details := conform(t, "claude", `exec "$cli" "$@"`); got.Status != millrun.ConformancePassed || got.Version == "" || len(got.Checks) != 10 {
		t.Errorf("got %+v\n%s", got, details)
	}
}

func TestConformanceNamesAnUnknownLine(t *testing.T) {
	got, details := conform(t, "codex", `[ "$1" = exec ] && echo '{"type":"turn.paused"}'; exec "$cli" "$@"`)
	check.Equal(t, "status", got.Status, millrun.ConformanceDrift)
	check.Contains(t, "the details", details, "unknown stream line turn.paused")
}

func TestConformanceNamesARejectedFlag(t *testing.T) {
	for _, c := range clis() {
		t.Run(c.name, func(t *testing.T) {
			flag, script := "--withdrawn", `case $1 in -p|exec|--output-format|acp) set -- "$@" --withdrawn;; esac; exec "$cli" "$@"`
			if c.name == "opencode" { // It names no flag, so one of ours goes from its usage text.
				flag, script = "--thinking", `[ "$1" = run ] || exec "$cli" "$@"; "$cli" "$@" --withdrawn 2>&1 | grep -v -e --thinking >&2; exit 1`
			}
			got, details := conform(t, c.name, script)
			check.Equal(t, "status", got.Status, millrun.ConformanceDrift)
			check.Contains(t, "the details", details, "rejected the flag "+flag)
			check.Contains(t, "the reason", got.Reason, "never reached the scripted model")
		})
	}
}
