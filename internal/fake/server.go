package fake

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/rackwright/rackwright/internal/wait"
)

// Server puts fault injection in front of a handler. It is an in-memory
// http.RoundTripper, and serves sockets too after Listen or Serve.
//
// As on a real server, a request that has arrived is processed even if the
// client leaves. Replies are buffered, so the handler cannot stream or hijack.
type Server struct {
	Injector

	handler http.Handler
	isWrite func(*http.Request) bool
	ctx     context.Context
	cancel  context.CancelFunc

	mu      sync.Mutex
	work    sync.WaitGroup
	servers []*http.Server
}

// NewServer returns a server that has no socket yet. isWrite tells writes from
// reads; nil goes by the method.
func NewServer(handler http.Handler, isWrite func(*http.Request) bool) *Server {
	if isWrite == nil {
		isWrite = func(r *http.Request) bool { return r.Method != http.MethodGet && r.Method != http.MethodHead }
	}
	s := &Server{handler: handler, isWrite: isWrite}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// Listen serves on a loopback port, with TLS if config is not nil, and returns
// the URL. Like httptest, it panics if there is no port to be had.
func (s *Server) Listen(config *tls.Config) string {
	listener, err := new(net.ListenConfig).Listen(s.ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		panic(fmt.Sprintf("fake: cannot listen on loopback: %v", err))
	}
	if config != nil {
		s.Serve(tls.NewListener(listener, config))
		return "https://" + listener.Addr().String()
	}
	s.Serve(listener)
	return "http://" + listener.Addr().String()
}

// Serve serves on listener, in the background, until Close.
func (s *Server) Serve(listener net.Listener) {
	server := &http.Server{Handler: s, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	s.mu.Lock()
	s.servers = append(s.servers, server)
	s.mu.Unlock()
	s.Go(func(context.Context) { _ = server.Serve(listener) })
}

// Go runs work in the background, unless the server is closed. Close cancels
// its context and waits for it.
func (s *Server) Go(work func(context.Context)) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.work.Go(func() { work(s.ctx) })
	return true
}

// After runs work after d, unless the server is closed first.
func (s *Server) After(d time.Duration, work func()) {
	s.Go(func(ctx context.Context) {
		if wait.Sleep(ctx, d) == nil {
			work()
		}
	})
}

// Close stops the server and all its background work.
func (s *Server) Close() {
	s.mu.Lock()
	s.cancel()
	servers := s.servers
	s.mu.Unlock()
	for _, server := range servers {
		_ = server.Close()
	}
	s.work.Wait()
}

// ServeHTTP answers a request that came over a socket.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply, err := s.exchange(r)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	for name, values := range reply.header {
		w.Header()[name] = values
	}
	w.WriteHeader(reply.statusCode())
	_, _ = w.Write(reply.body.Bytes())
}

// RoundTrip answers a request in memory, whatever its host.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	reply, err := s.exchange(r)
	if err != nil {
		return nil, err
	}
	status := reply.statusCode()
	return &http.Response{
		StatusCode: status, Status: fmt.Sprintf("%d %s", status, http.StatusText(status)),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Request: r,
		Header: reply.header, Body: io.NopCloser(&reply.body), ContentLength: int64(reply.body.Len()),
	}, nil
}

func (s *Server) exchange(r *http.Request) (*recorder, error) {
	var body []byte
	if r.Body != nil {
		defer r.Body.Close()
		var err error
		if body, err = io.ReadAll(r.Body); err != nil {
			return nil, err
		}
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	received := r.Clone(s.ctx)
	received.Body = io.NopCloser(bytes.NewReader(body))
	received.Host, received.RequestURI = cmp.Or(r.Host, r.URL.Host), r.URL.RequestURI()
	fault := s.Receive(Request{Method: r.Method, Path: r.URL.Path, Query: r.URL.Query(), Write: s.isWrite(received)})

	var reply *recorder
	var err error
	done := make(chan struct{})
	if !s.Go(func(context.Context) { defer close(done); reply, err = s.process(received, fault) }) {
		return nil, Refused()
	}
	select {
	case <-done:
		if r.Context().Err() == nil {
			return reply, err
		}
	case <-r.Context().Done():
	}
	return nil, r.Context().Err()
}

func (s *Server) process(r *http.Request, fault Fault) (*recorder, error) {
	if fault.Delay > 0 && wait.Sleep(s.ctx, fault.Delay) != nil {
		return nil, io.ErrUnexpectedEOF
	}
	reply := &recorder{header: http.Header{}}
	switch {
	case fault.Refuse:
		return nil, Refused()
	case fault.Status != 0:
		if fault.RetryAfter > 0 {
			reply.header.Set("Retry-After", strconv.Itoa(int(fault.RetryAfter.Seconds())))
		}
		http.Error(reply, cmp.Or(fault.Body, "injected fault"), fault.Status)
		return reply, nil
	case fault.LandAfter > 0:
		s.After(fault.LandAfter, func() { s.handler.ServeHTTP(reply, r) })
		return nil, io.ErrUnexpectedEOF
	}
	s.handler.ServeHTTP(reply, r)
	if fault.LoseReply {
		return nil, io.ErrUnexpectedEOF
	}
	return reply, nil
}

// Refused returns the error of a dial that nobody answered.
func Refused() error {
	return &net.OpError{Op: "dial", Net: "tcp", Err: errors.New("connection refused")}
}

// recorder is a buffered http.ResponseWriter.
type recorder struct {
	header http.Header
	status int
	body   bytes.Buffer
}

func (r *recorder) Header() http.Header         { return r.header }
func (r *recorder) Write(p []byte) (int, error) { return r.body.Write(p) }
func (r *recorder) WriteHeader(status int)      { r.status = cmp.Or(r.status, status) }
func (r *recorder) statusCode() int             { return cmp.Or(r.status, http.StatusOK) }
