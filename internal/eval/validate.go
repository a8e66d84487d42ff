package eval

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/record"
)

// Validation says whether a suite's checks can tell right from wrong.
type Validation struct {
	OK     bool    `json:"ok"`
	Proofs []Proof `json:"proofs"`
}

// Proof is a ticket's checks, tried on a tree that is known to be right or wrong.
type Proof struct {
	Ticket string `json:"ticket"`
	// On is "base", "solution", or "wrong " and a folder.
	On string `json:"on"`
	// Problem is empty if the checks did as they should.
	Problem string   `json:"problem,omitempty"`
	Verdict *Verdict `json:"verdict"`
}

// Validate tries each ticket's checks on its base, its solution and its wrong
// solutions. It calls no agent. A check that misjudges is not an error: see [Validation.OK].
func Validate(ctx context.Context, suite *Suite, opts *Options) (_ *Validation, err error) {
	parent, err := opts.parent(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(parent, ".validate-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	l, err := newLab(ctx, suite, dir, opts.Env)
	if err != nil {
		return nil, err
	}
	return l.validate(ctx, suite, opts.OnProof)
}

func newLab(ctx context.Context, suite *Suite, dir string, env []string) (*lab, error) {
	user, err := config.LoadUser(env)
	if err != nil {
		return nil, err
	}
	if err := suite.gather(ctx, env); err != nil {
		return nil, err
	}
	l := &lab{dir: dir, env: env, user: user, protected: []string{config.Home(env), dir, suite.source.dir}}
	for _, t := range suite.tickets {
		if t.gitDir != "" && !slices.Contains(l.protected, t.gitDir) {
			l.protected = append(l.protected, t.gitDir, suite.source.resolve(t.Repository))
		}
	}
	return l, nil
}

func (l *lab) validate(ctx context.Context, suite *Suite, onProof func(Proof)) (*Validation, error) {
	type example struct {
		on    string
		edits overlay
		fault func(*Verdict) string
	}
	v := &Validation{OK: true}
	for _, t := range suite.tickets {
		examples := []example{{"base", nil, faultOnBase}}
		if t.solution != nil {
			examples = append(examples, example{"solution", t.solution, faultOnSolution})
		}
		for i, edits := range t.wrong {
			examples = append(examples, example{"wrong " + t.Wrong[i], edits, faultOnWrong})
		}
		for _, e := range examples {
			verdict, err := l.judge(ctx, t, candidate{edits: e.edits})
			if err != nil {
				return nil, err
			}
			proof := Proof{Ticket: t.name, On: e.on, Problem: e.fault(verdict), Verdict: verdict}
			if verdict.Unjudged {
				proof.Problem = "the checks cannot run: " + verdict.explain()
			}
			v.OK, v.Proofs = v.OK && proof.Problem == "", append(v.Proofs, proof)
			if onProof != nil {
				onProof(proof)
			}
		}
	}
	return v, nil
}

func faultOnBase(v *Verdict) string {
	switch {
	case v.regresses():
		return "a regression check fails already: " + v.explain()
	case v.solves():
		return "the hidden checks pass with no change at all"
	}
	return ""
}

func faultOnSolution(v *Verdict) string {
	if !v.right() {
		return "the solution is not accepted: " + v.explain()
	}
	return ""
}

func faultOnWrong(v *Verdict) string {
	if v.right() {
		return "a wrong solution is accepted"
	}
	return ""
}

// explain describes the first failure, of which there must be one.
func (v *Verdict) explain() string {
	failed := cmp.Or(failure(v.Regression), failure(v.Accept))
	return strings.TrimSpace(failed.String() + "\n" + failed.Excerpt)
}

// refusal names the first ticket that cannot judge a change, if there is one.
func (v *Validation) refusal(src *source) error {
	for _, proof := range v.Proofs {
		if proof.Problem != "" {
			return agent.Errorf(record.InvalidConfig, "%s:%d: ticket %s, on %s: %s", src.path, src.Line("tickets."+proof.Ticket), proof.Ticket, proof.On, proof.Problem).
				WithHint("no agent was called; to see every such problem, add --validate")
		}
	}
	return nil
}
