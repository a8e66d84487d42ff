package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/text"
	"github.com/millrun/millrun/record"
)

// The server's own refusals.
const (
	unauthorized agent.Code = "UNAUTHORIZED"
	forbidden    agent.Code = "FORBIDDEN"
	noRoute      agent.Code = "ROUTE_NOT_FOUND"
	tooLarge     agent.Code = "BODY_TOO_LARGE"
	notJSON      agent.Code = "BODY_NOT_JSON"
	keyReused    agent.Code = "IDEMPOTENCY_KEY_REUSED"
	unavailable  agent.Code = "SERVER_UNAVAILABLE"
)

// failure is the body of every error: the same as the command prints with --json.
type failure struct {
	Cause  *agent.Error `json:"error" nullable:"false"`
	status int
}

func (f *failure) Error() string  { return f.Cause.Error() }
func (f *failure) GetStatus() int { return f.status }

func failureOf(err error) *failure {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		err = agent.Errorf(unavailable, "the request took too long, or the server is stopping").WithHint("try again")
	}
	cause := agent.AsError(err, record.IOFailed)
	return &failure{cause, statusOf(cause.Code)}
}

func statusOf(code agent.Code) int {
	switch code {
	case record.InvalidInput, record.InvalidConfig, record.AnswerRequired, record.TaskGraphInvalid, agent.Unavailable, agent.Unsupported, agent.AuthMissing:
		return http.StatusBadRequest
	case unauthorized:
		return http.StatusUnauthorized
	case forbidden:
		return http.StatusForbidden
	case record.NotFound, noRoute:
		return http.StatusNotFound
	case record.Busy, record.Incompatible, record.CheckoutInTheWay, record.TargetMoved, millrun.ErrConfigChanged, keyReused:
		return http.StatusConflict
	case tooLarge:
		return http.StatusRequestEntityTooLarge
	case notJSON:
		return http.StatusUnsupportedMediaType
	case record.ForgeRefused, record.ForgeUnavailable, record.ForgeRateLimited:
		return http.StatusBadGateway
	case record.StoreFailed, unavailable:
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

// requestFailure puts what huma finds wrong with a request in millrun's terms.
func requestFailure(status int, message string, causes ...error) huma.StatusError {
	var details []string
	for _, cause := range causes[:min(len(causes), 5)] {
		// A detail's own text would repeat the whole value.
		if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
			details = append(details, detail.Location+": "+detail.Message)
		} else if cause != nil {
			details = append(details, cause.Error())
		}
	}
	if details != nil {
		message = text.Cut(strings.Join(details, "; "), 2000)
	}
	switch {
	case status == http.StatusRequestEntityTooLarge:
		return failureOf(agent.Errorf(tooLarge, "%s", message))
	case status >= http.StatusInternalServerError:
		return failureOf(errors.New(message))
	}
	return failureOf(agent.Errorf(record.InvalidInput, "%s", message).WithHint(seeDocument))
}

const seeDocument = "see " + apiPrefix + "/openapi.json"

// explainMisses answers in JSON where the mux would in plain text.
func explainMisses(mux *http.ServeMux) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, pattern := mux.Handler(r); pattern == "" {
			refuse(w, agent.Errorf(noRoute, "the API has no %s %s", r.Method, text.Cut(r.URL.EscapedPath(), 200)).WithHint(seeDocument))
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func refuse(w http.ResponseWriter, err error) {
	failure := failureOf(err)
	writeJSON(w, failure.status, failure)
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // Only a client that has gone fails it.
}

func invalidf(format string, args ...any) *agent.Error {
	return agent.Errorf(record.InvalidInput, format, args...)
}
