package server

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2/maybe"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/pause"
	"github.com/millrun/millrun/record"
)

const (
	notifyEvery = 250 * time.Millisecond
	// overlap allows for a run that is stored some time after the moment it bears.
	overlap = time.Minute
	// sendPatience is for one try. The waits between tries double up to longestBackoff.
	sendPatience   = 30 * time.Second
	longestBackoff = time.Minute
	sendTries      = 20
)

// notification says that a run has ended or begun to wait.
type notification struct {
	SchemaVersion string `json:"schemaVersion"`
	// ID is the same if the notification is sent again.
	ID string `json:"id"`
	// Text is one line for a person. Chat services show a field of this name.
	Text string          `json:"text"`
	Run  millrun.Summary `json:"run"`
}

func notificationOf(run millrun.Summary) notification {
	// It has none of an agent's or a ticket's words, which a chat service would take for markup.
	line := "millrun: run " + run.ID + " " + string(run.Status)
	if run.Waiting != nil {
		line = "millrun: run " + run.ID + " is waiting for " + string(run.Waiting.For)
	}
	return notification{SchemaVersion: "millrun.notification.v1", ID: run.ID + "@" + strconv.FormatInt(run.UpdatedAt.UnixMicro(), 10), Text: line, Run: run}
}

// sender delivers a notification. Its failure says whether to try again.
type sender func(ctx context.Context, id string, body []byte) *agent.Error

// notifier tells one receiver of every stop, in order and at least once.
type notifier struct {
	rt      *millrun.Runtime
	channel string
	send    sender
	// path holds the cursor. Servers that share it take turns, by a lock.
	path    string
	log     *slog.Logger
	metrics *metrics
}

// cursor is how far a receiver has been told.
type cursor struct {
	// Everything up to Since is dealt with, and after it what Sent names.
	Since time.Time            `json:"since"`
	Sent  map[string]time.Time `json:"sent"`
}

func (s *Server) addNotifiers() error {
	for _, kind := range []struct {
		channel, receiver string
		sender            func(receiver string) (sender, error)
	}{
		{"command", s.options.NotifyCommand, commandSender},
		{"webhook", s.options.NotifyWebhook, webhookSender},
	} {
		if kind.receiver == "" {
			continue
		}
		send, err := kind.sender(kind.receiver)
		if err != nil {
			return err
		}
		n := &notifier{
			rt: s.rt, channel: kind.channel, send: send, log: s.options.Log.With("channel", kind.channel), metrics: &s.metrics,
			path: filepath.Join(s.options.StateDir, "notified", digest([]byte(kind.receiver))+".json"),
		}
		// A new receiver's history begins before the first request can be made.
		if _, err := n.load(); err != nil {
			return agent.Errorf(record.IOFailed, "read %s: %v", n.path, err).WithHint("if it is damaged, remove it: notifications then start from now")
		}
		s.notifiers = append(s.notifiers, n)
	}
	return nil
}

func (n *notifier) load() (*cursor, error) {
	at := &cursor{Since: time.Now(), Sent: map[string]time.Time{}}
	content, err := os.ReadFile(n.path)
	if errors.Is(err, fs.ErrNotExist) {
		return at, n.save(at)
	} else if err != nil {
		return nil, err
	}
	return at, json.Unmarshal(content, at)
}

func (n *notifier) save(at *cursor) error {
	content, err := json.Marshal(at)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(n.path), 0o700); err != nil {
		return err
	}
	return maybe.WriteFile(n.path, content, 0o600)
}

func (n *notifier) run(ctx context.Context) {
	for {
		err := n.watch(ctx)
		if ctx.Err() == nil {
			n.log.Error("notifications are held up", "error", err)
		}
		if pause.For(ctx, 10*time.Second) != nil {
			return
		}
	}
}

func (n *notifier) watch(ctx context.Context) error {
	lock := flock.New(n.path + ".lock")
	if _, err := lock.TryLockContext(ctx, time.Second); err != nil {
		return err
	}
	defer lock.Close()
	at, err := n.load()
	for err == nil {
		if err = n.pass(ctx, at); err == nil {
			err = pause.For(ctx, notifyEvery)
		}
	}
	return err
}

// pass sends what is new since the cursor, and moves it.
func (n *notifier) pass(ctx context.Context, at *cursor) error {
	began := time.Now()
	runs, err := n.rt.Stopped(ctx, at.Since)
	if err != nil {
		return err
	}
	for _, run := range runs {
		news := notificationOf(run)
		if _, sent := at.Sent[news.ID]; sent || run.Parent != "" {
			continue
		}
		if err := n.deliver(ctx, news); err != nil {
			return err
		}
		at.Sent[news.ID] = run.UpdatedAt
		at.advance(run.UpdatedAt)
		if err := n.save(at); err != nil {
			return err
		}
	}
	at.advance(began)
	return nil
}

func (c *cursor) advance(to time.Time) {
	if since := to.Add(-overlap); since.After(c.Since) {
		c.Since = since
	}
	maps.DeleteFunc(c.Sent, func(_ string, at time.Time) bool { return at.Before(c.Since.Add(-overlap)) })
}

// deliver returns nil once a notification has been sent, or given up.
func (n *notifier) deliver(ctx context.Context, news notification) error {
	body, err := json.Marshal(news)
	if err != nil {
		return err
	}
	for try, backoff := 1, 500*time.Millisecond; ; try, backoff = try+1, min(2*backoff, longestBackoff) {
		limited, cancel := context.WithTimeout(ctx, sendPatience)
		failure := n.send(limited, news.ID, append(body, '\n'))
		cancel()
		switch {
		case failure == nil:
			n.metrics.notification(n.channel, "sent")
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case !failure.Retryable || try == sendTries:
			n.metrics.notification(n.channel, "dropped")
			n.log.Error("a notification was given up", "run", news.Run.ID, "error", failure.Message)
			return nil
		}
		n.metrics.notification(n.channel, "retried")
		n.log.Warn("a notification will be tried again", "run", news.Run.ID, "in", backoff, "error", failure.Message)
		if err := pause.For(ctx, backoff); err != nil {
			return err
		}
	}
}
