// Package web is the page of millrun serve: a board of runs, each run's work and
// the decisions about it, spend, agents and settings.
//
// Every page is a whole document at an address of its own. The script asks for
// that address again and patches what differs, so there is no second, partial
// rendering of anything, and no connection is held open.
package web

//go:generate go tool templ generate -log-level warn

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"

	"github.com/a-h/templ"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

//go:embed assets
var assets embed.FS

// policy allows nothing inline and nothing from elsewhere.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Options configures [New].
type Options struct {
	// Dir is the repository that the forms offer first; the current directory by default.
	Dir string
}

type site struct {
	rt      *millrun.Runtime
	dir     string
	digests digests
}

// New returns the page, to be mounted at "/". It queues every start and decision,
// so something must call [millrun.Runtime.Work].
//
// It trusts each request: authentication, the checks of Host and Origin, and the
// limit on a body's size are the caller's.
func New(rt *millrun.Runtime, opts Options) http.Handler {
	s := &site{rt: rt, dir: opts.Dir}
	mux := http.NewServeMux()
	for pattern, handle := range map[string]handler{
		"GET /{$}":                s.board,
		"GET /new":                s.newRun,
		"POST /new":               s.start,
		"GET /runs/{id}":          s.about(s.overview),
		"POST /runs/{id}":         s.about(s.decide),
		"GET /runs/{id}/plan":     s.about(plan),
		"GET /runs/{id}/checks":   s.about(checks),
		"GET /runs/{id}/diff":     s.about(s.diff),
		"GET /runs/{id}/file":     s.about(s.file),
		"GET /runs/{id}/patch":    s.about(s.patch),
		"GET /runs/{id}/activity": s.about(s.activity),
		"GET /runs/{id}/log":      s.about(s.log),
		"GET /spend":              s.spend,
		"GET /agents":             s.agents,
		"POST /agents":            s.probeAgents,
		"GET /settings":           s.settings,
		"POST /settings":          s.saveSettings,
		"GET /assets/{name}":      asset,
		"/":                       notFound,
	} {
		mux.Handle(pattern, handle)
	}
	return mux
}

// handler answers a request, or else returns what to tell the person.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	if err := h(w, r); err != nil {
		problem := agent.AsError(err, record.IOFailed)
		header.Del("ETag")
		templ.Handler(problemPage(problem), templ.WithStatus(statusOf(problem))).ServeHTTP(w, r)
	}
}

func statusOf(problem *agent.Error) int {
	switch problem.Code {
	case record.NotFound:
		return http.StatusNotFound
	case record.Busy, millrun.ErrConfigChanged:
		return http.StatusConflict
	case record.IOFailed, record.StoreFailed, record.GitFailed, record.RecordCorrupt, record.EventLogCorrupt:
		return http.StatusInternalServerError
	}
	return http.StatusBadRequest
}

func notFound(_ http.ResponseWriter, r *http.Request) error {
	return agent.Errorf(record.NotFound, "there is no page at %s", r.URL.Path)
}

func asset(w http.ResponseWriter, r *http.Request) error {
	name := "assets/" + r.PathValue("name")
	content, err := assets.ReadFile(name)
	if err != nil {
		return notFound(w, r)
	}
	w.Header().Set("Cache-Control", "no-cache")
	if !unchanged(w, r, content) {
		http.ServeFileFS(w, r, assets, name)
	}
	return nil
}

// show sends a page, unless the browser has that very page.
func show(w http.ResponseWriter, r *http.Request, page templ.Component) error {
	var body bytes.Buffer
	if err := page.Render(r.Context(), &body); err != nil {
		return err
	}
	if w.Header().Get("ETag") == "" && unchanged(w, r, body.Bytes()) {
		return nil
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = body.WriteTo(w) // It fails only if nobody is left to tell.
	return nil
}

// proceed sends the browser on after a form has been accepted.
func proceed(w http.ResponseWriter, r *http.Request, address string) error {
	http.Redirect(w, r, address, http.StatusSeeOther)
	return nil
}

// unchanged tags the response with a version. If the request names that version,
// it answers so and reports true.
func unchanged(w http.ResponseWriter, r *http.Request, version []byte) bool {
	tag := fmt.Sprintf(`"%.12x"`, sha256.Sum256(version))
	w.Header().Set("ETag", tag)
	if r.Header.Get("If-None-Match") != tag {
		return false
	}
	w.WriteHeader(http.StatusNotModified)
	return true
}
