package server

import (
	"context"
	"net/http"
	"path"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/millrun/millrun"
)

const (
	apiPrefix    = "/api/v1"
	schemaPrefix = "#/components/schemas/"
	// callPatience bounds a call into the library. The longest, a cancel, takes a minute.
	callPatience = 2 * time.Minute
)

// adoptErrors is huma's way to have it answer with our errors, and describe them.
var adoptErrors = sync.OnceFunc(func() { huma.NewError = requestFailure })

func (s *Server) registerAPI(mux *http.ServeMux) *huma.OpenAPI {
	adoptErrors()
	document := &huma.OpenAPI{
		Info:     &huma.Info{Title: "millrun", Version: millrun.Version()},
		Servers:  []*huma.Server{{URL: apiPrefix}},
		Security: []map[string][]string{{"token": {}}},
		Components: &huma.Components{
			Schemas:         huma.NewMapRegistry(schemaPrefix, schemaName),
			SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}},
		},
	}
	api := humago.NewWithPrefix(mux, apiPrefix, huma.Config{OpenAPI: document, Formats: huma.DefaultFormats, RejectUnknownQueryParameters: true})

	route(api, "start-run", "POST /runs", http.StatusAccepted, "Queue a run", s.start)
	route(api, "list-runs", "GET /runs", http.StatusOK, "List runs, newest first", s.list)
	route(api, "get-run", "GET /runs/{id}", http.StatusOK, "Get a run", s.get)
	route(api, "get-diff", "GET /runs/{id}/diff", http.StatusOK, "List the files that a run has changed", s.diff)
	route(api, "get-patch", "GET /runs/{id}/patch", http.StatusOK, "Get a run's change as a unified diff", s.patch)
	route(api, "get-report", "GET /runs/{id}/report", http.StatusOK, "Describe a run in Markdown", s.report)
	route(api, "watch-run", "GET /runs/{id}/events", http.StatusOK, "Follow a run's events until it ends or waits", s.events)
	route(api, "resume-run", "POST /runs/{id}/resume", http.StatusAccepted, "Answer, approve, recover or retry a run", s.resume)
	route(api, "cancel-run", "POST /runs/{id}/cancel", http.StatusOK, "Stop a run, keeping its edits", s.cancel)
	route(api, "pause-run", "POST /runs/{id}/pause", http.StatusAccepted, "Have a run wait after its current step", s.pause)
	route(api, "steer-run", "POST /runs/{id}/steer", http.StatusAccepted, "Add guidance to a run", s.steer)
	route(api, "deliver-run", "POST /runs/{id}/deliver", http.StatusAccepted, "Queue a merge or a pull request", s.deliver)
	route(api, "list-agents", "GET /agents", http.StatusOK, "Describe the agents", s.agents)
	route(api, "list-workers", "GET /workers", http.StatusOK, "List a cluster's workers", s.workers)
	route(api, "get-project", "GET /project", http.StatusOK, "Detect a repository's checks and set-up", s.project)
	route(api, "get-config", "GET /project/config", http.StatusOK, "Read a repository's millrun.toml", s.config)
	route(api, "put-config", "PUT /project/config", http.StatusOK, "Validate and save a repository's millrun.toml", s.saveConfig)
	return document
}

func route[In, Out any](api huma.API, id, pattern string, status int, summary string, handle func(context.Context, *In) (*Out, error)) {
	method, path, _ := strings.Cut(pattern, " ")
	operation := huma.Operation{
		OperationID: id, Method: method, Path: path, Summary: summary, DefaultStatus: status,
		MaxBodyBytes: 2 << 20, BodyReadTimeout: time.Minute,
	}
	if id == "start-run" {
		operation.MaxBodyBytes = maxBody
	}
	huma.Register(api, operation, func(ctx context.Context, in *In) (*Out, error) {
		ctx, cancel := context.WithTimeout(ctx, callPatience)
		defer cancel()
		out, err := handle(ctx, in)
		if err != nil {
			return nil, failureOf(err)
		}
		return out, nil
	})
}

// schemaName tells agent.Event from record.Event, and so on.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name := huma.DefaultSchemaNamer(t, hint)
	if path.Base(t.PkgPath()) == "agent" && name != "Error" && name != "Usage" {
		return "Agent" + name
	}
	return name
}

// reply is a response that is only a JSON body.
type reply[T any] struct{ Body T }

func answer[T any](body T, err error) (*reply[T], error) { return &reply[T]{body}, err }

// resolve takes a request's path from the default repository.
func (s *Server) resolve(dir string) string {
	if filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(s.options.Dir, dir)
}
