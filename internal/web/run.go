package web

import (
	"fmt"
	"net/http"
	"time"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/record"
)

// about makes a handler of one that needs the run named in the address.
func (s *site) about(handle func(http.ResponseWriter, *http.Request, *millrun.Run) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		run, err := s.rt.Get(r.Context(), r.PathValue("id"))
		if err != nil {
			return err
		}
		return handle(w, r, run)
	}
}

func (s *site) overview(w http.ResponseWriter, r *http.Request, run *millrun.Run) error {
	doing := map[string]string{}
	if run.Status == record.Running {
		// The rest of the page is worth showing without it; the log's own page reports damage.
		roles, _ := s.digests.read(r.Context(), s.rt, run.ID)
		for _, role := range roles {
			doing[role.Step] = role.Latest[len(role.Latest)-1].String()
		}
	}
	return show(w, r, overviewView(run, timelineOf(run, time.Now()), doing))
}

func plan(w http.ResponseWriter, r *http.Request, run *millrun.Run) error {
	return show(w, r, planView(run))
}

func checks(w http.ResponseWriter, r *http.Request, run *millrun.Run) error {
	return show(w, r, checksView(run))
}

func short(object string) string { return fmt.Sprintf("%.12s", object) }

// stepOf is zero for a step that has not begun.
func stepOf(run *millrun.Run, id string) record.Step {
	for _, step := range run.Steps {
		if step.ID == id {
			return step
		}
	}
	return record.Step{}
}

// statusIn corrects for a process that died before it could record its own end.
func statusIn(run *millrun.Run, status record.StepStatus) record.StepStatus {
	if status == record.StepRunning && run.Status != record.Running {
		return record.StepInterrupted
	}
	return status
}
