//go:build unix

// Package pgtest starts a real Postgres for tests, on a socket in a folder of its own.
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
)

// Server is one Postgres, with its own data.
type Server struct {
	bin, dir string
	settings []string
	// owner is who it runs as if the tests run as root, which Postgres refuses to.
	owner     *syscall.Credential
	process   *exec.Cmd
	databases atomic.Int64
}

// Start initialises and starts a server, with settings such as "fsync=off". The
// caller must close it.
func Start(settings ...string) (_ *Server, err error) {
	s := &Server{settings: settings}
	if installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(installed) > 0 {
		s.bin = filepath.Dir(installed[len(installed)-1])
	} else if initdb, err := exec.LookPath("initdb"); err == nil {
		s.bin = filepath.Dir(initdb)
	} else {
		return nil, errors.New("there is no Postgres server here: run scripts/install-postgres")
	}
	// A socket's path must be short.
	if s.dir, err = os.MkdirTemp("/tmp", "millrun-pg-"); err != nil {
		return nil, err
	}
	if err := s.initialise(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	if err := s.Resume(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) initialise() error {
	if os.Geteuid() == 0 {
		nobody, err := user.Lookup("nobody")
		if err != nil {
			return err
		}
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		if err := os.Chown(s.dir, uid, gid); err != nil {
			return err
		}
	}
	if out, err := s.command("initdb", "--no-sync", "--auth=trust", "--username=millrun", "--encoding=UTF8", "--locale=C", "data").CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w: %s", err, out)
	}
	return nil
}

func (s *Server) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, name), args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = s.dir, []string{}, &syscall.SysProcAttr{Credential: s.owner}
	return cmd
}

// Resume starts a server that was stopped, and returns once it answers.
func (s *Server) Resume() error {
	s.process = s.command("postgres", "-D", "data", "-k", s.dir, "-c", "listen_addresses=", "-c", "max_connections=300")
	for _, setting := range s.settings {
		s.process.Args = append(s.process.Args, "-c", setting)
	}
	if err := s.process.Start(); err != nil {
		return err
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if err := s.exec("SELECT"); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// Stop ends the server as a crash would, with no checkpoint.
func (s *Server) Stop() {
	if s.process.Process == nil {
		return
	}
	_ = s.process.Process.Signal(syscall.SIGQUIT) // It may have ended already.
	_ = s.process.Wait()
}

// Close stops the server and removes its data.
func (s *Server) Close() {
	s.Stop()
	os.RemoveAll(s.dir)
}

// NewDatabase returns the address of a copy of [Server.Template], which starts empty.
func (s *Server) NewDatabase() (string, error) {
	name := fmt.Sprint("test", s.databases.Add(1))
	return s.address(name), s.exec("CREATE DATABASE " + name)
}

// PID is the id of the process whose children are all the server's others.
func (s *Server) PID() int { return s.process.Process.Pid }

// Template is the address of the database that each new one is a copy of.
func (s *Server) Template() string { return s.address("template1") }

func (s *Server) address(database string) string {
	return "postgres://millrun@/" + database + "?host=" + url.QueryEscape(s.dir)
}

func (s *Server) exec(statement string) error {
	ctx := context.Background()
	connection, err := pgx.Connect(ctx, s.address("postgres"))
	if err != nil {
		return err
	}
	defer connection.Close(ctx)
	_, err = connection.Exec(ctx, statement)
	return err
}
