package step

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/forge"
	"github.com/millrun/millrun/internal/pause"
	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// Outlet is where one repository's pull request goes.
type Outlet struct {
	remote *workspace.Remote
	client *forge.Client
	into   string
}

// FindOutlet refuses a publication that has no remote, token or target. It sends nothing.
func FindOutlet(ctx context.Context, repo *workspace.Repo, part *flow.State, asked *record.Publication, env []string) (o *Outlet, err error) {
	o = &Outlet{}
	if o.remote, err = repo.Remote(ctx, asked.Remote); err != nil {
		return nil, err
	}
	if o.client, err = forge.Connect(ctx, o.remote.URLs, env); err != nil {
		return nil, err
	}
	o.remote.Offer(o.client.Site(), o.client.Token)
	o.into, err = Target(part, asked.Into)
	return o, err
}

// Probe shows that the token and the remote work, and that the target is there.
func (o *Outlet) Probe(ctx context.Context) error {
	tips, err := o.look(ctx)
	if err != nil {
		return err
	}
	return o.requireTarget(tips)
}

// look returns where the target and some other branches are on the remote.
func (o *Outlet) look(ctx context.Context, branches ...string) (map[string]string, error) {
	if err := o.client.Locate(ctx); err != nil {
		return nil, err
	}
	return o.remote.Tips(ctx, append([]string{o.into}, branches...)...)
}

func (o *Outlet) requireTarget(tips map[string]string) error {
	if tips[o.into] == "" {
		return agent.Errorf(record.InvalidInput, "%s has no branch called %q for a pull request to go into", o.remote.Name, o.into).WithHint("push it, or name another with --into")
	}
	return nil
}

// publish gives each changed repository exactly one pull request that holds the run's commit.
func (w *work) publish(ctx context.Context) error {
	if err := w.noticeMovedBranch(ctx); err != nil {
		return err
	}
	var publications []*publication
	for _, part := range w.parts() {
		if part != w && part.State.Tree == part.State.Base.Tree {
			continue
		}
		outlet, err := FindOutlet(ctx, part.Repo, part.State, w.State.Progress.Order.Publication, w.Roster.Env)
		if err != nil {
			return err
		}
		publications = append(publications, &publication{work: part, Outlet: outlet, tell: func(message string) { w.notice(part.labelled(message)) }})
	}
	for _, p := range publications {
		pull, err := p.persist(ctx)
		if err != nil {
			return err
		}
		w.outcome.Summary = strings.TrimSpace(w.outcome.Summary + " " + pull.URL)
		w.outcome.PullRequests = append(w.outcome.PullRequests, record.PullRequest{
			Repository: p.State.PartID, URL: pull.URL, Number: pull.Number, State: pull.State, Remote: p.remote.Name, Branch: pull.Branch, Commit: p.State.Commit,
		})
	}
	return nil
}

// publication is one repository's part in publishing.
type publication struct {
	*work
	*Outlet

	tell func(notice string)
}

// persist tries again after an outage. Each try begins by looking, so a request
// whose reply was lost is not made twice.
func (p *publication) persist(ctx context.Context) (forge.Pull, error) {
	for try := 0; ; try++ {
		pull, err := p.converge(ctx)
		if !errors.Is(err, record.ForgeUnavailable) || try == len(p.Backoff) || !agent.AsError(err, record.GitFailed).ResetAt.IsZero() {
			return pull, err
		}
		if err := pause.For(ctx, p.Backoff[try]); err != nil {
			return pull, err
		}
	}
}

// converge does whatever is missing between the remote as it is and the pull request that is wanted.
func (p *publication) converge(ctx context.Context) (forge.Pull, error) {
	s := p.State
	// The second name is for when someone else has the first.
	names := []string{s.Branch, s.Branch + "-" + s.TraceID[:8]}
	var known record.PullRequest
	for _, earlier := range s.PullRequests {
		if earlier.Repository == s.PartID && earlier.Remote == p.remote.Name {
			known, names = earlier, []string{earlier.Branch}
		}
	}
	tips, err := p.look(ctx, names...)
	if err != nil {
		return forge.Pull{}, err
	}
	for _, name := range names {
		pulls, err := p.client.Pulls(ctx, name)
		if err != nil {
			return forge.Pull{}, err
		}
		// A branch's name may have been used before, by another run.
		if at := slices.IndexFunc(pulls, func(pull forge.Pull) bool {
			return pull.Number == known.Number || strings.Contains(pull.Body, runMark(s)) || p.owns(ctx, pull.Commit)
		}); at >= 0 {
			return pulls[at], p.update(ctx, pulls[at], known.Commit)
		}
	}
	if known.Number != 0 {
		return forge.Pull{}, agent.Errorf(record.ForgeRefused, "%s is no longer among the pull requests of %s, and a second one was not opened", known.URL, known.Branch)
	}
	if err := p.requireTarget(tips); err != nil {
		return forge.Pull{}, err
	}
	p.warnOfUnpushed(ctx, tips[p.into])
	if tips[names[1]] != "" || tips[names[0]] != "" && !p.owns(ctx, tips[names[0]]) {
		p.tell(fmt.Sprintf("%s on %s is someone else's, so the commit is on %s", names[0], p.remote.Name, names[1]))
		return p.open(ctx, names[1])
	}
	return p.open(ctx, names[0])
}

// owns reports whether a commit is the run's, or an earlier revision of it.
func (w *work) owns(ctx context.Context, commit string) bool {
	s := w.State
	return commit == s.Commit || w.Repo.Descends(ctx, s.Commit, commit) && !w.Repo.Descends(ctx, s.Base.Commit, commit)
}

// warnOfUnpushed says if the pull request will carry commits that the target, now at tip, lacks.
func (p *publication) warnOfUnpushed(ctx context.Context, tip string) {
	base := p.State.Base.Commit
	seen, err := p.Repo.Resolve(ctx, tip)
	if err != nil { // It has not been fetched.
		seen, err = p.Repo.Resolve(ctx, "refs/remotes/"+p.remote.Name+"/"+p.into)
	}
	if err == nil && !p.Repo.Descends(ctx, seen.Commit, base) {
		p.tell(fmt.Sprintf("the run's base, %.12s, is not on %s/%s, so the pull request also holds commits that are not the run's", base, p.remote.Name, p.into))
	}
}

func (p *publication) open(ctx context.Context, branch string) (forge.Pull, error) {
	s := p.State
	if err := p.remote.Push(ctx, s.Commit, branch); err != nil {
		return forge.Pull{}, err
	}
	return p.client.Open(ctx, forge.Proposal{Title: p.title(), Body: p.body(), Branch: branch, Into: p.into, Draft: s.Progress.Order.Publication.Draft})
}

// update brings a pull request up to the run's commit, unless it has had that
// already: what people have done to it since is theirs.
func (p *publication) update(ctx context.Context, pull forge.Pull, published string) error {
	s := p.State
	described := strings.Contains(pull.Body, commitMark(s))
	pushed := described || published == s.Commit || pull.Commit == s.Commit
	switch {
	case pull.State == "open":
	case pushed:
		p.tell(fmt.Sprintf("%s has been %s, and no other was opened", pull.URL, pull.State))
		return nil
	default:
		return agent.Errorf(record.ForgeRefused, "%s has been %s, so the revision was not pushed", pull.URL, pull.State).
			WithHint("reopen it and deliver again, or start a new run for further work")
	}
	if !pushed {
		if err := p.remote.Push(ctx, s.Commit, pull.Branch); err != nil {
			return err
		}
	}
	if described || !strings.Contains(pull.Body, runMark(s)) {
		return nil
	}
	return p.client.Describe(ctx, pull.Number, p.body())
}
