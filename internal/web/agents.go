package web

import (
	"net/http"

	"github.com/millrun/millrun"
)

func (s *site) agents(w http.ResponseWriter, r *http.Request) error {
	agents, err := s.rt.Detect(r.Context(), nil)
	if err != nil {
		return err
	}
	return show(w, r, agentsView(agents))
}

func (s *site) probeAgents(w http.ResponseWriter, r *http.Request) error {
	if _, err := s.rt.Detect(r.Context(), &millrun.DetectOptions{Refresh: true}); err != nil {
		return err
	}
	return proceed(w, r, "/agents")
}

func missing(info millrun.AgentInfo) bool {
	return info.Problem != nil && info.Problem.Class == millrun.NotInstalled
}
