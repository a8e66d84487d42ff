package server

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"mime"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

const (
	tokenParameter = "token"
	shortestToken  = 16
	// maxBody has room for the longest prompt and its escapes.
	maxBody = 16 << 20
)

// guard decides who may use the server.
type guard struct {
	token   string
	hosts   []string
	origins *http.CrossOriginProtection
}

func newGuard(token string, hosts []string) (*guard, error) {
	if token == "" {
		token = rand.Text()
	}
	if len(token) < shortestToken || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, agent.Errorf(record.InvalidConfig, "MILLRUN_TOKEN must have at least %d printable ASCII characters, and no spaces", shortestToken).
			WithHint("unset it to have one made up, or make one: openssl rand -hex 24")
	}
	for _, host := range hosts {
		if host == "" || strings.ContainsAny(host, ":/*") {
			return nil, agent.Errorf(record.InvalidInput, "%q is not a host's name", host).WithHint("give it with no scheme, port or wildcard, such as millrun.example.com")
		}
	}
	return &guard{token: token, hosts: hosts, origins: http.NewCrossOriginProtection()}, nil
}

// derive returns a secret that tells nothing of the token.
func (g *guard) derive(purpose string) string {
	mac := hmac.New(sha256.New, []byte(g.token))
	mac.Write([]byte(purpose))
	return hex.EncodeToString(mac.Sum(nil))
}

func same(a, b string) bool { return hmac.Equal([]byte(a), []byte(b)) }

// session is a browser's cookie, good for one host and port. Its name has the
// port too, so that two servers do not log each other's browsers out.
func (g *guard) session(r *http.Request) *http.Cookie {
	return &http.Cookie{
		Name: "millrun-" + (&url.URL{Host: r.Host}).Port(), Value: g.derive("session " + strings.ToLower(r.Host)),
		Path: "/", MaxAge: int((30 * 24 * time.Hour).Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.Header.Get("X-Forwarded-Proto") == "https",
	}
}

func (g *guard) protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !g.knowsHost(r.Host):
			refuse(w, agent.Errorf(forbidden, "this server is not called %q", text.Cut(r.Host, 200)).WithHint("if it is, start it with --allow-host"))
		case g.origins.Check(r) != nil || fromAnotherPage(r):
			refuse(w, agent.Errorf(forbidden, "another site's page may not use this server"))
		case r.Method == http.MethodGet && !forPrograms(r) && r.URL.Query().Has(tokenParameter):
			g.logIn(w, r)
		case !g.admits(r):
			challenge(w, r)
		case r.ContentLength > maxBody:
			refuse(w, agent.Errorf(tooLarge, "the request has more than %d MiB", maxBody>>20))
		default:
			r.Body = http.MaxBytesReader(w, r.Body, maxBody)
			next.ServeHTTP(w, r)
		}
	})
}

func hostName(host string) string { return strings.ToLower((&url.URL{Host: host}).Hostname()) }

// knowsHost refuses any name that someone else could have pointed at this machine.
func (g *guard) knowsHost(host string) bool {
	name := hostName(host)
	_, notAddress := netip.ParseAddr(name)
	return notAddress == nil || name == "localhost" || strings.HasSuffix(name, ".localhost") ||
		slices.ContainsFunc(g.hosts, func(allowed string) bool { return strings.EqualFold(allowed, name) })
}

// fromAnotherPage covers the reads that CrossOriginProtection lets by. Following a link is fine.
func fromAnotherPage(r *http.Request) bool {
	switch r.Header.Get("Sec-Fetch-Site") {
	case "same-origin", "none":
		return false
	case "":
		origin := r.Header.Get("Origin")
		parsed, err := url.Parse(origin)
		return origin != "" && (err != nil || parsed.Host != r.Host)
	}
	return r.Header.Get("Sec-Fetch-Dest") != "document"
}

func forPrograms(r *http.Request) bool {
	return strings.HasPrefix(r.URL.Path, "/api/") || r.URL.Path == "/metrics"
}

func onlyReads(r *http.Request) bool {
	return r.Method == http.MethodGet || r.Method == http.MethodHead
}

func (g *guard) admits(r *http.Request) bool {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return same(token, g.token)
	}
	if forPrograms(r) && !onlyReads(r) {
		return false
	}
	session := g.session(r)
	return slices.ContainsFunc(r.CookiesNamed(session.Name), func(cookie *http.Cookie) bool { return same(cookie.Value, session.Value) })
}

// onlyJSON refuses the bodies that a browser would send without asking first.
func onlyJSON(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); r.ContentLength != 0 && mediaType != "application/json" {
			refuse(w, agent.Errorf(notJSON, "the body must be JSON").WithHint("send Content-Type: application/json"))
			return
		}
		next.ServeHTTP(w, r)
	})
}
