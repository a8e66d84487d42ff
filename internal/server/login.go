package server

import (
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/millrun/millrun/agent"
)

// privateHost is a name for this machine that nothing else uses and that cannot be
// guessed. Browsers send a host's cookies to all its ports, and agents run servers
// of their own on localhost.
func (g *guard) privateHost(port string) string {
	return strings.TrimSuffix(net.JoinHostPort("millrun-"+g.derive("host")[:16]+".localhost", port), ":")
}

// sharesCookies reports whether a host is one that every server on this machine goes by.
func sharesCookies(host string) bool {
	ip, _ := netip.ParseAddr(hostName(host))
	_, isLocalhost := otherLoopback(ip)
	return isLocalhost || hostName(host) == "localhost"
}

// logIn trades the token for a cookie, and takes it out of the address.
func (g *guard) logIn(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	right, moving := same(query.Get(tokenParameter), g.token), query.Has("private") && sharesCookies(r.Host)
	query.Del("private")
	onward := url.URL{Path: "/" + strings.TrimLeft(r.URL.Path, "/")}
	switch {
	case right && moving:
		onward.Scheme, onward.Host = "http", g.privateHost((&url.URL{Host: r.Host}).Port())
	case right:
		http.SetCookie(w, g.session(r))
		fallthrough
	case g.admits(r):
		query.Del(tokenParameter)
	default:
		challenge(w, r)
		return
	}
	onward.RawQuery = query.Encode()
	http.Redirect(w, r, onward.String(), http.StatusSeeOther)
}

func challenge(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("WWW-Authenticate", `Bearer realm="millrun"`)
	if forPrograms(r) {
		refuse(w, agent.Errorf(unauthorized, "the token is missing or wrong").
			WithHint("send Authorization: Bearer TOKEN, with MILLRUN_TOKEN or the token that millrun serve printed"))
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; form-action 'self' http://*.localhost:*")
	w.WriteHeader(http.StatusUnauthorized)
	page := logInPage
	if r.URL.Query().Has(tokenParameter) {
		page += `<p role="alert"><b>That is not this server's token.</b></p>`
	}
	if sharesCookies(r.Host) {
		page += `<p><label><input type="checkbox" name="private" checked> Go on at an address of its own, so that other servers on this machine never get the login. Untick this if your browser cannot open it.</label></p>`
	}
	_, _ = io.WriteString(w, page+"</form>\n")
}

const logInPage = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Log in · millrun</title>
<style>body { font: 16px/1.5 system-ui, sans-serif; max-width: 34rem; margin: 15vh auto; padding: 0 1rem } input, button { font: inherit; padding: .3rem .6rem }</style>
<h1>Log in to millrun</h1>
<p>Open the link that <code>millrun serve</code> printed when it started. Unless <code>MILLRUN_TOKEN</code> is set, each start makes a new link, and the old one stops working.</p>
<form><label>Or give the token: <input type="password" name="token" required autofocus></label> <button>Log in</button>
`
