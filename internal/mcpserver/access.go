package mcpserver

import (
	"context"
	"slices"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

func (s *server) granted(grant Grant) bool { return slices.Contains(s.Grants, grant) }

// repository returns the root of the one repository on offer. It is found on first
// use, since a client starts its servers in folders that are no repository too.
func (s *server) repository(ctx context.Context) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.root == "" {
		project, err := s.rt.Project(ctx, s.Dir)
		if err != nil {
			return "", err
		}
		s.root = project.Root
		close(s.found)
	}
	return s.root, nil
}

// visible returns a run, if it is of this repository.
func (s *server) visible(ctx context.Context, id string) (*millrun.Run, error) {
	root, err := s.repository(ctx)
	if err != nil {
		return nil, err
	}
	run, err := s.rt.Get(ctx, id)
	if err == nil && run.Dir != root {
		return nil, agent.Errorf(record.NotFound, "run %s is not of this repository", id).WithHint("call list to see those that are")
	}
	return run, err
}

// directable returns a run, if the caller may set it going or put words to its agents.
func (s *server) directable(ctx context.Context, id string) (*millrun.Run, error) {
	run, err := s.visible(ctx, id)
	if err != nil {
		return nil, err
	}
	if why := s.reserved(run); why != "" {
		return nil, agent.Errorf(record.NotAllowed, "only the user may direct run %s, since it %s", id, why).WithHint("ask them to see: millrun status %s", id)
	}
	return run, nil
}

// reserved says how a run reaches further than one that the caller could start,
// if it does. Directing such a run would borrow the authority that the user gave it.
func (s *server) reserved(run *millrun.Run) string {
	settings := run.Settings
	switch {
	case run.Kind == record.KindRun || settings.Hosted:
		return "works in place"
	case settings.Permission == millrun.Full:
		return "has full permission"
	case len(settings.Repositories) > 1:
		return "changes other repositories too"
	case (settings.Publication != nil || len(run.PullRequests) > 0) && !s.granted(GrantPullRequest):
		return "pushes to a pull request"
	case beingDelivered(run) && !s.granted(GrantMerge) && !s.granted(GrantPullRequest):
		return "is being delivered"
	}
	return ""
}

func beingDelivered(run *millrun.Run) bool {
	return run.Commit != "" && run.Status != millrun.Succeeded
}

// errBeingDelivered refuses new work that would ride on a delivery asked for earlier,
// perhaps by the user.
func errBeingDelivered(run *millrun.Run) error {
	return agent.Errorf(record.NotAllowed, "run %s is being delivered, so its change cannot be altered", run.ID).WithHint("call watch, and ask again once it has succeeded")
}
