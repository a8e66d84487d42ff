package server

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"syscall"
)

// listen opens an address and, if that is one of localhost's two, the other as
// well: a browser tries both, and must not bring the token to another program.
func listen(ctx context.Context, address string) ([]net.Listener, error) {
	var config net.ListenConfig
	for tries := 1; ; tries++ {
		first, err := config.Listen(ctx, "tcp", address)
		if err != nil {
			return nil, err
		}
		at := addressOf(first)
		twin, ok := otherLoopback(at.Addr())
		if !ok {
			return []net.Listener{first}, nil
		}
		second, err := config.Listen(ctx, "tcp", netip.AddrPortFrom(twin, at.Port()).String())
		if err == nil {
			return []net.Listener{first, second}, nil
		} else if !errors.Is(err, syscall.EADDRINUSE) {
			return []net.Listener{first}, nil // The machine has no such address.
		}
		first.Close()
		if !strings.HasSuffix(address, ":0") || tries == 10 {
			return nil, err
		}
	}
}

func addressOf(listener net.Listener) netip.AddrPort {
	at := listener.Addr().(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(at.Addr().Unmap(), at.Port())
}

func ipv4Loopback() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }

func otherLoopback(ip netip.Addr) (netip.Addr, bool) {
	if ip == ipv4Loopback() {
		return netip.IPv6Loopback(), true
	}
	return ipv4Loopback(), ip == netip.IPv6Loopback()
}

// Local reports whether only this machine can reach the server.
func (s *Server) Local() bool { return addressOf(s.listeners[0]).Addr().IsLoopback() }

// reachedAt is the server's address as seen from this machine.
func (s *Server) reachedAt() netip.AddrPort {
	at := addressOf(s.listeners[0])
	if at.Addr().IsUnspecified() {
		return netip.AddrPortFrom(ipv4Loopback(), at.Port())
	}
	return at
}

// URL is where programs reach the server.
func (s *Server) URL() string { return "http://" + s.reachedAt().String() }

// Token is what programs must present.
func (s *Server) Token() string { return s.guard.token }

// Link logs a browser in. On loopback it has a host name of its own.
func (s *Server) Link() string {
	at := s.reachedAt()
	link := url.URL{Scheme: "http", Host: at.String(), Path: "/", RawQuery: url.Values{tokenParameter: {s.guard.token}}.Encode()}
	if _, local := otherLoopback(at.Addr()); local {
		link.Host = s.guard.privateHost(strconv.Itoa(int(at.Port())))
	}
	return link.String()
}
