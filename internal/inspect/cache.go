package inspect

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2/maybe"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/inspect/settings"
)

// maxAge bounds how long a change that no file shows can stay hidden, such as a
// new model, or an upgrade behind a hand-written wrapper.
const maxAge = 6 * time.Hour

// outcome is one probe's result, as it is cached.
type outcome struct {
	Key      string         `json:"key"`
	At       time.Time      `json:"at"`
	Findings agent.Findings `json:"findings"`
	Problem  *Problem       `json:"problem"`

	cached bool
}

// lasting reports whether the outcome will hold for as long as its key does.
func (o *outcome) lasting() bool { return o.Problem == nil || o.Problem.Class == AuthMissing }

func (in *Inspector) cachedProbe(ctx context.Context, name string, prober agent.Prober, req *agent.Request) (outcome, agent.Survey) {
	survey := prober.Survey(req)
	key := cacheKey(prober, survey, req)
	if key == "" || in.Home == "" {
		return in.probe(ctx, prober, req), survey
	}
	path := filepath.Join(in.Home, "probes", fmt.Sprintf("%x.json", sha256.Sum256([]byte(name))))
	var result outcome
	if !in.Refresh && settings.JSON(path, &result) && result.Key == key && time.Since(result.At).Abs() < maxAge {
		result.cached = true
		return result, survey
	}
	_ = os.Remove(path) // A failure below must not bring older findings back.

	// If the sources changed meanwhile, either an agent wrote its first
	// settings or the user logged in or out. Only a second look can tell.
	for range 2 {
		if result = in.probe(ctx, prober, req); !result.lasting() {
			break
		}
		result.Key, result.At = key, time.Now()
		survey = prober.Survey(req)
		if key = cacheKey(prober, survey, req); key == result.Key {
			_ = result.save(path) // The cache only saves time.
			break
		}
	}
	return result, survey
}

func (o *outcome) save(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	data, err := json.Marshal(o)
	if err != nil {
		return err
	}
	return maybe.WriteFile(path, data, 0o600)
}

// cacheKey is a digest of all that decides a probe's findings, or "" if some of
// that cannot be seen.
func cacheKey(prober agent.Prober, survey agent.Survey, req *agent.Request) string {
	program, err := filepath.EvalSymlinks(survey.Path)
	if len(survey.Sources) == 0 || survey.Path == "" || err != nil || isShim(survey.Path, program) {
		return ""
	}
	sum := sha256.New()
	fmt.Fprintf(sum, "%T %#v %q %q\n", prober, survey, program, req.Model)
	// A package manager may give every version of a launcher the same size and
	// time, but it makes the launcher's folder anew.
	for _, path := range []string{program, filepath.Dir(program)} {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(sum, info.Size(), info.Mode(), info.ModTime().UnixNano())
		}
	}
	for _, path := range survey.Sources {
		fmt.Fprintf(sum, "%x\n", sha256.Sum256(settings.Read(path)))
	}
	// An agent's settings can name any variable as a key, so all others count.
	env := slices.DeleteFunc(slices.Clone(req.Env), describesTerminal)
	slices.SortStableFunc(env, func(a, b string) int {
		a, _, _ = strings.Cut(a, "=")
		b, _, _ = strings.Cut(b, "=")
		return strings.Compare(a, b)
	})
	fmt.Fprintf(sum, "%q", env)
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// isShim reports whether a version manager stands in for the program, and so
// stays the same through an upgrade.
func isShim(path, resolved string) bool {
	return filepath.Base(filepath.Dir(path)) == "shims" || slices.Contains([]string{"volta-shim", "mise", "snap"}, filepath.Base(resolved))
}

func describesTerminal(entry string) bool {
	return slices.ContainsFunc([]string{
		"_=", "PWD=", "OLDPWD=", "SHLVL=", "COLUMNS=", "LINES=", "WINDOWID=", "GPG_TTY=", "TERM=", "TERM_", "TMUX", "SSH_",
		"ITERM_", "KITTY_", "WEZTERM_", "GNOME_TERMINAL_", "VSCODE_", "WT_", "XDG_SESSION_",
	}, func(start string) bool { return strings.HasPrefix(entry, start) })
}
