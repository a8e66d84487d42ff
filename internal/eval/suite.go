// Package eval compares configurations of agents on tickets with hidden
// acceptance checks: in pairs, under a spending cap, and resumably.
package eval

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/config"
	"github.com/millrun/millrun/record"
)

// Limits on a suite.
const (
	maxSuiteBytes     = 4 << 20
	maxFolderBytes    = 256 << 20
	maxFolderFiles    = 20_000
	maxTickets        = 500
	maxConfigurations = 8
	maxRepeats        = 20
	maxTrials         = 5000
	maxName           = 48
)

// Suite is what to compare, and on which tickets.
type Suite struct {
	// Name is the default name of its evaluation.
	Name    string
	Repeats int
	// Cap is for the whole evaluation.
	Cap Spend

	// share is each trial's. Where it is zero, the cap is divided evenly.
	share          Spend
	tickets        []*ticket
	configurations []*configuration
	source         *source
}

type suiteFile struct {
	Repeats *int `toml:"repeats"`
	Budget  struct {
		spendTable
		Trial spendTable `toml:"trial"`
	} `toml:"budget"`
	Tickets        map[string]*ticket        `toml:"tickets"`
	Configurations map[string]*configuration `toml:"configurations"`
}

type spendTable struct {
	CostUSD float64 `toml:"cost_usd"`
	Tokens  int64   `toml:"tokens"`
	Time    string  `toml:"time"`
}

// ticket is a [tickets.NAME] table, with the files that it names.
type ticket struct {
	Text           string   `toml:"text"`
	Repository     string   `toml:"repository"`
	Base           string   `toml:"base"`
	Files          string   `toml:"files"`
	Setup          []string `toml:"setup"`
	Checks         []string `toml:"checks"`
	Hidden         string   `toml:"hidden"`
	HiddenPaths    []string `toml:"hidden_paths"`
	Accept         []string `toml:"accept"`
	Regression     []string `toml:"regression"`
	Restore        []string `toml:"restore"`
	CheckTimeout   string   `toml:"check_timeout"`
	Solution       string   `toml:"solution"`
	SolutionCommit string   `toml:"solution_commit"`
	Wrong          []string `toml:"wrong"`

	name         string
	checkTimeout time.Duration
	// gitDir and commit are where the base is, unless it is built from start.
	gitDir, commit          string
	start, hidden, solution overlay
	wrong                   []overlay
}

// configuration is a [configurations.NAME] table.
type configuration struct {
	Agent         string                 `toml:"agent"`
	Model         string                 `toml:"model"`
	Effort        string                 `toml:"effort"`
	Bare          bool                   `toml:"bare"`
	LowConfidence string                 `toml:"low_confidence"`
	Roles         map[string]config.Role `toml:"roles"`
	Limits        config.Limits          `toml:"limits"`

	name string
}

// AddWorkflow adds the whole workflow, with cast, which is AGENT or AGENT:MODEL, in every role.
func (s *Suite) AddWorkflow(cast string) error { return s.add(cast, &configuration{name: cast}) }

// AddBare adds one bare turn by cast, which is AGENT or AGENT:MODEL.
func (s *Suite) AddBare(cast string) error {
	return s.add(cast, &configuration{name: cast + " (bare)", Bare: true})
}

func (s *Suite) add(cast string, c *configuration) error {
	if c.Agent, c.Model, _ = strings.Cut(cast, ":"); c.Agent == "" {
		return agent.Errorf(record.InvalidInput, "%q names no agent", cast).WithHint("write AGENT or AGENT:MODEL")
	}
	if slices.ContainsFunc(s.configurations, func(other *configuration) bool { return other.name == c.name }) {
		return agent.Errorf(record.InvalidInput, "there are two configurations called %s", c.name)
	}
	s.configurations = append(s.configurations, c)
	return nil
}

func (s *Suite) trials() int { return len(s.tickets) * len(s.configurations) * s.Repeats }

// checkRunnable refuses what is good enough to validate, but not to run.
func (s *Suite) checkRunnable() error {
	switch n := len(s.configurations); {
	case n < 2 || n > maxConfigurations:
		return agent.Errorf(record.InvalidInput, "an evaluation compares from 2 to %d configurations, and this one has %d", maxConfigurations, n).
			WithHint("name them with --workflow AGENT and --bare AGENT, or in [configurations.NAME] tables")
	case s.Repeats < 1 || s.Repeats > maxRepeats:
		return agent.Errorf(record.InvalidInput, "repeats must be from 1 to %d", maxRepeats)
	case s.trials() > maxTrials:
		return agent.Errorf(record.InvalidInput, "tickets, configurations and repeats make %d trials; the limit is %d", s.trials(), maxTrials)
	case !s.Cap.valid():
		return agent.Errorf(record.InvalidInput, "a cap must be a number above 0")
	case s.Cap == Spend{}:
		return agent.Errorf(record.InvalidInput, "an evaluation needs a spending cap").WithHint(capHint)
	}
	return nil
}

// suite checks the values of a decoded file.
func (f *suiteFile) suite(src *source) (*Suite, error) {
	s := &Suite{Repeats: *cmp.Or(f.Repeats, new(1)), source: src}
	if s.Repeats < 1 || s.Repeats > maxRepeats {
		return nil, src.errorf("repeats", "must be from 1 to %d", maxRepeats)
	}
	if len(f.Tickets) == 0 || len(f.Tickets) > maxTickets {
		return nil, src.errorf("tickets", "must have from 1 to %d [tickets.NAME] tables", maxTickets)
	}
	var capErr, shareErr error
	s.Cap, capErr = f.Budget.spend(src, "budget")
	s.share, shareErr = f.Budget.Trial.spend(src, "budget.trial")
	if err := cmp.Or(capErr, shareErr); err != nil {
		return nil, err
	}
	for _, name := range inFileOrder(src, "tickets", f.Tickets) {
		t := cmp.Or(f.Tickets[name], &ticket{})
		t.name, s.tickets = name, append(s.tickets, t)
		if err := cmp.Or(src.checkName("tickets", name), t.check(src)); err != nil {
			return nil, err
		}
	}
	for _, name := range inFileOrder(src, "configurations", f.Configurations) {
		c := cmp.Or(f.Configurations[name], &configuration{})
		c.name, s.configurations = name, append(s.configurations, c)
		if err := cmp.Or(src.checkName("configurations", name), c.check(src)); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func inFileOrder[T any](src *source, table string, entries map[string]T) []string {
	return slices.SortedFunc(maps.Keys(entries), func(a, b string) int {
		return cmp.Or(src.Line(table+"."+a)-src.Line(table+"."+b), strings.Compare(a, b))
	})
}

func (t spendTable) spend(src *source, key string) (Spend, error) {
	duration, err := src.duration(key+".time", t.Time)
	switch {
	case !(t.CostUSD >= 0) || math.IsInf(t.CostUSD, 0):
		err = src.errorf(key+".cost_usd", "must be a number above 0")
	case t.Tokens < 0:
		err = src.errorf(key+".tokens", "must be above 0")
	}
	return Spend{CostUSD: t.CostUSD, Tokens: t.Tokens, TimeMS: duration.Milliseconds()}, err
}

// rule is one demand on a table: if it is broken, why says what is wrong with key.
type rule struct {
	broken   bool
	key, why string
}

func (s *source) enforce(table string, rules []rule) error {
	for _, r := range rules {
		if r.broken {
			return s.errorf(table+"."+r.key, "%s", r.why)
		}
	}
	return nil
}

// configRule holds values to the rules that they would meet in millrun.toml.
func configRule(key string, values config.Project) rule {
	if err := values.Validate(); err != nil {
		return rule{true, key, "is wrong: " + strings.TrimPrefix(err.Error(), "checks ")}
	}
	return rule{}
}

func (t *ticket) key(field string) string { return "tickets." + t.name + "." + field }

func (t *ticket) check(src *source) (err error) {
	if t.checkTimeout, err = src.duration(t.key("check_timeout"), t.CheckTimeout); err != nil {
		return err
	}
	badPattern := func(pattern string) bool { return !doublestar.ValidatePattern(pattern) }
	return src.enforce("tickets."+t.name, []rule{
		{strings.TrimSpace(t.Text) == "", "text", "is missing: it says what the agents are to do"},
		{len(t.Text) > millrun.MaxTicket, "text", fmt.Sprintf("is longer than %d KiB", millrun.MaxTicket>>10)},
		{millrun.IsIssueURL(t.Text), "text", "is the address of an issue, whose comments may hold the answer: paste its text"},
		{(t.Repository == "") == (t.Files == ""), "repository", "or files must say what the ticket starts from: give one of the two"},
		{t.Repository != "" && t.Base == "", "base", "is missing: name the commit to start from"},
		{t.Files != "" && t.Base+t.SolutionCommit != "", "files", "has no commits: base and solution_commit go with repository"},
		{len(t.Accept) == 0, "accept", "is missing: list the hidden checks that a right change passes"},
		{t.Solution != "" && t.SolutionCommit != "", "solution", "and solution_commit are both set: give one of the two"},
		{len(t.HiddenPaths) > 0 && t.SolutionCommit == "", "hidden_paths", "takes its files from solution_commit, which is not set"},
		{slices.ContainsFunc(t.HiddenPaths, badPattern), "hidden_paths", "has a pattern that is not valid"},
		{slices.ContainsFunc(t.Restore, badPattern), "restore", "has a pattern that is not valid"},
		configRule("accept", config.Project{Checks: t.Accept}),
		configRule("regression", config.Project{Checks: t.Regression}),
		configRule("checks", config.Project{Checks: t.Checks}),
		configRule("setup", config.Project{Checks: t.Setup}),
	})
}

func (c *configuration) check(src *source) error {
	rules := []rule{
		{c.Agent == "", "agent", "is missing: it performs every role that names no other"},
		{c.Bare && (len(c.Roles) > 0 || c.LowConfidence != "" || c.Limits.Attempts != 0), "bare", "is one turn: it has no roles, attempts or low_confidence"},
		configRule("limits", config.Project{Limits: c.Limits}),
		configRule("low_confidence", config.Project{Gates: config.Gates{LowConfidence: c.LowConfidence}}),
	}
	for _, name := range slices.Sorted(maps.Keys(c.Roles)) {
		rules = append(rules,
			rule{!slices.Contains(workflowRoles(), name), "roles." + name, "is not a role; the roles are: " + strings.Join(workflowRoles(), ", ")},
			rule{c.Roles[name].Fallback != nil, "roles." + name + ".fallback", "would credit this configuration with another agent's work"})
	}
	return src.enforce("configurations."+c.name, rules)
}

func workflowRoles() []string { return []string{"architect", "developer", "reviewer"} }
