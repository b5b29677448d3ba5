package http

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpmux/mcpmux/internal/config"
)

const (
	maxHeaderBytes = 64 << 10
	maxConnections = 8192
	headerTime     = 10 * time.Second
	keepOpenTime   = 5 * time.Minute
	// reuseTime is how soon a busy client sends its next request, which would fail on a connection that is closed under it.
	reuseTime = 500 * time.Millisecond
)

// server is one listening socket with its connections.
type server struct {
	front    *Front
	site     atomic.Pointer[site]
	listener net.Listener
	http     http.Server
	served   chan struct{}

	mu sync.Mutex
	// idleSince has every connection, and the zero time for those with a request under way or about to come.
	idleSince map[net.Conn]time.Time
}

func serve(f *Front, at *site, listener net.Listener) (_ *server, err error) {
	if listener == nil {
		if listener, err = bind(&at.Listener); err != nil {
			return nil, fmt.Errorf("cannot listen on %s: %w", at.Listen, err)
		}
	}
	s := &server{front: f, listener: listener, served: make(chan struct{}), idleSince: map[net.Conn]time.Time{}}
	s.site.Store(at)
	s.http = http.Server{
		Handler: s, MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: headerTime, IdleTimeout: keepOpenTime, ConnState: s.track,
		// Whoever reaches the port could otherwise fill the log.
		ErrorLog: slog.NewLogLogger(f.options.Log.Handler(), slog.LevelDebug),
	}
	if at.certificate != nil {
		listener = tls.NewListener(listener, &tls.Config{
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.site.Load().certificate, nil },
		})
	}
	go func() {
		defer close(s.served)
		_ = s.http.Serve(listener) // It ends only when the listener is closed.
	}()
	return s, nil
}

func bind(wanted *config.Listener) (listener net.Listener, err error) {
	if wanted.IsSocket() {
		listener, err = bindSocket(wanted.Listen)
	} else {
		listener, err = net.Listen("tcp", numeric(wanted.Listen))
	}
	if failure, ok := errors.AsType[*os.SyscallError](err); ok {
		err = failure.Err
	}
	return listener, err
}

// numeric keeps a resolver from giving localhost another meaning.
func numeric(address string) string {
	if host, port, _ := net.SplitHostPort(address); strings.EqualFold(host, "localhost") {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return address
}

// bindSocket replaces a socket on which nobody listens, and nothing else.
func bindSocket(path string) (net.Listener, error) {
	if file, err := os.Lstat(path); err == nil && file.Mode().Type() == fs.ModeSocket {
		if conn, err := net.Dial("unix", path); err == nil {
			_ = conn.Close()
		} else {
			_ = os.Remove(path)
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// listensAs reports whether an earlier daemon's listener is the one that the config asks for.
func listensAs(listener net.Listener, wanted *config.Listener) bool {
	if wanted == nil || wanted.Fault != "" {
		return false
	}
	own, isTCP := listener.Addr().(*net.TCPAddr)
	if !isTCP {
		return listener.Addr().String() == wanted.Listen
	}
	asked, err := net.ResolveTCPAddr("tcp", numeric(wanted.Listen))
	host, _, _ := net.SplitHostPort(wanted.Listen)
	return err == nil && (asked.Port == own.Port || asked.Port == 0) && (own.IP.Equal(asked.IP) || own.IP.IsUnspecified() && isWildcard(host))
}

// suits reports whether a config can be applied without closing the socket.
func (s *server) suits(wanted *config.Listener) bool {
	at := s.site.Load()
	return wanted != nil && wanted.Fault == "" && wanted.Listen == at.Listen && (wanted.TLS.Cert == "") == (at.TLS.Cert == "")
}

func (s *server) url() string {
	at := s.site.Load()
	if at.IsSocket() {
		return (&url.URL{Scheme: "unix", Path: filepath.ToSlash(at.Listen), Fragment: endpoint}).String()
	}
	_, port, _ := net.SplitHostPort(s.listener.Addr().String())
	own := url.URL{Scheme: "http", Host: net.JoinHostPort(at.publicHost(), port), Path: endpoint}
	if at.certificate != nil {
		own.Scheme = "https"
	}
	return own.String()
}

func (s *server) track(conn net.Conn, state http.ConnState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case state == http.StateClosed:
		delete(s.idleSince, conn)
	case state == http.StateNew && len(s.idleSince) >= maxConnections:
		_ = conn.Close()
	case state == http.StateIdle:
		s.idleSince[conn] = time.Now()
	default:
		s.idleSince[conn] = time.Time{}
	}
}

func (s *server) isBusy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, since := range s.idleSince {
		if since.IsZero() || s.front.portHeld.Load() && time.Since(since) < reuseTime {
			return true
		}
	}
	return false
}

func (s *server) stopAccepting(portHeld bool) {
	if socket, isSocket := s.listener.(*net.UnixListener); isSocket {
		socket.SetUnlinkOnClose(!portHeld)
	}
	_ = s.listener.Close()
	<-s.served
}

// close does not use Shutdown, which drops a request that it has just read without an answer.
func (s *server) close(patience time.Duration) {
	s.stopAccepting(s.front.portHeld.Load())
	for deadline := time.Now().Add(patience); s.isBusy() && time.Now().Before(deadline); {
		time.Sleep(2 * time.Millisecond)
	}
	_ = s.http.Close()
}
