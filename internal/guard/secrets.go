package guard

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/millrun/millrun/internal/judge"
	"github.com/millrun/millrun/internal/redact"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// Credentials lists the new files that hold credentials rather than code, and so
// must not be committed. A made-up key among a test's fixtures is not one, nor a
// file that the plan declares, unless it holds a secret from env.
func (c *Change) Credentials(env []string) []string {
	leaks, shapes := leakTest(env), redact.New([]string{})
	var paths []string
	for _, e := range c.edits {
		if e.Before.Blob != "" {
			continue
		}
		name, content := strings.ToLower(path.Base(e.Path())), string(e.after)
		exempt := e.declared || e.kind == judge.Test || e.kind == judge.Fixture ||
			slices.ContainsFunc([]string{"example", "sample", "template", ".dist"}, func(mark string) bool { return strings.Contains(name, mark) })
		switch {
		case alwaysSecret(name) && !exempt:
		case !holdsSettings(name):
			continue
		case leaks(content):
		case !exempt && (shapes.String(content) != content || assignsSecret(e.Path(), content)):
		default:
			continue
		}
		paths = append(paths, e.Path())
	}
	return paths
}

func alwaysSecret(name string) bool {
	return slices.Contains([]string{".env", ".env.local", ".netrc", "_netrc", ".git-credentials", ".pgpass", ".pypirc", ".htpasswd", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"}, name) ||
		slices.Contains([]string{".p12", ".pfx", ".jks", ".keystore", ".tfstate"}, path.Ext(name))
}

// holdsSettings reports whether a file is data that a program reads, not its source or prose.
func holdsSettings(name string) bool {
	return strings.HasPrefix(name, ".") || slices.Contains([]string{
		"", ".env", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".properties", ".xml", ".txt", ".pem", ".key", ".tfvars",
	}, path.Ext(name)) && !isLockfile(name)
}

func forSecrets(name string) bool {
	return strings.HasPrefix(name, ".env") || path.Ext(name) == ".env" || name == ".npmrc" || name == "auth.json" ||
		strings.Contains(name, "credential") || strings.Contains(name, "secret")
}

// isTranslation reports whether a path is named for a language.
func isTranslation(name string) bool {
	said := words(name)
	return slices.ContainsFunc(strings.Fields("locale locales lang translations messages ar cs da de en es fi fr it ja ko nl pl pt ru sv tr zh"), func(word string) bool { return said[word] }) ||
		strings.Contains(name, "i18n")
}

var assignments = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)([\w.-]+)["']?[ \t]*[=:][ \t]*["']?([^\s"',$<{]{6,})(?:["',]|[ \t]*(?:#.*)?\r?$)`)
})

// assignsSecret reports whether a file gives a secret-sounding name a value of its
// own. Unless the file is meant for secrets, the name must be plain about it and
// the value must look generated.
func assignsSecret(file, content string) bool {
	name := strings.ToLower(path.Base(file))
	meant := forSecrets(name) && (!isTranslation(file) || strings.Contains(name, ".env"))
	for _, match := range assignments().FindAllStringSubmatch(content, -1) {
		said, key := words(match[1]), strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(match[1]))
		plain := slices.ContainsFunc(strings.Fields("password passwd secret token apikey secretkey accesskey privatekey"), func(end string) bool { return strings.HasSuffix(key, end) })
		if meant && (said["secret"] || said["password"] || said["token"] || said["key"]) || plain && looksGenerated(match[2]) {
			return true
		}
	}
	return false
}

// looksGenerated reports whether a value goes back and forth between digits and other characters.
func looksGenerated(value string) bool {
	const shortest, fewestRuns = 10, 3
	return len(value) >= shortest && !strings.ContainsAny(value, "([") && len(strings.FieldsFunc(value, func(r rune) bool { return !unicode.IsDigit(r) })) >= fewestRuns
}

// withheld stands where [Change.WithoutLeaks] has taken a secret out.
const withheld = "SECRET-WITHHELD-BY-MILLRUN"

// WithoutLeaks returns the files into which the change writes one of env's secrets,
// with a mark in its place. [Change.Leaks] objects to the mark as to the secret.
func (c *Change) WithoutLeaks(ctx context.Context, env []string) (files []workspace.File, _ error) {
	secrets := secretsOf(env)
	for _, e := range c.edits {
		content := string(e.after)
		for _, secret := range secrets {
			if !strings.Contains(string(e.before), secret) {
				content = strings.ReplaceAll(content, secret, withheld)
			}
		}
		if content == string(e.after) {
			continue
		}
		file, err := c.Repo.Store(ctx, e.Path(), []byte(content))
		if err != nil {
			return nil, err
		}
		file.Mode = e.After.Mode
		files = append(files, file)
	}
	return files, nil
}

// Leaks objects if the change writes the value of one of env's secrets into a file.
func (c *Change) Leaks(env []string) []record.Finding {
	leaks := leakTest(env)
	var paths []string
	for _, e := range c.edits {
		if added := strings.Join(linesAdded(e.after, e.before), "\n"); leaks(added) || strings.Contains(added, withheld) {
			paths = append(paths, e.Path())
		}
	}
	if len(paths) == 0 {
		return nil
	}
	return []record.Finding{c.Finding(record.Finding{Kind: record.FindingSecret, Paths: paths, Message: "the value of a secret variable is written into the change" + naming(paths)})}
}

// leakTest returns a function that reports whether a text holds the value of one
// of env's secrets, as opposed to anything that merely has a token's shape.
func leakTest(env []string) func(string) bool {
	secrets := secretsOf(env)
	return func(text string) bool {
		return slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(text, secret) })
	}
}

func secretsOf(env []string) (secrets []string) {
	masker := redact.New(env)
	for _, entry := range env {
		if _, value, _ := strings.Cut(entry, "="); masker.String(value) != value {
			secrets = append(secrets, value)
		}
	}
	return secrets
}
