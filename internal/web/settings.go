package web

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

func roleNames() []string { return []string{"architect", "developer", "reviewer", "planner"} }

type settings struct {
	Dir   string
	Saved bool
	// Problem is why there is no Config.
	Problem  *agent.Error
	Config   *millrun.ProjectConfig
	Detected *millrun.Project
}

func (s *site) settings(w http.ResponseWriter, r *http.Request) error {
	page := &settings{Dir: cmp.Or(r.FormValue("dir"), s.dir)}
	config, err := s.rt.ProjectConfig(r.Context(), page.Dir)
	if err == nil {
		page.Config, page.Saved = config, r.FormValue("saved") == config.Version
		page.Detected, err = s.rt.Project(r.Context(), page.Dir)
	}
	page.Problem = agent.AsError(err, record.InvalidInput)
	return show(w, r, settingsView(page))
}

func (s *site) saveSettings(w http.ResponseWriter, r *http.Request) error {
	f, err := readForm(r)
	if err != nil {
		return err
	}
	dir, change := cmp.Or(f.raw("dir"), s.dir), millrun.ConfigChange{Version: f.text("version")}
	if r.PostForm.Has("toml") {
		change.Text = new(f.raw("toml"))
	} else {
		config, err := s.rt.ProjectConfig(r.Context(), dir)
		if err != nil {
			return err
		}
		change.Settings = f.settings(config.Settings)
	}
	if f.err != nil {
		return f.err
	}
	saved, err := s.rt.SaveProjectConfig(r.Context(), dir, change)
	if err != nil {
		return err
	}
	return proceed(w, r, "/settings?"+url.Values{"dir": {dir}, "saved": {saved.Version}}.Encode())
}

// settings lays the form over the old settings. What it has no field for stays as it is.
func (f *form) settings(s millrun.ProjectSettings) *millrun.ProjectSettings {
	s.Agent, s.Checks, s.Setup = f.text("agent"), f.commands("checks", s.Checks), f.commands("setup", s.Setup)
	for _, name := range roleNames() {
		role := s.Roles[name]
		role.Agent, role.Model, role.Effort = f.text(name+"_agent"), f.text(name+"_model"), f.text(name+"_effort")
		role.StrongerModel, role.Fallback = f.text(name+"_stronger"), orNone(f.list(name+"_fallback", ","), role.Fallback)
		s.Roles[name] = role
	}
	limits := f.limits()
	s.Limits = millrun.ProjectLimits{
		Attempts: limits.Attempts, Turns: limits.Turns, Tokens: limits.Tokens, CostUSD: limits.CostUSD,
		Timeout: millrun.DurationText(f.text("timeout")), Idle: millrun.DurationText(f.text("idle")), CheckTimeout: millrun.DurationText(f.text("check_timeout")),
	}
	s.Review = millrun.ProjectReview{MinScore: f.whole("overall_score"), MinSecurity: f.whole("security_score"), MinAspect: f.whole("other_scores")}
	s.Gates.ApproveBefore = orNone(f.all("gate"), s.Gates.ApproveBefore)
	return &s
}

// none reports whether a list is set, and empty: that overrides what an unset one leaves in force.
func none(list []string) bool { return list != nil && len(list) == 0 }

// orNone keeps a list that was set to none, which an empty field cannot tell from an unset one.
func orNone(entered, old []string) []string {
	if entered == nil && none(old) {
		return old
	}
	return entered
}

// commands reads the fields of commandFields.
func (f *form) commands(name string, old []string) []string {
	entered := f.list(name, "\n")
	switch {
	case slices.Contains(f.all("none"), name):
		if entered != nil {
			f.refuse("%s: either list commands or tick “Run none”", name)
		}
		return []string{}
	case entered != nil && f.raw(name) == strings.Join(old, "\n"):
		return old // A command of several lines stays one command.
	}
	return entered
}
