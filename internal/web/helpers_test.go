//go:build unix

package web_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/html"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/internal/web"
	"github.com/millrun/millrun/record"
)

// hostile would leave text, an attribute, a text area or a title, if it were not escaped.
const hostile = `"'></textarea></title></svg><script>alert(1)</script><img src=x onerror=alert(1)>`

// Replies that take a ticket through. Each ¤ can be replaced by some text.
const (
	plan     = `{"confidence":"high","name":"greet","proposal":"¤","design":"¤","assumptions":["¤"],"tasks":["¤"],"criteria":["¤"]}`
	question = `{"confidence":"low","question":"¤","name":"greet","proposal":"¤","design":"¤","tasks":["¤"],"criteria":["¤"]}`
	done     = `{"status":"done","summary":"¤","done":[1]}`
	review   = `{"verdict":"approve","score":95,"criteria":[{"id":1,"met":true,"evidence":"¤"}],` +
		`"aspects":{"types":100,"patterns":90,"tests":90,"security":100,"architecture":95}}`
)

func saying(reply, words string) string {
	quoted, _ := json.Marshal(words)
	return strings.ReplaceAll(reply, "¤", string(quoted[1:len(quoted)-1]))
}

// actor is an agent inside the test's process. It reports no usage.
type actor func(*agent.Request, *agent.Host) string

func (actor) Capabilities() agent.Capabilities { return agent.Capabilities{ReadOnly: true} }
func (actor) Locate([]string) error            { return nil }
func (a actor) Invoke(_ context.Context, req *agent.Request, host *agent.Host) (agent.Result, error) {
	return agent.Result{Text: a(req, host)}, nil
}

// inTurn gives each invocation to the next actor, and the rest to the last.
func inTurn(actors ...actor) actor {
	return func(req *agent.Request, host *agent.Host) string {
		next := actors[0]
		if len(actors) > 1 {
			actors = actors[1:]
		}
		return next(req, host)
	}
}

func says(reply string) actor { return func(*agent.Request, *agent.Host) string { return reply } }

func writes(t testing.TB, reply string, files map[string]string) actor {
	return func(req *agent.Request, host *agent.Host) string {
		for name, content := range files {
			host.Emit(agent.Event{Type: agent.ToolCall, ID: name, Name: "write", Message: name})
			path := filepath.Join(req.Dir, name)
			if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
				t.Error(err)
			}
		}
		return reply
	}
}

// site is the page over a real store and repository, with a worker. Its one agent is "main".
type site struct {
	*millrun.Runtime
	t    testing.TB
	repo string
	page http.Handler
}

const greetCheck = `sh -c "test ! -e hello.txt || grep -q hello hello.txt || { cat hello.txt; false; }"`

func newSite(t testing.TB, main actor) *site {
	t.Helper()
	s := &site{t: t, repo: gittest.New(t, map[string]string{"millrun.toml": "# Ours.\nagent = 'main'\nparallel_checks = true\nchecks = ['" + greetCheck + "']\n"})}
	var err error
	s.Runtime, err = millrun.Open(t.Context(), &millrun.Options{Env: gittest.Env(t), Agents: map[string]agent.Adapter{"main": main}})
	if err != nil {
		t.Fatal(err)
	}
	worked := make(chan error)
	go func() { worked <- s.Work(t.Context(), nil) }()
	t.Cleanup(func() {
		if err := <-worked; err != nil {
			t.Error(err)
		}
		s.Close()
	})
	s.page = web.New(s.Runtime, web.Options{Dir: s.repo})
	return s
}

func (s *site) send(r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.page.ServeHTTP(w, r)
	return w
}

func (s *site) get(address string) *document {
	s.t.Helper()
	w := s.send(httptest.NewRequest(http.MethodGet, address, nil))
	if w.Code != http.StatusOK {
		s.t.Fatalf("GET %s = %d: %s", address, w.Code, w.Body)
	}
	return parse(s.t, address, w)
}

// post sends a form, and wants a status. fields are names and values, which replace the form's.
func (s *site) post(status int, address string, form url.Values, fields ...string) *document {
	s.t.Helper()
	for i := 0; i < len(fields); i += 2 {
		form.Set(fields[i], fields[i+1])
	}
	r := httptest.NewRequest(http.MethodPost, address, strings.NewReader(form.Encode()))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	w := s.send(r)
	page := parse(s.t, address, w)
	if w.Code != status {
		s.t.Fatalf("POST %s %v = %d, want %d: %s", address, form, w.Code, status, textOf(page.root))
	}
	return page
}

// decide sends one of the forms on the page of the run "r1".
func (s *site) decide(form string, fields ...string) {
	s.t.Helper()
	s.post(http.StatusSeeOther, "/runs/r1", s.get("/runs/r1").form(form), fields...)
}

// await waits until a run stops, and wants it to have stopped so.
func (s *site) await(id string, status record.Status) *millrun.Run {
	s.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(5 * time.Millisecond) {
		run, err := s.Get(s.t.Context(), id)
		switch {
		case err != nil:
			s.t.Fatal(err)
		case run.Status == status:
			return run
		case run.Status != record.Running && run.Status != record.Queued || time.Now().After(deadline):
			s.t.Fatalf("run %s is %s, want %s (error %v, waiting %+v)", id, run.Status, status, run.Error, run.Waiting)
		}
	}
}

func (s *site) start(id, kind, prompt string, fields ...string) {
	s.t.Helper()
	s.post(http.StatusSeeOther, "/new", s.get("/new").form("start"), append(fields, "name", id, "kind", kind, "prompt", prompt)...)
}

// document is a response, as a browser would read it.
type document struct {
	t       testing.TB
	address string
	header  http.Header
	size    int
	root    *html.Node
}

func parse(t testing.TB, address string, w *httptest.ResponseRecorder) *document {
	t.Helper()
	d := &document{t: t, address: address, header: w.Header(), size: w.Body.Len()}
	var err error
	if d.root, err = html.Parse(w.Body); err != nil {
		t.Fatal(err)
	}
	return d
}

func attribute(node *html.Node, name string) (string, bool) {
	for _, a := range node.Attr {
		if a.Key == name {
			return a.Val, true
		}
	}
	return "", false
}

func textOf(root *html.Node) string {
	var text strings.Builder
	for node := range root.Descendants() {
		if node.Type == html.TextNode {
			text.WriteString(node.Data)
		}
	}
	return text.String()
}

// values returns each value that an attribute has on the page.
func (d *document) values(name string) (values []string) {
	for node := range d.root.Descendants() {
		if value, ok := attribute(node, name); ok {
			values = append(values, value)
		}
	}
	return values
}

func (d *document) shows(parts ...string) *document {
	d.t.Helper()
	for _, part := range parts {
		if text := textOf(d.root); !strings.Contains(text, part) {
			d.t.Errorf("%s lacks %q:\n%.3000s", d.address, part, text)
		}
	}
	return d
}

func (d *document) lacks(part string) *document {
	d.t.Helper()
	if strings.Contains(textOf(d.root), part) {
		d.t.Errorf("%s shows %q", d.address, part)
	}
	return d
}

// form returns what a browser would send for a form and its first button.
func (d *document) form(id string) url.Values {
	d.t.Helper()
	for form := range d.root.Descendants() {
		if own, _ := attribute(form, "id"); own != id {
			continue
		}
		values := url.Values{}
		for node := range form.Descendants() {
			name, named := attribute(node, "name")
			value, _ := attribute(node, "value")
			kind, _ := attribute(node, "type")
			_, checked := attribute(node, "checked")
			if named && (checked || kind != "checkbox" && kind != "radio" && !values.Has(name)) {
				values.Add(name, value+map[string]string{"textarea": textOf(node)}[node.Data])
			}
		}
		return values
	}
	d.t.Fatalf("%s has no form %q:\n%s", d.address, id, textOf(d.root))
	return nil
}
