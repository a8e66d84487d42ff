//go:build postgres

package postgres_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/flow"
	"github.com/millrun/millrun/internal/pgtest"
	"github.com/millrun/millrun/internal/store"
	"github.com/millrun/millrun/postgres"
	"github.com/millrun/millrun/record"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startServer returns a server of the test's own, and the address of an empty database.
func startServer(t *testing.T) (*pgtest.Server, string) {
	t.Helper()
	t.Parallel()
	server, err := pgtest.Start()
	must(t, err)
	t.Cleanup(server.Close)
	address, err := server.NewDatabase()
	must(t, err)
	return server, address
}

func openStore(t *testing.T, address string) *store.Store {
	t.Helper()
	db, err := postgres.Open(t.Context(), address)
	must(t, err)
	t.Cleanup(db.Close)
	return store.OnCluster(db.Backend())
}

func execute(t *testing.T, s *store.Store, statement string) {
	t.Helper()
	_, err := s.Cluster().DB().Exec(statement)
	must(t, err)
}

// owner holds the run "r".
type owner struct {
	*store.Claim

	state *flow.State
}

func create(t *testing.T, s *store.Store) owner {
	t.Helper()
	state := &flow.State{Version: flow.Version}
	state.Summary = record.Summary{ID: "r", Kind: record.KindImplement, Status: record.Running, Usage: agent.NoUsage(), CreatedAt: time.Now()}
	state.TraceID, state.Settings, state.Steps = strings.Repeat("a", 32), &record.Settings{}, []record.Step{{ID: flow.Developer}}
	claim, err := s.Create(t.Context(), "r")
	must(t, err)
	t.Cleanup(claim.Release)
	return owner{claim, state}
}

func said(text string) *record.Payload {
	return &record.Payload{Type: agent.TextDelta, Text: text}
}

// commit puts a word in the run's state, its step and its log.
func (o owner) commit(word string) error {
	o.state.Output, o.state.Steps[0].Attempts = word, []record.Attempt{{Summary: word}}
	return o.Commit(&store.Transition{State: o.state, Steps: []int{0}, Events: []store.Entry{{Payload: *said(word)}}})
}

// heard returns the words in the log. If last is not empty it follows the log to there.
func heard(ctx context.Context, s *store.Store, last string) (string, error) {
	var words []string
	for lines, err := range s.Lines(ctx, store.Cursor{Run: "r", Follow: last != ""}) {
		if err != nil {
			return "", err
		}
		for _, rest := range strings.Split(string(lines), `"text":"`)[1:] {
			word, _, _ := strings.Cut(rest, `"`)
			words = append(words, word)
		}
		if words[len(words)-1] == last {
			break
		}
	}
	return strings.Join(words, " "), nil
}

func wantStored(t *testing.T, s *store.Store, committed, log string) {
	t.Helper()
	state, err := s.Get(t.Context(), "r")
	must(t, err)
	words, err := heard(t.Context(), s, "")
	must(t, err)
	if step := state.Steps[0].Attempts[0].Summary; state.Output != committed || step != committed || words != log {
		t.Errorf("the state has %q, its step %q and the log %q; want %q twice and %q", state.Output, step, words, committed, log)
	}
}

// relay stands before a server's socket. Once a request holds the text in cutAt,
// the server gets it and its reply is lost with the connection.
type relay struct{ cutAt atomic.Pointer[string] }

func startRelay(t *testing.T, address string) (_ *relay, through string) {
	t.Helper()
	const socket = ".s.PGSQL.5432"
	parsed, err := url.Parse(address)
	must(t, err)
	serverDir := parsed.Query().Get("host")
	dir, err := os.MkdirTemp(serverDir, "")
	must(t, err)
	listener, err := net.Listen("unix", filepath.Join(dir, socket))
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	r := &relay{}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.carry(client, filepath.Join(serverDir, socket))
		}
	}()
	parsed.RawQuery = url.Values{"host": {dir}}.Encode()
	return r, parsed.String()
}

func (r *relay) carry(client net.Conn, socket string) {
	defer client.Close()
	server, err := net.Dial("unix", socket)
	if err != nil {
		return
	}
	defer server.Close()
	var cut atomic.Bool
	go func() {
		defer server.Close()
		_, _ = io.Copy(writerFunc(func(request []byte) (int, error) {
			if at := r.cutAt.Load(); at != nil && bytes.Contains(request, []byte(*at)) && r.cutAt.CompareAndSwap(at, nil) {
				cut.Store(true)
			}
			return server.Write(request)
		}), client)
	}()
	_, _ = io.Copy(writerFunc(func(reply []byte) (int, error) {
		if cut.Load() {
			return 0, io.ErrClosedPipe
		}
		return client.Write(reply)
	}), server)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestAWriteWhoseReplyIsLostIsHarmlessToRepeat(t *testing.T) {
	_, address := startServer(t)
	direct := openStore(t, address)
	relay, through := startRelay(t, address)
	o := create(t, openStore(t, through))
	losing := func(request string, write func() error) {
		t.Helper()
		relay.cutAt.Store(&request)
		if must(t, write()); relay.cutAt.Load() != nil {
			t.Fatalf("no request held %q, so no reply was lost", request)
		}
	}
	const commit = "commit\x00"

	losing(commit, func() error { return o.commit("created") })
	losing(commit, func() error { return o.commit("changed") })
	losing("uncommitted", func() error { return o.commit("uncommitted") })
	losing("streamed", func() error {
		o.Append(said("streamed"))
		_, err := heard(t.Context(), direct, "streamed")
		return err
	})
	o.state.Status = record.Queued
	losing(commit, func() error { return o.commit("queued") })
	wantStored(t, direct, "queued", "created changed uncommitted streamed queued")
}

func TestALateOwnersWritesAreRefused(t *testing.T) {
	_, address := startServer(t)
	first, second := openStore(t, address), openStore(t, address)
	for name, write := range map[string]func(owner) error{
		"a commit":  func(o owner) error { return o.commit("late") },
		"a requeue": func(o owner) error { o.state.Status = record.Queued; return o.commit("late") },
		"events":    func(o owner) error { o.Append(said("late")); <-o.Wake(); return o.commit("later") },
	} {
		execute(t, second, `TRUNCATE runs, settings, steps, events, leases`)
		late := create(t, first)
		must(t, late.commit("early"))
		// It keeps its lease, so only the epoch can stop it.
		execute(t, second, `UPDATE runs SET epoch = epoch + 1`)
		if err := write(late); !errors.Is(err, record.Busy) {
			t.Errorf("%s after a takeover = %v, want it refused", name, err)
		}
		wantStored(t, second, "early", "early")
		var jobs int
		if must(t, second.Cluster().DB().QueryRow(`SELECT count(*) FROM river_job`).Scan(&jobs)); jobs > 0 {
			t.Errorf("%s left %d jobs", name, jobs)
		}
	}
}

func TestAnOwnerHearsOfItsLostLease(t *testing.T) {
	_, address := startServer(t)
	late, other := create(t, openStore(t, address)), openStore(t, address)
	must(t, late.commit("early"))
	execute(t, other, `DELETE FROM leases`)
	claim, state, err := other.Claim(t.Context(), "r")
	must(t, err)
	defer claim.Release()
	<-late.Held().Done()
	if late.commit("late") == nil {
		t.Error("a commit without a lease was stored")
	}
	must(t, owner{claim, state}.commit("new"))
	wantStored(t, other, "new", "early new")
}

func TestReadsAndCommitsRideOutARestart(t *testing.T) {
	server, address := startServer(t)
	o, reader := create(t, openStore(t, address)), openStore(t, address)
	must(t, o.commit("before"))
	var during sync.WaitGroup
	try := func(what string, act func() error) {
		during.Go(func() {
			if err := act(); err != nil {
				t.Errorf("%s: %v", what, err)
			}
		})
	}
	const log = "before streamed during"
	try("following", func() error {
		words, err := heard(t.Context(), reader, "during")
		if err == nil && words != log {
			err = errors.New("heard " + words)
		}
		return err
	})

	server.Stop()
	o.Append(said("streamed"))
	try("Commit", func() error { return o.commit("during") })
	try("Get", func() error { _, err := reader.Get(t.Context(), "r"); return err })
	try("List", func() error { _, err := reader.List(t.Context(), store.Filter{}); return err })
	must(t, server.Resume())
	during.Wait()

	wantStored(t, reader, "during", log)
	if driven, err := reader.Driven(t.Context(), "r"); !driven || err != nil || o.Held().Err() != nil {
		t.Errorf("Driven = %v, %v; want the lease kept", driven, err)
	}
}

func TestOpen(t *testing.T) {
	_, address := startServer(t)
	open := func() error {
		db, err := postgres.Open(t.Context(), address)
		if err == nil {
			db.Close()
		}
		return err
	}
	var racing sync.WaitGroup
	for range 8 {
		racing.Go(func() {
			if err := open(); err != nil {
				t.Errorf("one of several first opens: %v", err)
			}
		})
	}
	racing.Wait()
	execute(t, openStore(t, address), `INSERT INTO schema_versions (version_id, is_applied) VALUES (1000, true)`)
	if err := open(); !errors.Is(err, record.Incompatible) {
		t.Errorf("opening a newer store = %v, want a refusal", err)
	}
}
