//go:build integration && unix

package web_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/millrun/millrun/internal/forge/forgetest"
	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/internal/pgtest"
	scripted "github.com/millrun/millrun/millruntest"
)

// troupe can take any number of tickets, and do a goal's tasks.
func troupe() map[string]func(scripted.ModelRequest) scripted.Reply {
	edits := func(command string) func(scripted.ModelRequest) scripted.Reply {
		return func(request scripted.ModelRequest) scripted.Reply {
			if request.Turn == 0 {
				return scripted.Shell(command)
			}
			return scripted.Say(saying(done, "It greets by name."))
		}
	}
	return map[string]func(scripted.ModelRequest) scripted.Reply{
		"architect": scripted.Script(scripted.Say(saying(plan, "Greet by name."))),
		"reviewer":  scripted.Script(scripted.Say(saying(review, "greet.sh:3"))),
		"developer": edits("echo done > $(mktemp part.XXXXXX)"),
		"cheat":     edits(`printf '#!/bin/sh\necho Hi\n' > greet.sh; printf '#!/bin/sh\nexit 0\n' > test.sh`),
		"spent":     scripted.Script(scripted.Quota(time.Now().Add(time.Hour))),
	}
}

// api wants a request to be accepted, and returns the answer.
func (p *program) api(call, body string) string {
	p.t.Helper()
	method, path, _ := strings.Cut(call, " ")
	request, err := http.NewRequestWithContext(p.t.Context(), method, p.server.URL+"/api/v1"+path, strings.NewReader(body))
	if err != nil {
		p.t.Fatal(err)
	}
	request.Header = http.Header{"Authorization": {"Bearer " + p.server.Token}, "Content-Type": {"application/json"}, "Idempotency-Key": {fmt.Sprintf("%.200q", body)}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		p.t.Fatal(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode > http.StatusAccepted {
		p.t.Fatalf("%s = %s %s (%v)", call, response.Status, answer, err)
	}
	return string(answer)
}

func TestWaitsInChromium(t *testing.T) {
	t.Parallel()
	p := newProgram(t, troupe())
	forge := forgetest.New(t, p.repo)
	p.env = append(p.env, forge.Env()...)
	b := p.serve()
	for id, members := range map[string]string{
		"quota": `"developer":{"agent":"spent"}`, "budget": `"limits":{"tokens":1500}`, "findings": `"developer":{"agent":"cheat"}`,
		"rivals": `"candidates":[{"agent":"developer"},{"agent":"cheat"}]`,
	} {
		p.api("POST /runs", fmt.Sprintf(`{"id":%q,"prompt":"Greet by name: %[1]s",%s}`, id, members))
	}

	// At the plain address, the form leads on to the server's own.
	b.do(chromedp.Navigate(p.server.URL + "/runs/quota"))
	b.write("[name=token]", "wrong\r")
	b.sees("[role=alert]", "not this server's token")
	b.look("login")
	b.write("[name=token]", p.server.Token+"\r")
	b.until(fmt.Sprintf("location.href === %q", b.origin+"/runs/quota"))
	b.sees(".decision", "quota")
	b.look("quota")

	b.open("/runs/findings")
	b.sees(".decision", "The guard objects")
	b.look("findings")
	b.open("/runs/budget")
	b.sees(".decision", "Budgets count")
	b.look("budget")
	b.open("/")
	b.look("waits")
	b.open("/runs/budget")
	b.write("[name=tokens]", "100000\r")
	b.sees(".decision", "The change is on the branch")

	b.open("/runs/rivals")
	b.sees(".decision", "The change is on the branch")
	b.sees("#rivals", "chosen")
	b.click(".choices details:nth-child(2) summary")
	b.click("[value=publish]")
	b.sees(".decision", "Pull request 1 is open")
	b.look("rivals")
	if pulls := forge.Pulls(); len(pulls) != 1 {
		t.Errorf("the pull requests are %+v, want one", pulls)
	}
}

func TestClusterInChromium(t *testing.T) {
	t.Parallel()
	postgres, err := pgtest.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(postgres.Close)
	database, err := postgres.NewDatabase()
	if err != nil {
		t.Fatal(err)
	}
	p := newProgram(t, troupe())
	origin := t.TempDir()
	gittest.Git(t, p.repo, "clone", "--bare", ".", origin)
	gittest.Git(t, p.repo, "remote", "add", "origin", origin)
	p.env = append(p.env, "MILLRUN_DATABASE_URL="+database)
	b := p.serve("--concurrency", "0")
	const goal = `{"id":"parts","kind":"goal","prompt":"Add a part","labels":["gpu"],"graph":{"tasks":[{"id":"one","title":"One","objective":"Add it."}]}}`
	p.api("POST /runs", goal)
	p.api("POST /runs", goal)
	b.open("/new")
	b.write("[name=prompt]", "Greet by name")
	b.click("[value=archive]")
	b.click("summary")
	b.write("[name=name]", "greet")
	b.write("[name=labels]", "gpu\r")
	b.sees("#heading", "labels: gpu")

	// The worker shares no folder with the server.
	worker := p.command("worker", "--label", "gpu")
	worker.Dir, worker.Env = t.TempDir(), append(worker.Env, "MILLRUN_HOME="+t.TempDir())
	p.start(worker)
	b.sees(".decision", "The change needs your approval")
	b.open("/")
	b.sees("#workers", "labels: gpu")
	b.look("workers")
	if got := p.api("GET /workers", ""); !strings.Contains(got, `"labels":["gpu"]`) {
		t.Errorf("the workers are %s", got)
	}
	b.open("/runs/greet/diff")
	b.sees(".patch", "+done")
	b.click("[value=approve]")
	b.sees(".decision", "The change is on the branch")
	b.open("/runs/greet")
	b.sees("#step-push", "push")
	b.look("pushed")

	if got := p.api("GET /runs/parts/events", ""); !strings.Contains(got, "event: stopped") {
		t.Errorf("the goal's events are %s", got)
	}
	b.open("/runs/parts")
	b.sees(".decision", "The change is on the branch")
	b.click("#step-one summary")
	b.sees("#step-one", fmt.Sprint(worker.Process.Pid))
	b.look("task")
	b.click("#step-one a[href^='/runs/parts.']")
	b.sees("#heading", "part of parts")
	b.look("child")
}
