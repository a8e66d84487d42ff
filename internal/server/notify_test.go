package server

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/millrun/millrun"
)

// receiver is a webhook that notes each run it hears of, and answers as told for that run.
type receiver struct {
	mu      sync.Mutex
	answers map[string][]int
	heard   []string
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var news notification
	if json.NewDecoder(request.Body).Decode(&news) != nil || request.Header.Get("Idempotency-Key") != news.ID || request.Header.Get("Authorization") != "" {
		news.Run.ID = "a wrong request"
	}
	r.heard = append(r.heard, news.Run.ID)
	if answers := r.answers[news.Run.ID]; len(answers) > 0 {
		r.answers[news.Run.ID] = answers[1:]
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(answers[0])
	}
}

func TestWebhook(t *testing.T) {
	t.Parallel()
	hook := &receiver{answers: map[string][]int{"flaky": {503}, "refused": {400}, "moved": {307}, "cut-off": {503, 503}}}
	endpoint := httptest.NewServer(hook)
	defer endpoint.Close()
	s := newStage(t, Options{})
	finish := func(id string) {
		_, err := s.rt.Run(t.Context(), "say 1 0 0s", &millrun.RunOptions{ID: id, Dir: s.repo, Agent: "talker"})
		must(t, err)
	}
	heard := func() []string {
		hook.mu.Lock()
		defer hook.mu.Unlock()
		return slices.Clone(hook.heard)
	}

	finish("before-the-receiver")
	s.stop()
	s.serve(s.rt, Options{NotifyWebhook: endpoint.URL})
	for _, id := range []string{"flaky", "refused", "moved", "cut-off"} {
		finish(id)
	}
	eventually(t, "a first try", func() bool { return slices.Contains(heard(), "cut-off") })
	s.stop()
	finish("while-down")
	s.serve(s.rt, Options{NotifyWebhook: endpoint.URL})
	eventually(t, "the last run", func() bool { return slices.Contains(heard(), "while-down") })

	if want := []string{"flaky", "flaky", "refused", "moved", "cut-off", "cut-off", "cut-off", "while-down"}; !slices.Equal(heard(), want) {
		t.Errorf("the webhook heard %v, want %v", heard(), want)
	}
}
