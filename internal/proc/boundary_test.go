//go:build linux || darwin

package proc

import (
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// site is a user's checkout, an empty home, and a store that holds a worktree.
type site struct {
	checkout, home, store, work string
	env                         []string
}

func newSite(t *testing.T) *site {
	t.Helper()
	if Confinement() == unconfined {
		t.Skip("this system has no write boundary")
	}
	s := &site{checkout: t.TempDir(), home: t.TempDir(), store: t.TempDir()}
	s.work = s.store + "/work"
	if err := os.Mkdir(s.work, 0o755); err != nil {
		t.Fatal(err)
	}
	s.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + s.home, "CHECKOUT=" + s.checkout, "STORE=" + s.store, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_0=user.name", "GIT_CONFIG_VALUE_0=Test", "GIT_CONFIG_KEY_1=user.email", "GIT_CONFIG_VALUE_1=test@example.com",
	}
	return s
}

func (s *site) setUp(t *testing.T, script string) {
	t.Helper()
	if out, exit := capture(t, Spec{Args: sh("set -e;" + script), Dir: s.work, Env: s.env}); exit.Code != 0 {
		t.Fatalf("%s: %s", script, out)
	}
}

func (s *site) confined(t *testing.T, script string) (string, bool) {
	t.Helper()
	boundary := &Boundary{Writable: []string{s.work, s.store + "/one-file", s.store + "/missing"}, Protected: []string{s.checkout, s.store}}
	out, exit := capture(t, Spec{Args: sh("set -e;" + script), Dir: s.work, Env: s.env, Boundary: boundary})
	return out, exit.Code == 0
}

func TestBoundary(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.env = append(s.env, "PATH="+s.home+"/.cargo/bin:"+s.home+"/go/bin:"+os.Getenv("PATH"))
	s.setUp(t, `echo keep >$CHECKOUT/file; touch $STORE/one-file; cd; mkdir -p .cargo/bin go/bin .m2; touch .cargo/bin/cargo go/bin/go go/bin/java`)
	for script, want := range map[string]bool{
		`mkdir -p a/b; echo x >a/b/f; ln -s f a/b/l; mkfifo a/p; rm -r a`:                                 true,
		`echo x >$TMPDIR/f; ln $TMPDIR/f linked`:                                                          true,
		`echo x >$STORE/one-file; echo x >/dev/null; echo x >/dev/stderr`:                                 true,
		`cd; touch .cache/f go/pkg/mod/f .cargo/registry/f .m2/repository/f; echo >.cargo/.package-cache`: true,

		`echo x >>$CHECKOUT/file`:                 false,
		`: >$CHECKOUT/file`:                       false,
		`rm $CHECKOUT/file`:                       false,
		`mv $CHECKOUT/file moved`:                 false,
		`ln $CHECKOUT/file hard`:                  false,
		`ln -s $CHECKOUT/file soft; echo x >soft`: false,
		`mkdir $STORE/missing`:                    false,
		`touch $HOME/.profile`:                    false,
		`touch $HOME/.cargo/bin/new`:              false,
		`touch $HOME/.cargo/config.toml`:          false,
		`touch $HOME/.m2/settings.xml`:            false,
		`touch $HOME/go/bin/new`:                  false,
	} {
		if out, ok := s.confined(t, script); ok != want {
			t.Errorf("%s: succeeded = %v, want %v\n%s", script, ok, want, out)
		}
	}
	if got := readConfig(s.checkout + "/file"); got != "keep\n" {
		t.Errorf("the protected file holds %q", got)
	}
	write(t, s.checkout+"/host-is-free", "", 0o644)
}

func TestDefaultGrants(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ name, setUp, variable, allowed, denied string }{
		{"cache holds a protected path", "", "GOCACHE=$STORE/..", "f", "$STORE/f"},
		{"cache in a protected path", "mkdir $CHECKOUT/c", "GOCACHE=$CHECKOUT/c", "f", "$CHECKOUT/c/f"},
		{"cache links to a protected path", "ln -s $CHECKOUT ~/.cache", "", "f", "$CHECKOUT/f"},
		{"cache is the home", "mkdir ~/.ssh", "XDG_CACHE_HOME=$HOME", "f", "~/.ssh/f"},
		{"cache holds programs", "mkdir -p ~/.cache/a/bin ~/.cache/b", "PATH=$HOME/.cache/a/bin:$PATH", "~/.cache/b/f", "~/.cache/a/bin/f"},
		{"link left in a cache", "mkdir ~/.cache ~/notes; ln -s ~/notes ~/.cache/pip", "", "~/.cache/f", "~/notes/f"},
		{"cache moved by the user", "mkdir ~/disk; ln -s ~/disk ~/.cache", "", "~/.cache/f", "~/f"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.setUp(t, tt.setUp)
			s.env = append(s.env, os.Expand(tt.variable, func(name string) string { return Getenv(s.env, name) }))
			if out, ok := s.confined(t, "touch "+tt.allowed); !ok {
				t.Errorf("%s is not writable: %s", tt.allowed, out)
			}
			if _, ok := s.confined(t, "touch "+tt.denied); ok {
				t.Errorf("%s is writable", tt.denied)
			}
		})
	}
}

func TestTemporaryDirectories(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	out, ok := s.confined(t, `cd $TMPDIR; mkdir -p a/b; chmod 500 a; printf %s $TMPDIR`)
	if !ok || exists(out) || len(out) > 70 {
		t.Errorf("TMPDIR %q was not short, writable and removed", out)
	}
	system := t.TempDir()
	_, exit := capture(t, Spec{Args: []string{"touch", system + "/f"}, Env: append(s.env, "TMPDIR="+system), Boundary: &Boundary{}})
	if exit.Code != 0 {
		t.Error("the system's temporary directory is not writable")
	}
}

func TestGitPush(t *testing.T) {
	t.Parallel()
	git, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	for name, configure := range map[string]string{
		"plain remote":        "true",
		"explicit pushurl":    "git config remote.origin.pushurl $URL",
		"user's push rewrite": "git config --global url.$URL.pushInsteadOf $URL",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			server := httptest.NewServer(&cgi.Handler{
				Path: git, Args: []string{"http-backend"},
				Env: []string{"GIT_PROJECT_ROOT=" + s.store, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=test"},
			})
			defer server.Close()
			s.env = append(s.env, "URL="+server.URL+"/remote.git")
			s.setUp(t, `git init --bare $STORE/remote.git; cd $CHECKOUT; git init; git commit --allow-empty -m one
				git remote add origin $URL; `+configure+`; git worktree add $STORE/work; cd $STORE/work; git push origin HEAD:before`)

			for _, push := range []string{"git push --no-verify origin HEAD:after", "git push $URL HEAD:after"} {
				if out, ok := s.confined(t, push); ok || !strings.Contains(out, "millrun") {
					t.Errorf("%s: succeeded = %v\n%s", push, ok, out)
				}
			}
			s.confined(t, "git push $STORE/remote.git HEAD:after")
			if exists(s.store + "/remote.git/refs/heads/after") {
				t.Error("a push arrived")
			}
			if out, ok := s.confined(t, `git status; git ls-remote origin; cd $TMPDIR; git clone -b before $URL clone; cd clone; git fetch
				git commit --allow-empty -m two; git init --bare ../own.git
				git push ../own.git HEAD:a; git push $TMPDIR/own.git HEAD:b; git push file://$TMPDIR/own.git HEAD:c`); !ok {
				t.Errorf("fetching and local pushes failed:\n%s", out)
			}
		})
	}
}
