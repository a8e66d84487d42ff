//go:build unix

package forge

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/millrun/millrun/internal/forge/forgetest"
	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/record"
)

func TestParseRemote(t *testing.T) {
	for address, want := range map[string]string{
		"https://github.com/acme/app.git":            "https://api.github.com/ acme/app",
		"https://user:pw@GitHub.com:443/acme/app/":   "https://api.github.com/ acme/app",
		"git@github.com:acme/app.js.git":             "https://api.github.com/ acme/app.js",
		"ssh://git@ssh.github.com:443/acme/app":      "https://api.github.com/ acme/app",
		"ssh://git@code.example:2222/acme/app.git":   "https://code.example/api/v3/ acme/app",
		"http://code.example:8443/acme/app":          "https://code.example:8443/api/v3/ acme/app",
		"https://github.com@other.example/acme/app":  "https://other.example/api/v3/ acme/app",
		"acme@acme.ghe.com:acme/app.git":             "https://api.acme.ghe.com/ acme/app",
		"https://code.example/group/subgroup/app":    "",
		"https://github.com/acme/..":                 "",
		"https://github.com/acme/app%3Fstate=closed": "",
		"/srv/acme/app.git":                          "",
		"file:///acme/app":                           "",
	} {
		got := ""
		if repo, ok := parseRemote(address); ok {
			got = repo.api() + " " + repo.Owner + "/" + repo.Name
		}
		if got != want {
			t.Errorf("parseRemote(%q) = %q, want %q", address, got, want)
		}
	}
}

func TestParseIssue(t *testing.T) {
	const plain = "https://github.com/acme/app/issues/12"
	for text, want := range map[string]bool{
		plain: true, plain + "#issuecomment-3\n": true, plain + " is the bug": false,
		"see " + plain: false, "https://github.com/acme/app/pull/12": false, "https://github.com/acme/app/issues/new": false,
	} {
		if issue, ok := ParseIssue(text); ok != want || ok && issue.URL() != plain {
			t.Errorf("ParseIssue(%q) = %v, %v", text, issue, ok)
		}
	}
}

func TestTokenStaysWithItsHost(t *testing.T) {
	// Like gh, this prefers a variable, whatever the host.
	bin := t.TempDir()
	gittest.Write(t, bin, map[string]string{"gh": `#!/bin/sh
given="$GH_TOKEN$GITHUB_TOKEN$GH_ENTERPRISE_TOKEN"
[ -z "$given" ] || { echo "$given"; exit; }
case "$4" in github.com | *.github.com) echo stored-public ;; known.example) echo stored-known ;; *) exit 1 ;; esac
`})
	const all = "GH_TOKEN=public GITHUB_TOKEN=actions GH_ENTERPRISE_TOKEN=private GH_HOST=mine.example"
	for _, tt := range []struct{ host, env, want string }{
		{"github.com", all, "public"},
		{"github.com", "GITHUB_TOKEN=actions", "actions"},
		{"github.com", "GH_ENTERPRISE_TOKEN=private GH_HOST=github.com", "stored-public"},
		{"mine.example", all, "private"},
		{"mine.example", "GH_TOKEN=public GH_HOST=mine.example", ""},
		{"mine.example:8443", all, ""},
		{"known.example", all, "stored-known"},
		{"other.example", all, ""},
		{"github.com.other.example", all, ""},
		{"pages.github.com", all, ""},
	} {
		if got := tokenFor(t.Context(), tt.host, append(strings.Fields(tt.env), "PATH="+bin)); got != tt.want {
			t.Errorf("with %s, the token for %s is %q, want %q", tt.env, tt.host, got, tt.want)
		}
	}
}

func TestTicket(t *testing.T) {
	server := forgetest.New(t, gittest.New(t, nil))
	env := append(gittest.Env(t), server.Env()...)
	var many []string
	for i := range 120 {
		many = append(many, fmt.Sprint("remark ", i))
	}
	huge := strings.Repeat("é", 60_000)
	for want, issue := range map[string]forgetest.Issue{
		"> remark 119":                {Title: "Paged", Comments: many},
		"later comments are left out": {Title: "Long", Body: huge, Comments: slices.Repeat([]string{huge}, 30)},
	} {
		address, _ := ParseIssue(server.AddIssue(issue))
		ticket, err := address.Ticket(t.Context(), env)
		if err != nil || !strings.HasPrefix(ticket, issue.Title+"\n") || !strings.Contains(ticket, want) || len(ticket) > 160<<10 {
			t.Errorf("%s: %d bytes, error %v; want it bounded, with %q", issue.Title, len(ticket), err, want)
		}
	}
}

func TestOtherHostGetsNoToken(t *testing.T) {
	mine, other := forgetest.New(t, gittest.New(t, nil)), forgetest.New(t, gittest.New(t, nil))
	env := append(append(gittest.Env(t), "GH_TOKEN="+forgetest.Token), mine.Env()...)
	theirs, _ := ParseIssue(other.AddIssue(forgetest.Issue{Title: "Theirs"}))
	if _, err := theirs.Ticket(t.Context(), env); !errors.Is(err, record.InvalidConfig) || len(other.Requests()) > 0 {
		t.Errorf("error = %v after the requests %q; want a refusal, and none", err, other.Requests())
	}

	moved, _ := ParseIssue(mine.AddIssue(forgetest.Issue{Title: "Moved"}))
	mine.Fail("GET /issues/{number}", func(w http.ResponseWriter, _ func(http.ResponseWriter)) {
		w.Header().Set("Location", other.URL+"/api/v3/repos/acme/app/issues/1")
		w.WriteHeader(http.StatusMovedPermanently)
	})
	if _, err := moved.Ticket(t.Context(), env); err == nil || !strings.Contains(err.Error(), "Bad credentials") {
		t.Errorf("after a redirect the error is %v; want the other host to have missed the token", err)
	}
}

func TestVerbatim(t *testing.T) {
	got := Verbatim("@team fixes #1, GH-2, a/b#3 https://x.example www.x.example\n`````\n<img src=x>\x1b"+strings.Repeat("`", 500), 300)
	inside := strings.TrimSuffix(strings.TrimPrefix(got, "```text\n"), "\n```")
	for _, live := range []string{"@team", "#1", "GH-2", "#3", "://", "www.", "```", "\x1b"} {
		if strings.Contains(inside, live) {
			t.Errorf("%q is left in %q", live, inside)
		}
	}
	if len(inside) > 300 || !strings.HasPrefix(strings.ReplaceAll(inside, "\u200b", ""), "@team fixes #1, GH-2, a/b#3 https://x.example www.x.example") {
		t.Errorf("the text is too long, or no longer reads the same: %q", inside)
	}
}
