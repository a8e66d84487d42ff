// Package forgetest stands in for a GitHub Enterprise host on loopback. It has one
// repository, acme/app, which it serves to git and through the documented REST replies.
package forgetest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrun/millrun/internal/gittest"
)

// Token is the only one that a [Server] accepts.
const Token = "made-up-enterprise-token"

// Server is the host. It is safe for concurrent use.
type Server struct {
	URL string
	// Bare is the repository behind the remote.
	Bare string

	mu       sync.Mutex
	pulls    []Pull
	issues   map[string]Issue
	faults   map[string][]Fault
	requests []string
}

// A Fault answers a request in place of the server, which is serve.
type Fault func(w http.ResponseWriter, serve func(http.ResponseWriter))

// Outage is a gateway's failure.
func Outage(w http.ResponseWriter, _ func(http.ResponseWriter)) {
	http.Error(w, "<html>Bad gateway</html>", http.StatusBadGateway)
}

// LostReply does what was asked, and drops the connection.
func LostReply(_ http.ResponseWriter, serve func(http.ResponseWriter)) {
	serve(httptest.NewRecorder())
	panic(http.ErrAbortHandler)
}

// RateLimit is the primary limit, spent until reset.
func RateLimit(reset time.Time) Fault {
	return func(w http.ResponseWriter, _ func(http.ResponseWriter)) {
		w.Header().Set("X-RateLimit-Limit", "5000")
		w.Header().Set("X-RateLimit-Remaining", "0")
		w.Header().Set("X-RateLimit-Reset", fmt.Sprint(reset.Unix()))
		refuse(w, http.StatusForbidden, "API rate limit exceeded")
	}
}

// SecondaryLimit asks for a pause of two minutes.
func SecondaryLimit(w http.ResponseWriter, _ func(http.ResponseWriter)) {
	w.Header().Set("Retry-After", "120")
	refuse(w, http.StatusForbidden, "You have exceeded a secondary rate limit.")
}

// New starts a server that holds repo's main, and makes it repo's origin.
func New(t testing.TB, repo string) *Server {
	t.Helper()
	root := t.TempDir()
	s := &Server{Bare: filepath.Join(root, "acme", "app.git"), issues: map[string]Issue{}, faults: map[string][]Fault{}}
	gittest.Git(t, repo, "clone", "--quiet", "--bare", "--template=", "--single-branch", "--config=receive.autogc=false", repo, s.Bare)
	git, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	backend := &cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=test", "GIT_CONFIG_NOSYSTEM=1"},
	}
	routes := s.routes()
	routes.HandleFunc("/acme/app.git/", func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != Token {
			w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requests = append(s.requests, r.Method+" "+r.URL.Path)
		routes.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	gittest.Git(t, repo, "remote", "add", "origin", s.URL+"/acme/app.git")
	return s
}

// Env returns the variables with which a user sets this host up.
func (s *Server) Env() []string {
	return []string{"GH_HOST=" + strings.TrimPrefix(s.URL, "http://"), "GH_ENTERPRISE_TOKEN=" + Token}
}

// Fail has the next requests of a route, such as "POST /pulls", meet these faults in turn.
func (s *Server) Fail(route string, faults ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[route] = faults
}

// Requests returns the method and path of every request so far.
func (s *Server) Requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Pulls returns the pull requests, oldest first.
func (s *Server) Pulls() []Pull {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.pulls)
}

// SetPulls replaces them. Each one's number is its place, from 1.
func (s *Server) SetPulls(pulls ...Pull) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pulls = pulls
}

// AddIssue returns the address of a new issue.
func (s *Server) AddIssue(issue Issue) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	number := fmt.Sprint(len(s.issues) + 1)
	s.issues[number] = issue
	return s.URL + "/acme/app/issues/" + number
}
