package proc

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

const (
	deadTransport = "push-disabled-by-millrun"
	// refusal makes git push, and no other command, stop and print the value.
	refusal = "[push]\n\trecurseSubmodules = pushing is disabled by millrun\n"
)

type gitSetting struct{ key, value string }

// blockPush returns the variables that make git push fail. Every push address is
// rewritten to a forbidden transport, except local paths: test suites push to
// those, and the boundary covers them.
//
// Git lets a pushurl, or a longer pushInsteadOf, overrule that. Where one may be
// configured, the repositories at dirs refuse to push at all.
func blockPush(env, dirs []string, temp string) ([]string, error) {
	settings := []gitSetting{
		{"protocol." + deadTransport + ".allow", "never"},
		{"url." + deadTransport + "://.pushInsteadOf", ""},
	}
	for _, local := range []string{"/", ".", "file://"} {
		settings = append(settings, gitSetting{"url." + local + ".pushInsteadOf", local})
	}
	include := filepath.Join(temp, ".gitconfig")
	for _, gitDir := range gitDirs(dirs) {
		if !mayOverrule(env, gitDir) {
			continue
		}
		if err := os.WriteFile(include, []byte(refusal), 0o600); err != nil {
			return nil, fmt.Errorf("disable git push: %w", err)
		}
		pattern := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace(gitDir)
		settings = append(settings, gitSetting{"includeIf.gitdir:" + pattern + ".path", include})
	}

	count, _ := strconv.Atoi(Getenv(env, "GIT_CONFIG_COUNT"))
	var variables []string
	for _, setting := range settings {
		n := strconv.Itoa(count)
		variables = append(variables, "GIT_CONFIG_KEY_"+n+"="+setting.key, "GIT_CONFIG_VALUE_"+n+"="+setting.value)
		count++
	}
	return append(variables, "GIT_CONFIG_COUNT="+strconv.Itoa(count)), nil
}

// gitDirs returns the git directories of the repositories that dirs lie in. A
// false .git file gains nothing: the result is only used to take a right away.
func gitDirs(dirs []string) []string {
	var found []string
	for _, dir := range slices.Compact(dirs) {
		for dir != filepath.Dir(dir) && !exists(filepath.Join(dir, ".git")) {
			dir = filepath.Dir(dir)
		}
		gitDir := filepath.Join(dir, ".git")
		if target, linked := strings.CutPrefix(readConfig(gitDir), "gitdir: "); linked {
			gitDir = absolute(dir, strings.TrimSpace(target))
		}
		if gitDir, err := filepath.EvalSymlinks(gitDir); err == nil && !slices.Contains(found, gitDir) {
			found = append(found, gitDir)
		}
	}
	return found
}

// mayOverrule errs towards yes. It reads the files itself, since asking git
// would cost more than the rest of a Run.
func mayOverrule(env []string, gitDir string) bool {
	home := Getenv(env, "HOME")
	common := absolute(gitDir, strings.TrimSpace(readConfig(gitDir+"/commondir")))
	var texts []string
	for _, file := range []string{
		common + "/config", gitDir + "/config.worktree",
		cmp.Or(Getenv(env, "GIT_CONFIG_GLOBAL"), home+"/.gitconfig"),
		cmp.Or(Getenv(env, "XDG_CONFIG_HOME"), home+"/.config") + "/git/config",
		cmp.Or(Getenv(env, "GIT_CONFIG_SYSTEM"), "/etc/gitconfig"),
	} {
		texts = append(texts, readConfig(file))
	}
	for _, entry := range env {
		if strings.HasPrefix(entry, "GIT_CONFIG_") {
			texts = append(texts, entry)
		}
	}
	text := strings.ToLower(strings.Join(texts, "\n"))
	return strings.Contains(text, "pushurl") || strings.Contains(text, "pushinsteadof") || strings.Contains(text, "[include")
}

// readConfig returns a small file's text, or nothing. It never waits on a FIFO.
func readConfig(path string) string {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	text, _ := io.ReadAll(io.LimitReader(file, 1<<20))
	return string(text)
}
