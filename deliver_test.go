//go:build unix

package millrun_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/agent/openai"
	"github.com/millrun/millrun/internal/forge/forgetest"
	"github.com/millrun/millrun/internal/gittest"
	mt "github.com/millrun/millrun/millruntest"
	"github.com/millrun/millrun/record"
)

// hub is a bench whose repository has an origin that the user has set up.
type hub struct {
	*bench
	*forgetest.Server
}

// newHub's agent reports summary for the ticket "Greet", and can take one revision.
func newHub(t *testing.T, summary string) hub {
	t.Helper()
	b := newBench(t, scripts{"main": {
		mt.Say(greetPlan), mt.WriteFile("hello.txt", "hello\n"), mt.Say(strings.Replace(greetDone, "Wrote hello.txt.", summary, 1)), mt.Say(greetReview),
		mt.WriteFile("hello.txt", "hello again\n"), mt.Say(greetDone), mt.Say(greetReview),
	}})
	h := hub{b, forgetest.New(t, b.repo)}
	h.reopen(h.Env()...)
	return h
}

func (h hub) reopen(env ...string) {
	h.t.Helper()
	if err := h.Close(); err != nil {
		h.t.Fatal(err)
	}
	h.Runtime = openRuntime(h.t, millrun.Options{
		Env: slices.Concat(h.env, env), Backoff: []time.Duration{time.Millisecond},
		Agents: map[string]agent.Adapter{"main": openai.Adapter{BaseURL: h.models["main"].URL() + "/v1", Model: "small"}},
	})
}

func (h hub) publish() (*millrun.Run, error) {
	return h.Deliver(h.t.Context(), "r1", &millrun.DeliverOptions{PullRequest: &millrun.Publication{}})
}

func (h hub) published() *millrun.Run {
	h.t.Helper()
	run, err := h.publish()
	return h.expect(millrun.Succeeded, run, err)
}

// onlyPull returns the server's one pull request, which must hold the run's commit.
func (h hub) onlyPull(run *millrun.Run) forgetest.Pull {
	h.t.Helper()
	pulls := h.Pulls()
	if len(pulls) != 1 || len(run.PullRequests) != 1 || run.PullRequests[0].URL != h.URL+"/acme/app/pull/1" {
		h.t.Fatalf("the server has %+v, and the run %+v; want one", pulls, run.PullRequests)
	}
	if tip := gittest.Git(h.t, h.Bare, "rev-parse", pulls[0].Head); tip != run.Commit || !strings.Contains(pulls[0].Body, run.Commit) {
		h.t.Errorf("the head is at %s, want %s, which the body must name:\n%s", tip, run.Commit, pulls[0].Body)
	}
	return pulls[0]
}

// pushAsColleague puts a commit on a branch of the server, after another.
func (h hub) pushAsColleague(branch, after string) string {
	commit := gittest.Git(h.t, h.Bare, "commit-tree", "-p", after, "-m", "Theirs", after+"^{tree}")
	gittest.Git(h.t, h.Bare, "update-ref", "refs/heads/"+branch, commit)
	return commit
}

func TestIssueToPullRequest(t *testing.T) {
	h := newHub(t, "Fixes #7, cc @everyone, with "+forgetest.Token+strings.Repeat(" and more", 20_000))
	issue := h.AddIssue(forgetest.Issue{Title: "Greet @all", Body: "Nobody is greeted.", Comments: []string{"In lower case, please."}})
	run, err := h.Implement(t.Context(), issue, &millrun.ImplementOptions{
		ID: "r1", Dir: h.repo, Agent: "main", Checks: []string{"true"}, ApproveBefore: []string{"archive"}, PullRequest: &millrun.Publication{Draft: true},
	})
	h.expect(millrun.Waiting, run, err)
	if prompt := h.models["main"].Requests()[0].Text; !strings.Contains(prompt, "Nobody is greeted.") || !strings.Contains(prompt, "In lower case") {
		t.Errorf("the architect was not shown the issue:\n%s", prompt)
	}
	if pushed := gittest.Git(t, h.Bare, "branch", "--list", "millrun/*"); pushed != "" {
		t.Errorf("%s was pushed before it was approved", pushed)
	}

	pull := h.onlyPull(h.resume(millrun.Succeeded, "r1", millrun.ResumeOptions{Approve: []string{"archive"}}))
	if !pull.Draft || pull.Base != "main" || !strings.HasPrefix(pull.Body, "Closes acme/app#1\n") || !strings.Contains(pull.Body, "everyone") {
		t.Errorf("pull request = %+v", pull)
	}
	for _, live := range []string{"#7", "@everyone", "@all", forgetest.Token} {
		if strings.Contains(pull.Title+pull.Body, live) {
			t.Errorf("the pull request holds %q", live)
		}
	}

	h.resume(millrun.Waiting, "r1", millrun.ResumeOptions{Revise: "Say it again"})
	h.onlyPull(h.resume(millrun.Succeeded, "r1", millrun.ResumeOptions{Approve: []string{"archive"}}))
}

func TestNothingIsPushedUnasked(t *testing.T) {
	h := newHub(t, "Done.")
	h.implement(millrun.Succeeded, millrun.ImplementOptions{ID: "r1"})
	if requests := h.Requests(); len(requests) > 0 {
		t.Fatalf("a plain run made the requests %q", requests)
	}
	h.published()
	h.onlyPull(h.published())
	before := len(h.Requests())
	h.resume(millrun.Succeeded, "r1", millrun.ResumeOptions{Revise: "Say it again"})
	if requests := h.Requests()[before:]; len(requests) > 0 {
		t.Fatalf("a revision made the requests %q", requests)
	}
	h.onlyPull(h.published())
}

func TestGoalPullRequestKeepsItsRemote(t *testing.T) {
	b := newBench(t, scripts{"main": {mt.WriteFile("hello.txt", "hello\n"), mt.Say("Done.")}})
	h := hub{b, forgetest.New(t, b.repo)}
	h.reopen(h.Env()...)
	gittest.Git(t, h.repo, "remote", "rename", "origin", "work")
	gittest.Git(t, h.repo, "remote", "add", "origin", t.TempDir())
	graph, err := millrun.ParseGraph(`{"tasks":[{"id":"one","title":"Write the greeting","objective":"Write hello.txt"}]}`)
	if err != nil {
		t.Fatal(err)
	}
	run, err := h.Goal(t.Context(), "Greet", &millrun.GoalOptions{ID: "r1", Dir: h.repo, Agent: "main", Graph: graph, PullRequest: &millrun.Publication{Remote: "work"}})
	if body := h.onlyPull(h.expect(millrun.Succeeded, run, err)).Body; !strings.Contains(body, "- Write the greeting") || !strings.Contains(body, "not verified") {
		t.Errorf("the body lacks the tasks, or that there were no checks:\n%s", body)
	}
	h.onlyPull(h.published())
}

func TestPublishThroughTrouble(t *testing.T) {
	reset := time.Now().Add(time.Hour).Truncate(time.Second)
	for _, tt := range []struct {
		name, route string
		faults      []forgetest.Fault
		need        record.Need
		notBefore   time.Time
	}{
		{"a lost reply", "POST /pulls", []forgetest.Fault{forgetest.LostReply}, "", time.Time{}},
		{"a lost reply at the last try", "POST /pulls", []forgetest.Fault{forgetest.Outage, forgetest.LostReply}, record.NeedEnvironment, time.Time{}},
		{"an outage", "GET /pulls", []forgetest.Fault{forgetest.Outage, forgetest.Outage}, record.NeedEnvironment, time.Time{}},
		{"the rate limit", "POST /pulls", []forgetest.Fault{forgetest.RateLimit(reset)}, record.NeedQuota, reset},
		{"a secondary limit", "POST /pulls", []forgetest.Fault{forgetest.SecondaryLimit}, record.NeedQuota, time.Now().Add(2 * time.Minute)},
	} {
		t.Run(tt.name, func(t *testing.T) {
			h := newHub(t, "Done.")
			h.Fail(tt.route, tt.faults...)
			opts := millrun.ImplementOptions{ID: "r1", PullRequest: &millrun.Publication{}}
			if tt.need == "" {
				h.onlyPull(h.implement(millrun.Succeeded, opts))
				return
			}
			run := h.implement(millrun.Waiting, opts)
			if run.Waiting.For != tt.need || run.Waiting.Until.Before(tt.notBefore) {
				t.Errorf("waiting = %+v, want for %s until %v", run.Waiting, tt.need, tt.notBefore)
			}
			run = h.resume(millrun.Succeeded, "r1", millrun.ResumeOptions{})
			if h.onlyPull(run); len(stepOf(run, "archive").Attempts) != 1 {
				t.Error("the resume did more than publish")
			}
		})
	}
}

func TestClosedPullRequestIsFoundOnAnyPage(t *testing.T) {
	h := newHub(t, "Done.")
	h.Fail("POST /pulls", forgetest.Outage, forgetest.LostReply)
	h.implement(millrun.Waiting, millrun.ImplementOptions{ID: "r1", PullRequest: &millrun.Publication{}})
	ours := h.Pulls()[0]
	ours.Closed = true
	h.SetPulls(append([]forgetest.Pull{ours}, slices.Repeat([]forgetest.Pull{{Head: ours.Head, Closed: true}}, 100)...)...)

	run := h.resume(millrun.Succeeded, "r1", millrun.ResumeOptions{})
	if got := run.PullRequests[0]; len(h.Pulls()) != 101 || got.Number != 1 || got.State != "closed" {
		t.Errorf("there are %d pull requests, and the run has %+v", len(h.Pulls()), got)
	}
	if run = h.resume(millrun.Failed, "r1", millrun.ResumeOptions{Revise: "Say it again"}); run.Error.Code != record.ForgeRefused {
		t.Errorf("a revision of a closed pull request gave %v", run.Error)
	}
}

func TestOthersCommitsAreNeverOverwritten(t *testing.T) {
	h := newHub(t, "Done.")
	theirs := h.pushAsColleague("millrun/greet", "main")
	h.implement(millrun.Succeeded, millrun.ImplementOptions{ID: "r1"})
	head := h.onlyPull(h.published()).Head

	added := h.pushAsColleague(head, head)
	h.published()
	h.resume(millrun.Succeeded, "r1", millrun.ResumeOptions{Revise: "Say it again"})
	if _, err := h.publish(); !errors.Is(err, record.TargetMoved) {
		t.Errorf("error = %v, want %s", err, record.TargetMoved)
	}
	if got := gittest.Git(t, h.Bare, "rev-parse", "millrun/greet", head); got != theirs+"\n"+added {
		t.Errorf("the colleague's branches are at %q", got)
	}
}

func TestPullRequestIsRefusedAtAdmission(t *testing.T) {
	for _, tt := range []struct {
		want  string
		asked millrun.Publication
		env   []string
	}{
		{"no remote", millrun.Publication{Remote: "upstream"}, nil},
		{"no branch", millrun.Publication{Into: "release"}, nil},
		{"not a GitHub host that you have set up", millrun.Publication{}, []string{"GH_HOST=", "GH_TOKEN=" + forgetest.Token}},
		{"Bad credentials", millrun.Publication{}, []string{"GH_ENTERPRISE_TOKEN=expired"}},
	} {
		t.Run(tt.want, func(t *testing.T) {
			h := newHub(t, "Done.")
			h.reopen(append(h.Env(), tt.env...)...)
			_, err := h.Implement(t.Context(), "Greet", &millrun.ImplementOptions{Dir: h.repo, Agent: "main", PullRequest: &tt.asked})
			if calls := len(h.models["main"].Requests()); err == nil || !strings.Contains(err.Error(), tt.want) || calls > 0 {
				t.Errorf("error = %v, after %d calls to the model", err, calls)
			}
		})
	}
}
