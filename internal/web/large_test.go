//go:build unix

package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/web"
	"github.com/millrun/millrun/record"
)

// largeSite has a run "r1" with so many events, half of them tool calls, and so many changed files.
func largeSite(t testing.TB, events, files int) *site {
	changed := map[string]string{"a-long.txt": strings.Repeat("A line of a long file.\n", 50_000)}
	for i := 1; i < files; i++ {
		changed[fmt.Sprintf("file-%04d.txt", i)] = fmt.Sprintln("File", i)
	}
	s := newSite(t, inTurn(says(saying(plan, "Much.")), func(req *agent.Request, host *agent.Host) string {
		reply := writes(t, saying(done, "Much."), changed)(req, host)
		for i := range events / 2 {
			host.Emit(agent.Event{Type: agent.ToolCall, ID: fmt.Sprint(i), Name: "shell", Message: fmt.Sprint("echo call ", i, ".")})
			host.Emit(agent.Event{Type: agent.ToolResult, ID: fmt.Sprint(i), Output: "Some output."})
		}
		return reply
	}, says(saying(review, "Fine."))))
	s.start("r1", "implement", "Do much", "gate", "archive")
	s.await("r1", record.Waiting)
	return s
}

func TestLargeRunsStaySmall(t *testing.T) {
	t.Parallel()
	s := largeSite(t, 10_000, 250)
	for _, page := range []*document{
		s.get("/runs/r1"),
		s.get("/runs/r1/activity").shows("shell ×5000", "call 4999.").lacks("call 4000."),
		s.get("/runs/r1/activity").shows("shell ×5000"),
		s.get("/runs/r1/log").shows("call 4999.", "Earlier").lacks("call 4000.").lacks("Later"),
		s.get("/runs/r1/log?after=0").shows("step started", "Later").lacks("call 4999."),
		s.get("/runs/r1/diff").shows("Files: 250", "file-0099", "Next").lacks("file-0100"),
		s.get("/runs/r1/diff?skip=200").shows("file-0249", "Previous").lacks("Next"),
		s.get("/runs/r1/diff?q=0123").shows("Files: 1", "file-0123"),
		s.get("/runs/r1/file?path=a-long.txt").shows("too long to show"),
	} {
		if page.size > 256<<10 {
			t.Errorf("%s has %d bytes", page.address, page.size)
		}
	}
}

func BenchmarkLargeRun(b *testing.B) {
	s := largeSite(b, 100_000, 5000)
	measure := func(name, address string, page func() http.Handler) {
		b.Run(name, func(b *testing.B) {
			var w *httptest.ResponseRecorder
			for b.Loop() {
				w = httptest.NewRecorder()
				if page().ServeHTTP(w, httptest.NewRequest(http.MethodGet, address, nil)); w.Code != http.StatusOK {
					b.Fatalf("GET %s = %d", address, w.Code)
				}
			}
			b.ReportMetric(float64(w.Body.Len())/1000, "kB")
		})
	}
	same := func() http.Handler { return s.page }
	s.get("/runs/r1/activity")
	measure("overview", "/runs/r1", same)
	measure("activity-first", "/runs/r1/activity", func() http.Handler { return web.New(s.Runtime, web.Options{}) })
	measure("activity-again", "/runs/r1/activity", same)
	measure("log", "/runs/r1/log", same)
	measure("diff", "/runs/r1/diff", same)
	measure("file", "/runs/r1/file?path=file-2500.txt", same)
}
