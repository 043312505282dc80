package ranchertest

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net/http"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/fake"
	"github.com/rackwright/rackwright/rancher"
)

// Fault disturbs the requests that it matches; see [Server.Inject].
type Fault = fake.Fault

// Request is one request that the server received. A dry run or an access
// review does not count as a write.
type Request = fake.Request

// Config describes the fake. The zero value is a current Rancher that is set up
// and running, with an administrator's token and no clusters.
type Config struct {
	// InMemory opens no socket. Clients then need [Server.HTTPClient], which
	// [Server.ClientConfig] includes.
	InMemory bool
	// Version is Rancher's, "v2.15.0" by default. It decides the version of
	// Cluster API, the login forms, and where the registration token is stored.
	Version string
	// NonAdmin makes the user a standard one, who owns the clusters and is
	// granted them and their machines by name only.
	NonAdmin bool
	// StepTime is how long each stage of the server's own work takes: three make
	// a registration token, and three a Ready node. The default is 2 ms.
	StepTime time.Duration
	// DrainTime is how long a node takes to drain. The default is StepTime.
	DrainTime time.Duration

	// BootstrapPassword, if set, makes a fresh install: "admin" has this
	// password, server-url is empty and there is no API token.
	BootstrapPassword rackwright.Secret
	// Stopped makes the server answer only 503 until [Server.Start].
	Stopped bool
	// Hosts are further names and addresses for the server's certificate.
	Hosts []string
}

// Server is a fake Rancher. It is safe for concurrent use.
type Server struct {
	// URL is the server's address. In memory it is one that resolves nowhere.
	URL string

	front *fake.Server
	state *state
}

// NewServer starts a fake. Like httptest, it panics if it cannot.
func NewServer(config Config) *Server {
	config.Version = cmp.Or(config.Version, "v2.15.0")
	config.StepTime = cmp.Or(config.StepTime, 2*time.Millisecond)
	config.DrainTime = cmp.Or(config.DrainTime, config.StepTime)
	certificate, ca := fake.NewCertificate(append([]string{"127.0.0.1", "localhost", "rancher.test"}, config.Hosts...)...)
	s := &Server{URL: "https://rancher.test", state: newState(config, ca)}
	s.front = fake.NewServer(s.state.handler(), isWrite)
	if !config.InMemory {
		s.URL = s.front.Listen(&tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12})
	}
	if config.BootstrapPassword.IsZero() {
		s.SetSetting("server-url", s.URL)
	}
	return s
}

func isWrite(r *http.Request) bool {
	return r.Method != http.MethodGet && r.Method != http.MethodHead && !r.URL.Query().Has("dryRun") && r.URL.Path != accessReviewPath
}

// Close stops the server.
func (s *Server) Close() { s.front.Close() }

// ClientConfig returns a configuration with short polls and retry waits. For a
// fresh install it has no token, and is ready for [rancher.FirstLogin].
func (s *Server) ClientConfig() rancher.Config {
	config := rancher.Config{
		URL: s.URL, Token: s.state.seededToken, PollInterval: 5 * time.Millisecond,
		Transport: rackwright.Transport{Retry: rackwright.Retry{MinWait: time.Millisecond, MaxWait: 10 * time.Millisecond}},
	}
	if s.state.config.InMemory {
		config.Transport.HTTPClient = s.HTTPClient()
	} else {
		config.TLS.CACert = s.CACert()
	}
	return config
}

// HTTPClient returns a client that reaches this server in memory, whatever the
// URL's host, so the fake can stand in for a server at any address.
func (s *Server) HTTPClient() *http.Client { return &http.Client{Transport: s.front} }

// CACert returns the PEM text of the CA behind the server's certificate.
func (s *Server) CACert() string { return s.state.ca }

// Start starts a [Config.Stopped] server. As the real one does, it answers
// /ping a step later, and accepts the administrator two steps after that.
func (s *Server) Start() {
	defer s.state.lock()()
	if st := s.state; st.phase == stopped {
		st.phase = starting
		st.after(st.config.StepTime, func() { st.phase = listening })
		st.after(3*st.config.StepTime, func() { st.phase = running })
	}
}

// Inject adds a fault. Where several would strike, the earliest added does.
func (s *Server) Inject(fault Fault) { s.front.Inject(fault) }

// ClearFaults removes all faults.
func (s *Server) ClearFaults() { s.front.ClearFaults() }

// Requests returns the requests received so far, disturbed ones included.
func (s *Server) Requests() []Request { return s.front.Requests() }

// ClearRequests empties the request log.
func (s *Server) ClearRequests() { s.front.ClearRequests() }

func must(err error) {
	if err != nil {
		panic(fmt.Sprintf("ranchertest: %v", err))
	}
}
