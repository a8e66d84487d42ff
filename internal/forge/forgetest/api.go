package forgetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/go-github/v94/github"
)

// Pull is a pull request. Its JSON is that of the request that opens it.
type Pull struct {
	Title, Body, Head, Base string
	Draft, Closed           bool
	// Commit is the head's when it was last seen open.
	Commit string
}

// Issue is an issue.
type Issue struct {
	Title, Body string
	Comments    []string
}

func (s *Server) routes() *http.ServeMux {
	mux := http.NewServeMux()
	for route, serve := range map[string]http.HandlerFunc{
		"GET ": func(w http.ResponseWriter, _ *http.Request) {
			reply(w, http.StatusOK, github.Repository{Name: new("app"), Owner: &github.User{Login: new("acme")}})
		},
		"GET /pulls": s.listPulls, "POST /pulls": s.openPull, "PATCH /pulls/{number}": s.editPull,
		"GET /issues/{number}": s.getIssue, "GET /issues/{number}/comments": s.listComments,
	} {
		mux.HandleFunc(strings.Replace(route, " ", " /api/v3/repos/acme/app", 1), func(w http.ResponseWriter, r *http.Request) {
			switch faults := s.faults[route]; {
			case r.Header.Get("Authorization") != "Bearer "+Token:
				refuse(w, http.StatusUnauthorized, "Bad credentials")
			case len(faults) > 0:
				s.faults[route] = faults[1:]
				faults[0](w, func(w http.ResponseWriter) { serve(w, r) })
			default:
				serve(w, r)
			}
		})
	}
	return mux
}

func reply[T any](w http.ResponseWriter, status int, document T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(document) // The client may have been killed.
}

func refuse(w http.ResponseWriter, status int, message string, errors ...github.Error) {
	reply(w, status, github.ErrorResponse{Message: message, Errors: errors})
}

func invalid(w http.ResponseWriter, why string) {
	refuse(w, http.StatusUnprocessableEntity, "Validation Failed", github.Error{Resource: "PullRequest", Code: "custom", Message: why})
}

func replyPage[T any](w http.ResponseWriter, r *http.Request, all []T) {
	query := r.URL.Query()
	page, _ := strconv.Atoi(cmp.Or(query.Get("page"), "1"))
	size, _ := strconv.Atoi(cmp.Or(query.Get("per_page"), "30"))
	size = min(size, 100)
	if page*size < len(all) {
		query.Set("page", strconv.Itoa(page+1))
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, r.Host, r.URL.Path, query.Encode()))
	}
	reply(w, http.StatusOK, append([]T{}, all[min((page-1)*size, len(all)):min(page*size, len(all))]...))
}

// tip returns where a branch that was pushed to the server is, or "".
func (s *Server) tip(branch string) string {
	commit, _ := os.ReadFile(filepath.Join(s.Bare, "refs", "heads", branch))
	return strings.TrimSpace(string(commit))
}

func (s *Server) document(index int) *github.PullRequest {
	pull, state := &s.pulls[index], "closed"
	if !pull.Closed {
		state, pull.Commit = "open", s.tip(pull.Head)
	}
	return &github.PullRequest{
		Number: new(index + 1), State: &state, Title: &pull.Title, Body: &pull.Body, Draft: &pull.Draft,
		HTMLURL: new(fmt.Sprintf("%s/acme/app/pull/%d", s.URL, index+1)), Head: &github.PullRequestBranch{Ref: &pull.Head, SHA: &pull.Commit},
	}
}

func (s *Server) listPulls(w http.ResponseWriter, r *http.Request) {
	state, head := cmp.Or(r.FormValue("state"), "open"), r.FormValue("head")
	var found []*github.PullRequest
	for i, pull := range slices.Backward(s.pulls) {
		if document := s.document(i); (state == "all" || state == *document.State) && (head == "" || head == "acme:"+pull.Head) {
			found = append(found, document)
		}
	}
	replyPage(w, r, found)
}

func (s *Server) openPull(w http.ResponseWriter, r *http.Request) {
	var pull Pull
	switch err := json.NewDecoder(r.Body).Decode(&pull); {
	case err != nil || pull.Title == "" || pull.Base == "" || s.tip(pull.Head) == "":
		invalid(w, "title, head or base is invalid")
	case utf8.RuneCountInString(pull.Body) > 65536 || utf8.RuneCountInString(pull.Title) > 256:
		invalid(w, "body or title is too long")
	case slices.ContainsFunc(s.pulls, func(other Pull) bool { return !other.Closed && other.Head == pull.Head && other.Base == pull.Base }):
		invalid(w, "A pull request already exists for acme:"+pull.Head+".")
	default:
		s.pulls = append(s.pulls, pull)
		reply(w, http.StatusCreated, s.document(len(s.pulls)-1))
	}
}

func (s *Server) editPull(w http.ResponseWriter, r *http.Request) {
	number, _ := strconv.Atoi(r.PathValue("number"))
	if number < 1 || number > len(s.pulls) || json.NewDecoder(r.Body).Decode(&s.pulls[number-1]) != nil {
		refuse(w, http.StatusNotFound, "Not Found")
		return
	}
	reply(w, http.StatusOK, s.document(number-1))
}

func (s *Server) getIssue(w http.ResponseWriter, r *http.Request) {
	issue, ok := s.issues[r.PathValue("number")]
	if !ok {
		refuse(w, http.StatusNotFound, "Not Found")
		return
	}
	reply(w, http.StatusOK, github.Issue{Title: &issue.Title, Body: &issue.Body, Comments: new(len(issue.Comments))})
}

func (s *Server) listComments(w http.ResponseWriter, r *http.Request) {
	var comments []github.IssueComment
	for _, body := range s.issues[r.PathValue("number")].Comments {
		comments = append(comments, github.IssueComment{Body: &body, User: &github.User{Login: new("commenter")}})
	}
	replyPage(w, r, comments)
}
