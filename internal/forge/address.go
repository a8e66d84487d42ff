// Package forge talks to GitHub and GitHub Enterprise: it reads issues, and finds,
// opens and updates pull requests. A token goes only to the host that it is for.
package forge

import (
	"net/netip"
	"net/url"
	"strconv"
	"strings"
)

const publicHost = "github.com"

// Repository is a repository on a host.
type Repository struct {
	// Host is in lower case, with its port if it has one.
	Host, Owner, Name string
}

// Issue names an issue.
type Issue struct {
	Repository
	Number int
}

// Site returns the host's address. Only this machine is spoken to without TLS.
func (r Repository) Site() string {
	if address, err := netip.ParseAddr((&url.URL{Host: r.Host}).Hostname()); err == nil && address.IsLoopback() {
		return "http://" + r.Host
	}
	return "https://" + r.Host
}

func (r Repository) api() string {
	if r.Host == publicHost || strings.HasSuffix(r.Host, ".ghe.com") {
		return "https://api." + r.Host + "/"
	}
	return r.Site() + "/api/v3/"
}

// URL returns the issue's page.
func (i Issue) URL() string {
	return i.Site() + "/" + i.Owner + "/" + i.Name + "/issues/" + strconv.Itoa(i.Number)
}

// parseRemote reads a git remote's https, ssh or scp-like address.
func parseRemote(address string) (Repository, bool) {
	if host, path, ok := strings.Cut(address, ":"); ok && !strings.Contains(address, "://") && !strings.Contains(host, "/") {
		address = "ssh://" + host + "/" + strings.TrimPrefix(path, "/")
	}
	u, err := url.Parse(address)
	if err != nil {
		return Repository{}, false
	}
	switch u.Scheme {
	case "ssh", "git+ssh":
		u.Host = u.Hostname() // The port is ssh's, not the API's.
	case "https", "http":
	default:
		return Repository{}, false
	}
	owner, name, _ := strings.Cut(strings.Trim(u.Path, "/"), "/")
	return repository(u.Host, owner, strings.TrimSuffix(name, ".git"))
}

// ParseIssue reads text that is the address of an issue and nothing else.
func ParseIssue(text string) (Issue, bool) {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "http") || strings.ContainsAny(text, " \t\n") {
		return Issue{}, false
	}
	u, err := url.Parse(text)
	if err != nil {
		return Issue{}, false
	}
	path := strings.Split(strings.Trim(u.Path, "/"), "/")
	if len(path) != 4 || path[2] != "issues" {
		return Issue{}, false
	}
	number, err := strconv.Atoi(path[3])
	repo, ok := repository(u.Host, path[0], path[1])
	return Issue{repo, number}, ok && err == nil && number > 0
}

func repository(host, owner, name string) (Repository, bool) {
	host = strings.TrimSuffix(strings.ToLower(host), ":443")
	if host == "www."+publicHost || host == "ssh."+publicHost {
		host = publicHost
	}
	return Repository{host, owner, name}, plain(host, ".-:[]") && host[0] != '-' && plain(owner, "-_") && plain(name, "-_.") && strings.Trim(name, ".") != ""
}

// plain reports whether s is made of ASCII letters, digits and the given marks.
func plain(s, marks string) bool {
	return s != "" && strings.Trim(strings.ToLower(s), "abcdefghijklmnopqrstuvwxyz0123456789"+marks) == ""
}
