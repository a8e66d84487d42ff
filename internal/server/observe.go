package server

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"
)

// writePatience is how long a client may take to accept one piece of a response.
const writePatience = 30 * time.Second

// observe gives every response its common headers and deadlines, and counts it.
// When stopping ends, so do reads, which may be endless; changes may finish.
func (s *Server) observe(stopping context.Context, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		if onlyReads(r) {
			defer context.AfterFunc(stopping, cancel)()
		}
		header := w.Header()
		header.Set("Cache-Control", "no-store")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("X-Frame-Options", "DENY")

		response, began := &pacedWriter{ResponseWriter: w, control: http.NewResponseController(w)}, time.Now()
		r = r.WithContext(ctx)
		next.ServeHTTP(response, r)
		response.extend()
		// Each mux on the way has set the pattern, so it is the innermost one's.
		s.metrics.request(r.Pattern, cmp.Or(response.status, http.StatusOK), time.Since(began))
	})
}

// pacedWriter drops a client that stops reading, however long the response is.
type pacedWriter struct {
	http.ResponseWriter

	control *http.ResponseController
	status  int
}

func (w *pacedWriter) extend() {
	_ = w.control.SetWriteDeadline(time.Now().Add(writePatience)) // The next write reports a closed connection.
}

func (w *pacedWriter) WriteHeader(status int) {
	w.status = cmp.Or(w.status, status)
	w.ResponseWriter.WriteHeader(status)
}

func (w *pacedWriter) Write(p []byte) (written int, _ error) {
	for piece := range slices.Chunk(p, 256<<10) {
		w.extend()
		n, err := w.ResponseWriter.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

func (w *pacedWriter) FlushError() error {
	w.extend()
	return w.control.Flush()
}

func (w *pacedWriter) Flush() { _ = w.FlushError() }

func (w *pacedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
