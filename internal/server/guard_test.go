package server

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

const anonymous = "Authorization: "

func TestGuard(t *testing.T) {
	t.Parallel()
	s := newStage(t, Options{Hosts: []string{"millrun.example"}})
	for _, tt := range []struct {
		name, call, body string
		headers          []string
		status           int
		says             string
	}{
		{"the token opens the API", "GET /api/v1/runs", "", nil, 200, `"runs"`},
		{"and the page", "GET /", "", nil, 200, "the page"},
		{"no token", "GET /api/v1/runs", "", []string{anonymous}, 401, "UNAUTHORIZED"},
		{"a wrong token", "GET /api/v1/runs", "", []string{"Authorization: Bearer " + testToken + "x"}, 401, "UNAUTHORIZED"},
		{"the API takes no token from the address", "GET /api/v1/runs?token=" + testToken, "", []string{anonymous}, 401, "UNAUTHORIZED"},
		{"a person is told how to log in", "GET /runs/r1", "", []string{anonymous}, 401, "Open the link"},
		{"an old link", "GET /?token=old", "", []string{anonymous}, 401, "Open the link"},
		{"metrics need the token", "GET /metrics", "", []string{anonymous}, 401, "UNAUTHORIZED"},
		{"health does not", "GET /healthz", "", []string{anonymous}, 200, `"ok"`},
		{"another host name", "GET /", "", []string{"Host: rebound.example"}, 403, "--allow-host"},
		{"a name that only begins like ours", "GET /", "", []string{"Host: localhost.rebound.example"}, 403, "FORBIDDEN"},
		{"an allowed name", "GET /", "", []string{"Host: Millrun.example:443"}, 200, "the page"},
		{"a post from another port", "POST /runs", "", []string{"Sec-Fetch-Site: same-site", "Sec-Fetch-Dest: document"}, 403, "FORBIDDEN"},
		{"a post from an old browser", "POST /api/v1/runs", "{}", []string{"Origin: http://localhost:3000"}, 403, "FORBIDDEN"},
		{"a read by another port's script", "GET /", "", []string{"Sec-Fetch-Site: same-site", "Sec-Fetch-Dest: script"}, 403, "FORBIDDEN"},
		{"a link from elsewhere", "GET /", "", []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"}, 200, "the page"},
		{"plain text", "POST /api/v1/runs", "{}", []string{"Content-Type: text/plain"}, 415, "BODY_NOT_JSON"},
		{"a large body", "POST /api/v1/runs/r1/steer", strings.Repeat(" ", 2<<20+1), nil, 413, "BODY_TOO_LARGE"},
	} {
		if got := s.call(tt.call, tt.body, tt.headers...); got.status != tt.status || !strings.Contains(got.body, tt.says) {
			t.Errorf("%s: %d %s; want %d with %s", tt.name, got.status, got.body, tt.status, tt.says)
		}
	}
}

func TestLink(t *testing.T) {
	t.Parallel()
	s := newStage(t, Options{})
	link, err := url.Parse(s.Link())
	must(t, err)
	if name := link.Hostname(); !strings.HasSuffix(name, ".localhost") || len(name) < len(".localhost")+16 {
		t.Fatalf("the link's host %s shares its cookies with other servers", name)
	}
	host := "Host: " + link.Host
	if asking := s.call("GET /?private=on&token=wrong", "", anonymous); !strings.Contains(asking.body, `name="private" checked`) || strings.Contains(fmt.Sprint(asking), link.Hostname()) {
		t.Errorf("a shared host should offer the private one, and not name it: %v", asking)
	}
	if moved := s.call("GET /?private=on&"+link.RawQuery, "", anonymous).header; moved.Get("Location") != s.Link() || moved.Get("Set-Cookie") != "" {
		t.Errorf("the form under a shared host gave %v, want the link and no cookie", moved)
	}
	if stayed := s.call("GET /?"+link.RawQuery, "", anonymous).header; stayed.Get("Location") != "/" || stayed.Get("Set-Cookie") == "" {
		t.Errorf("the token under a shared host gave %v, want a cookie", stayed)
	}
	in := s.call("GET /runs/r1?tab=diff&"+link.RawQuery, "", anonymous, host)
	cookie, err := http.ParseSetCookie(in.header.Get("Set-Cookie"))
	must(t, err)
	if in.status != http.StatusSeeOther || in.header.Get("Location") != "/runs/r1?tab=diff" {
		t.Errorf("logging in gave %d to %s", in.status, in.header.Get("Location"))
	}
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Domain != "" || strings.Contains(cookie.Value, testToken) {
		t.Errorf("cookie = %v", cookie)
	}
	sent := "Cookie: " + cookie.Name + "=planted; " + cookie.Name + "=" + cookie.Value
	for _, tt := range []struct {
		call    string
		headers []string
		status  int
	}{
		{"GET /", nil, 200},
		{"POST /runs", []string{"Sec-Fetch-Site: same-origin"}, 200},
		{"GET /api/v1/runs", nil, 200},
		{"POST /api/v1/runs/r1/cancel", nil, 401},
		{"GET /", []string{"Host: localhost:" + link.Port()}, 401},
		{"GET /", []string{"Authorization: Bearer " + cookie.Value}, 401},
	} {
		if got := s.call(tt.call, "", append([]string{anonymous, host, sent}, tt.headers...)...); got.status != tt.status {
			t.Errorf("%s %v with the cookie = %d, want %d", tt.call, tt.headers, got.status, tt.status)
		}
	}
	if to := s.call("GET //elsewhere.example/?"+link.RawQuery, "", anonymous).header.Get("Location"); strings.HasPrefix(to, "//") {
		t.Errorf("logging in leads to %s", to)
	}
	if other, err := net.Listen("tcp", "[::1]:"+link.Port()); err == nil {
		other.Close()
		t.Error("another program could take the link's IPv6 address")
	}
}

func TestListenRefuses(t *testing.T) {
	t.Parallel()
	s := newStage(t, Options{})
	for says, options := range map[string]Options{
		"MILLRUN_TOKEN":    {Token: "short"},
		"host's name":      {Hosts: []string{"https://millrun.example"}},
		"--notify-command": {NotifyCommand: "true | true"},
		"cannot be run":    {NotifyCommand: "./no-such-program"},
		"--notify-webhook": {NotifyWebhook: "ftp://127.0.0.1/"},
		"another address":  {Address: strings.TrimPrefix(s.URL(), "http://")},
	} {
		if options.StateDir = t.TempDir(); options.Address == "" {
			options.Address = "127.0.0.1:0"
		}
		if _, err := Listen(t.Context(), s.rt, options); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("Listen(%+v) = %v, want an error with %q", options, err, says)
		}
	}
}
