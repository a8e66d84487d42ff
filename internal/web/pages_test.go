//go:build unix

package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/gittest"
	"github.com/millrun/millrun/record"
)

// crawl fetches every page that can be reached from the board.
func (s *site) crawl() map[string]*document {
	pages := map[string]*document{}
	for queue := []string{"/"}; len(queue) > 0; queue = queue[1:] {
		if address := queue[0]; pages[address] == nil && strings.HasPrefix(address, "/") && !strings.Contains(address, "/patch") && !strings.HasPrefix(address, "/assets/") {
			pages[address] = s.get(address)
			queue = slices.Concat(queue, pages[address].values("href"), pages[address].values("data-src"))
		}
	}
	return pages
}

func TestHostileTextStaysText(t *testing.T) {
	t.Parallel()
	const hostileFile = `"><img src=x onerror=alert(1)>&path=#.txt`
	s := newSite(t, inTurn(
		says(saying(question, hostile)), says(saying(question, hostile)), // An unsure architect is sent to look once more.
		says(saying(plan, hostile)),
		writes(t, saying(done, hostile), map[string]string{"hello.txt": hostile, hostileFile: hostile}),
		func(req *agent.Request, host *agent.Host) string {
			host.Emit(agent.Event{Type: agent.TextDelta, Text: hostile})
			host.Emit(agent.Event{Type: agent.ToolCall, ID: "1", Name: "<script>", Message: hostile})
			host.Emit(agent.Event{Type: agent.ToolResult, ID: "1", Output: hostile, IsError: true})
			return writes(t, saying(done, hostile), map[string]string{"hello.txt": "hello" + hostile})(req, host)
		},
		says(saying(review, hostile)),
		says(saying(`{"tasks":[{"id":"merge","title":"¤","objective":"¤"},{"id":"b","title":"¤","objective":"¤","dependencies":["merge"]}]}`, hostile)),
		writes(t, hostile, map[string]string{"task.txt": hostile}),
	))
	examine := func(showing ...string) {
		t.Helper()
		pages := s.crawl()
		for _, address := range []string{"/?q=", "/settings?dir=", "/runs/r1/diff?task=", "/runs/r1/diff?q="} {
			pages[address] = s.get(address + url.QueryEscape(hostile))
		}
		pages["error"] = s.post(http.StatusBadRequest, "/new", url.Values{}, "kind", hostile)
		for address, page := range pages {
			if policy := page.header.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
				t.Errorf("%s has the policy %q", address, policy)
			}
			for node := range page.root.Descendants() {
				source, _ := attribute(node, "src")
				if (node.Data == "script" || node.Data == "img" || node.Data == "style") && !strings.HasPrefix(source, "/assets/") {
					t.Errorf("%s has a stray <%s>", address, node.Data)
				}
				for _, a := range node.Attr {
					if strings.HasPrefix(a.Key, "on") || a.Key == "style" {
						t.Errorf("%s has the attribute %s", address, a.Key)
					}
				}
			}
			if strings.Contains(address, "/file?") {
				page.shows(hostile)
			}
		}
		for _, address := range showing {
			if pages[address] == nil {
				t.Fatalf("no link leads to %s", address)
			}
			pages[address].shows("<script>alert(1)</script>")
		}
	}

	s.start("r1", "implement", "Greet "+hostile)
	s.await("r1", record.Waiting)
	examine("/", "/runs/r1")
	s.decide("answer", "text", hostile)
	s.await("r1", record.Succeeded)
	s.start("g1", "goal", hostile)
	s.await("g1", record.Succeeded)
	examine("/runs/r1/plan", "/runs/r1/checks", "/runs/r1/activity", "/runs/r1/log", "/runs/g1", "/runs/g1/plan")
	s.get("/runs/r1/diff").shows(hostileFile)
	s.get("/runs/r1/activity").shows("tool calls: 4, failed: 1")
	s.get("/runs/g1/plan").shows("merge · succeeded", "b · succeeded")
	s.get("/runs/g1/diff?task=merge").shows("task.txt")
}

func TestDecisions(t *testing.T) {
	t.Parallel()
	s := newSite(t, inTurn(
		says(saying(plan, "Say hello.")),
		writes(t, saying(done, "First."), map[string]string{"hello.txt": "hello\n", "first.txt": "1\n"}), says(saying(review, "Fine.")),
		writes(t, saying(done, "Second."), map[string]string{"hello.txt": "hello\nworld\n"}), says(saying(review, "Fine.")),
	))
	s.start("r1", "implement", "Greet", "gate", "archive")
	s.await("r1", record.Waiting)
	s.get("/").shows("Needs you", "needs approval", "cost unknown")
	stale := s.get("/runs/r1/diff").form("approve")

	s.post(http.StatusBadRequest, "/runs/r1", s.get("/runs/r1").form("reject"), "text", " ").shows("the note that says what to change is missing")
	s.decide("reject", "text", "Greet the world.")
	s.await("r1", record.Waiting)
	s.post(http.StatusConflict, "/runs/r1", stale).shows("has moved on")
	if run := s.await("r1", record.Waiting); len(run.Approvals) > 0 {
		t.Fatalf("a stale page gave the approvals %v", run.Approvals)
	}

	s.get("/runs/r1/diff").shows("Files: 2", "+3")
	s.get("/runs/r1/diff?attempt=1").shows("Files: 2", "+2")
	second := s.get("/runs/r1/diff?attempt=2").shows("Files: 1", "hello.txt").lacks("first.txt")
	if lines := s.get(second.values("data-src")[0]).shows("+world").lacks("+hello").values("data-line"); !slices.Equal(lines, []string{"", "1", "2"}) {
		t.Errorf("line numbers = %q", lines)
	}
	s.get("/runs/r1/diff?attempt=3").shows("no finished attempt 3")
	s.get("/runs/r1/patch").shows("+++ b/first.txt")

	s.decide("approve")
	s.await("r1", record.Succeeded)
	gittest.Write(t, s.repo, map[string]string{"hello.txt": "mine"})
	s.decide("merge")
	s.await("r1", record.Succeeded)
	s.get("/runs/r1").lacks("Merged into").shows("hello.txt", "Findings that may stand")
	if err := os.Remove(filepath.Join(s.repo, "hello.txt")); err != nil {
		t.Fatal(err)
	}
	s.decide("merge")
	s.await("r1", record.Succeeded)
	s.get("/runs/r1").shows("Merged into main").lacks("Findings that may stand")
	if got := gittest.Git(t, s.repo, "show", "main:hello.txt"); got != "hello\nworld" {
		t.Errorf("main has %q", got)
	}
	s.get("/spend").shows("Costunknown", "Accepted changes1", "Cost per accepted changeunknown")
}

func TestSteerCancelAndResume(t *testing.T) {
	t.Parallel()
	s := newSite(t, says(saying(plan, "Say hello.")))
	s.start("r1", "implement", "Greet", "gate", "plan")
	s.await("r1", record.Waiting)
	s.decide("steer", "text", "Be brief.")
	s.decide("cancel")
	s.await("r1", record.Cancelled)
	s.get("/runs/r1").shows("The run was cancelled", "Be brief.")
	s.decide("resume", "attempts", "7")
	if got := s.await("r1", record.Waiting).Settings.Limits.Attempts; got != 7 {
		t.Errorf("attempts = %d, want 7", got)
	}
}

func TestFindingsAndRevision(t *testing.T) {
	t.Parallel()
	bend := writes(t, saying(done, "Changed the test too."), map[string]string{"word.txt": "new\n", "test.sh": "grep new word.txt\n"})
	s := newSite(t, func(req *agent.Request, host *agent.Host) string {
		switch schema := string(req.Schema) + req.Prompt; {
		case req.Permission != agent.ReadOnly:
			return bend(req, host)
		case strings.Contains(schema, `"verdict"`):
			return saying(review, "Fine.")
		}
		return saying(plan, "Change the word.")
	})
	gittest.Write(t, s.repo, map[string]string{"word.txt": "old\n", "test.sh": "grep old word.txt\n"})
	gittest.Git(t, s.repo, "add", ".")
	gittest.Git(t, s.repo, "commit", "-m", "Add a test")
	s.start("r1", "implement", "Change the word", "checks", "sh test.sh")
	run := s.await("r1", record.Waiting)
	page := s.get("/runs/r1/checks").shows("The guard objects", "Finding: old-tests-fail")
	s.post(http.StatusBadRequest, "/runs/r1", page.form("accept")).shows("tick the findings")
	s.decide("accept", "finding", run.Findings[0].ID)
	s.await("r1", record.Succeeded)
	s.get("/runs/r1").shows("Findings: 1, of which 0 open")

	s.decide("revise", "text", "Look again.")
	s.get("/runs/r1").shows("Your revision", "Look again.")
}

func TestPause(t *testing.T) {
	t.Parallel()
	working, paused := make(chan struct{}), make(chan struct{})
	s := newSite(t, func(*agent.Request, *agent.Host) string {
		close(working)
		select {
		case <-paused:
		case <-t.Context().Done():
		}
		return saying(plan, "Say hello.")
	})
	s.start("r1", "implement", "Greet")
	<-working
	s.decide("pause")
	close(paused)
	s.await("r1", record.Waiting)
	s.get("/runs/r1").shows("paused on request", "Resume")
}

func TestBoard(t *testing.T) {
	t.Parallel()
	s := newSite(t, says(saying(question, "Which tongue?")))
	s.get("/").shows("No runs yet")
	s.start("old", "implement", "Greet")
	s.await("old", record.Waiting)
	for i := range 33 {
		if _, err := s.Run(t.Context(), fmt.Sprintf("Question %02d?", i), &millrun.RunOptions{Dir: s.repo, Agent: "main"}); err != nil {
			t.Fatal(err)
		}
	}
	first := s.get("/").shows("(1) Runs", "Which tongue?", "Question 32?", "Question 03?").lacks("Question 02?")
	if text := textOf(first.root); strings.Index(text, "Greet") > strings.Index(text, "Question") {
		t.Error("the run that needs a person is not first")
	}
	links := first.values("href")
	s.get(links[len(links)-1]).shows("Question 02?", "Question 00?").lacks("Question 03?").lacks("Older")
	s.get("/?q=QUESTION+07%3F").shows("Question 07?").lacks("Question 08?").lacks("Greet")
	s.get("/?status=waiting").shows("Greet").lacks("Question")
	s.get("/?kind=goal").shows("No run here matches")

	again := httptest.NewRequest(http.MethodGet, "/?kind=goal", nil)
	again.Header.Set("If-None-Match", s.get("/?kind=goal").header.Get("ETag"))
	if w := s.send(again); w.Code != http.StatusNotModified || w.Body.Len() > 0 {
		t.Errorf("an unchanged board = %d, with %d bytes", w.Code, w.Body.Len())
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	s := newSite(t, says("Yes."))
	for _, tt := range []struct{ field, value, want string }{
		{"prompt", " ", "empty"},
		{"dir", t.TempDir(), "repository"},
		{"agent", "nobody", "nobody"},
		{"timeout", "soon", "timeout must be a length of time"},
		{"cost", "NaN", "cost must be a number"},
		{"attempts", "-1", "attempts"},
	} {
		s.post(http.StatusBadRequest, "/new", s.get("/new").form("start"), "prompt", "Greet", tt.field, tt.value).shows(tt.want)
	}
	s.get("/").shows("No runs yet")
	for address, want := range map[string]int{"/runs/none": 404, "/nowhere": 404, "/assets/none": 404, "/?status=odd": 400, "/assets/page.js": 200} {
		if got := s.send(httptest.NewRequest(http.MethodGet, address, nil)).Code; got != want {
			t.Errorf("GET %s = %d, want %d", address, got, want)
		}
	}
}

func TestSettings(t *testing.T) {
	t.Parallel()
	s := newSite(t, says("Yes."))
	file := func() *millrun.ProjectConfig {
		config, err := s.ProjectConfig(t.Context(), s.repo)
		if err != nil {
			t.Fatal(err)
		}
		return config
	}
	before := file().Text
	for _, form := range []string{"settings", "file"} {
		s.post(http.StatusSeeOther, "/settings", s.get("/settings").form(form))
		if after := file().Text; after != before {
			t.Fatalf("saving the form %q untouched made the file:\n%s", form, after)
		}
	}

	stale := s.get("/settings").form("settings")
	s.post(http.StatusBadRequest, "/settings", s.get("/settings").form("settings"), "overall_score", "10").shows("min_score")
	saved := s.post(http.StatusSeeOther, "/settings", s.get("/settings").form("settings"),
		"overall_score", "85", "developer_model", "large", "checks", "go vet ./...\r\ngo test ./...", "none", "setup", "timeout", "2h")
	s.get(saved.header.Get("Location")).shows("Saved.", "# Ours.")
	got := file().Settings
	if got.Review.MinScore != 85 || got.Roles["developer"].Model != "large" || len(got.Checks) != 2 || got.Setup == nil || got.Limits.Timeout != "2h" || got.ParallelChecks == nil {
		t.Errorf("settings = %+v", got)
	}
	s.post(http.StatusConflict, "/settings", stale).shows("has changed since")

	gittest.Write(t, s.repo, map[string]string{"millrun.toml": "chekcs = []\n"})
	s.post(http.StatusSeeOther, "/settings", s.get("/settings").shows("chekcs").form("file"), "toml", "checks = []\n")
}
