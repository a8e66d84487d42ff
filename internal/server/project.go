package server

import (
	"context"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/record"
)

type agentsRequest struct {
	Names   []string `query:"name,explode" doc:"The agents to look at; all by default."`
	Refresh bool     `query:"refresh" doc:"Probe afresh."`
}

type agentList struct {
	Agents []millrun.AgentInfo `json:"agents"`
}

func (s *Server) agents(ctx context.Context, in *agentsRequest) (*reply[agentList], error) {
	agents, err := s.rt.Detect(ctx, &millrun.DetectOptions{Agents: in.Names, Refresh: in.Refresh})
	return answer(agentList{agents}, err)
}

type workerList struct {
	Workers []record.Worker `json:"workers" nullable:"false"`
}

func (s *Server) workers(ctx context.Context, _ *struct{}) (*reply[workerList], error) {
	workers, err := s.rt.Workers(ctx)
	return answer(workerList{append([]record.Worker{}, workers...)}, err)
}

// InProject is exported so that huma reads it where it is embedded.
type InProject struct {
	Dir string `query:"dir" doc:"Any folder of the repository; the server's by default."`
}

func (s *Server) project(ctx context.Context, in *InProject) (*reply[*millrun.Project], error) {
	return answer(s.rt.Project(ctx, s.resolve(in.Dir)))
}

func (s *Server) config(ctx context.Context, in *InProject) (*reply[*millrun.ProjectConfig], error) {
	return answer(s.rt.ProjectConfig(ctx, s.resolve(in.Dir)))
}

type saveRequest struct {
	InProject

	Body millrun.ConfigChange
}

func (s *Server) saveConfig(ctx context.Context, in *saveRequest) (*reply[*millrun.ProjectConfig], error) {
	return answer(s.rt.SaveProjectConfig(ctx, s.resolve(in.Dir), in.Body))
}
